// Shows each trial of `mcprig run` as a test of Jest, or of `vitest --globals`.
const { spawnSync } = require("node:child_process");

const [program, ...words] = (process.env.MCPRIG ?? "mcprig").split(" ");
const run = spawnSync(program, [...words, "run", "--json"], { encoding: "utf8", maxBuffer: Infinity });
if (run.error || !run.stdout) throw run.error ?? new Error(run.stderr);
const report = JSON.parse(run.stdout);
if (report.kind === "error") throw new Error(`${report.file ?? "mcprig"}: ${report.message}`);

const told = (finding) => [`${finding.file}:${finding.line} ${finding.message}`, finding.diff, finding.fix].filter(Boolean).join("\n");

for (const { id, verdict, reason } of report.results) {
  (verdict === "skipped" ? test.skip : test)(id, () => {
    const findings = report.findings.filter((each) => each.level === "error" && each.trials.includes(id));
    if (verdict !== "passed") throw new Error(findings.map(told).join("\n\n") || `${verdict}: ${reason}`);
  });
}

// Too little coverage, or no test at all, is no one trial's fault.
test("the run as a whole", () => expect(report.verdict).toBe("passed"));
