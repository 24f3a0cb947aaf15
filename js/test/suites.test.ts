import { connect, defineTestSuite, runTestSuite, UsageError } from "mcprig";
import { createServer, text } from "./support.js";

const SUM = { a: 1, b: 2 };
const REFUSAL = { tool: "answer", input: { result: { ...text("E_FULL: no room"), isError: true } } };

test("each case gets its own status, between the hooks", async () => {
  await using server = await connect(createServer);
  const log: string[] = [];
  const result = await runTestSuite(server, {
    name: "sums",
    tool: "add",
    beforeEach: async ({ name }) =>
      name === "failed by its hook" ? Promise.reject("no") : log.push("before"),
    afterEach: () => log.push("after"),
    cases: [
      { name: "passed with data", input: SUM, expected: { sum: 3 } },
      { name: "passed with text", input: SUM, expected: '{"sum":3}' },
      { name: "passed with an error", ...REFUSAL, expectError: { code: "E_FULL", message: /no room/ } },
      { name: "failed on data", input: SUM, expected: { sum: 4 } },
      { name: "failed on the message", ...REFUSAL, expectError: { code: "E_FULL", message: /other/ } },
      { name: "failed on the code", ...REFUSAL, expectError: { code: "E_GONE", message: /no room/ } },
      { name: "failed with no error", input: SUM, expectError: true },
      { name: "failed with an error", ...REFUSAL },
      { name: "failed for its tool", tool: "ad", expectError: true },
      { name: "failed by its hook", input: SUM },
      { name: "skipped", skip: true },
    ],
  });

  expect(result.cases.map((each) => each.status)).toEqual(
    result.cases.map((each) => each.name.split(" ")[0]),
  );
  expect(result).toMatchObject({ pass: false, total: 11, passed: 3, failed: 7, skipped: 1 });
  expect(result.failures.map((each) => each.verdict)).toEqual([...Array(6).fill("failed"), "error"]);
  expect(result.failures[0].error?.message).toContain("$.sum is 3, expected 4");
  expect([log.length, log[0], log.at(-1)]).toEqual([19, "before", "after"]);
});

test("`only` skips the others, and a suite in which nothing ran has not passed", async () => {
  await using server = await connect(createServer);
  const run = (...cases: object[]) =>
    runTestSuite(server, { name: "s", tool: "add", cases: cases.map((each) => ({ name: "c", ...each })) });

  expect(await run({ input: SUM, only: true }, {})).toMatchObject({ pass: true, skipped: 1 });
  expect((await run({ skip: true })).pass).toBe(false);
});

test.each([
  [{ cases: [] }],
  [{ cases: [{ name: "no tool" }] }],
  [{ tool: "add", cases: [{ name: "misspelt", expect: { sum: 3 } }] }],
  [{ tool: "add", cases: [{ name: "undefined", expected: undefined }] }],
])("a suite that would check less is refused: %j", (suite) => {
  expect(() => defineTestSuite({ name: "s", ...suite })).toThrow(UsageError);
});
