// A row's step, as a JavaScript test would write it. It prints the verdict and the findings.
const { connect, createMCPEval, expectToolResult, McprigError } = require(process.argv[2]);

const { server: command, flags, step, agent } = JSON.parse(process.argv[3]);
const expected = step.expect ?? {};

async function perform(server) {
  if (!step.ask) {
    const result = await (step.call ? server.call(step.call, step.with) : server.prompt(step.prompt));
    expectToolResult(result).toMeet(expected);
  } else if (!expected.rubric) {
    expectToolResult(await createMCPEval(server, agent).run(step.ask)).toMeet(expected);
  } else {
    const batch = await createMCPEval(server, agent).runBatch([{ prompt: step.ask, expect: expected }]);
    return batch.results[0].verdict;
  }
  return "passed";
}

async function main() {
  let server;
  let outcome;
  try {
    server = await connect(command, flags);
    outcome = { verdict: await perform(server), findings: [] };
    await server.close();
  } catch (error) {
    if (!(error instanceof McprigError)) throw error;
    outcome = error;
  }
  const findings = [...outcome.findings, ...(server?.findings ?? [])];
  console.log(JSON.stringify({ verdict: outcome.verdict, findings }));
}

main();
