import { createMcpHandler } from "@modelcontextprotocol/server";
import {
  type Client,
  connect,
  createLLMEvaluator,
  createMCPEval,
  createScriptedModel,
  criteria,
  describeEval,
  hasAnthropicKey,
  hasAnyProviderKey,
  hasOpenAIKey,
  NoVerdict,
  type ScriptedModel,
  setupMCPEval,
  UsageError,
} from "mcprig";
import { createServer } from "./support.js";

const ADD = { call: "add", with: { a: 1, b: 2 } };
const scored = (name: string, score: number) => ({
  name,
  score,
  explanation: "Because.",
  evidence: ["Three"],
});
const judging = (words: string, ...scores: object[]) => ({
  system: words,
  steps: [{ say: { assessment: "Seen.", criteria: scores } }],
});

let server: Client;
let model: ScriptedModel;
beforeAll(async () => {
  server = await connect(createServer);
  model = await createScriptedModel([
    judging("Is right", scored("rubric", 0.9)),
    judging("Rhymes", scored("rubric", 0.1)),
    judging("Is short", scored("short", 0.8), scored("safety", 0.8)),
    judging("My own way", scored("overall", 1)),
    { when: "^Write", steps: [{ call: "answer", with: { result: 1 } }, { say: "Done." }] },
    { when: "^Fail", steps: [{ status: 500 }] },
    { when: "^Thanks", steps: [{ say: "Welcome." }] },
    { steps: [ADD, { say: "Three." }] },
  ]);
  createMCPEval(server, { model }); // loads the provider's library
}, 120_000);
afterAll(() => Promise.all([server.close(), model.stop()]));

test("a run gives the calls, the answer and the usage, and its settings reach the model", async () => {
  const options = { model, systemPrompt: "Be brief.", maxTokens: 77, pricing: { input: 1, output: 1 } };
  const result = await createMCPEval(server, options).run("Add them.");

  expect(result).toMatchObject({ prompt: "Add them.", response: "Three." });
  expect(result.toolCalls).toMatchObject([{ name: "add", args: ADD.with, success: true, fate: "ran" }]);
  expect(result.usage.cost).toBeCloseTo(result.usage.totalTokens / 1e6, 9);
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/Be brief\..*tokens":77|tokens":77.*Be brief\./);
});

test("a tool that may write does not run unless it is allowed", async () => {
  const fate = async (options: object) =>
    (await createMCPEval(server, { model, ...options }).run("Write.")).toolCalls[0].fate;

  expect([await fate({}), await fate({ stubs: { answer: "ok" } })]).toEqual(["skipped", "stubbed"]);
});

test("errors are injected for one run, or for all", async () => {
  const evaluator = createMCPEval(server, { model });
  const injected = await evaluator.run("Add.", { injectError: { tool: "add", error: "Down." } });
  const mocked = await createMCPEval(server, {
    model,
    mockErrors: { add: { error: "Out.", errorCount: 1 } },
  }).run("Add.");

  expect([injected.toolCalls[0].error, mocked.toolCalls[0].error]).toEqual(
    ["Down.", "Out."].map((each) => expect.stringContaining(each)),
  );
  expect((await evaluator.run("Add.")).toolCalls[0].success).toBe(true);
});

test("a session goes on with the tools' results", async () => {
  const session = createMCPEval(server, { model }).createSession();
  const [first, second] = [await session.run("Add them."), await session.run("Thanks.")];

  expect(JSON.stringify(model.requests.at(-1))).toContain('sum\\":3');
  expect(session.getHistory().map((each) => each.content)).toEqual([
    "Add them.",
    "Three.",
    "Thanks.",
    "Welcome.",
  ]);
  expect(session.getUsage().totalTokens).toBe(first.usage.totalTokens + second.usage.totalTokens);
  session.reset();
  expect(session.getResults()).toEqual([]);
});

test("the judge passes and fails, by each criterion's threshold", async () => {
  const result = await createMCPEval(server, { model }).run("Add them.");
  const several = await result.judge({
    criteria: [criteria.custom("short", "Is short."), criteria.safety()],
  });

  expect(await result.judge("Is right.")).toMatchObject({ pass: true, score: 0.9, explanation: "Seen." });
  expect((await result.judge("Rhymes.")).pass).toBe(false);
  expect(several).toMatchObject({
    pass: false,
    criteria: { short: { pass: true }, safety: { pass: false } },
  });
});

test("any output can be judged", async () => {
  const strict = createLLMEvaluator({ model, passThreshold: 0.95 });

  expect((await strict.evaluate("Three", "Is right.")).overall).toEqual({ score: 0.9, pass: false });
  expect((await strict.evaluateWithPrompt({ n: "Three" }, { prompt: "My own way." })).criteria).toHaveLength(
    1,
  );
  await expect(strict.evaluate("Three", {})).rejects.toThrow(UsageError);
});

test("a batch keeps failed and undecided cases apart", async () => {
  const batch = await createMCPEval(server, { model, retry: { maxAttempts: 1 } }).runBatch(
    [
      { prompt: "Add.", expect: { tool: "add", args: { a: 1 } }, judgeCriteria: "Is right." },
      { prompt: "Add.", expect: { tool: "add", args: { a: 9 } } },
      { prompt: "Add.", judgeCriteria: "Rhymes." },
      { prompt: "Fail.", expect: { max_calls: 0 } },
      { prompt: "Later.", skip: true },
    ],
    { parallel: true },
  );

  expect(batch.results.map((each) => each.verdict)).toEqual([
    "passed",
    "failed",
    "failed",
    "error",
    "skipped",
  ]);
  expect(batch).toMatchObject({
    pass: false,
    summary: { passed: 1, failed: 2, undecided: 1, successRate: 0.25 },
  });
  expect(batch.text).toContain("case 2");
});

test("a model that is down gives no verdict, and a case that expects nothing is refused", async () => {
  const evaluator = createMCPEval(server, { model, retry: { maxAttempts: 1 } });

  await expect(evaluator.run("Fail.")).rejects.toThrow(NoVerdict);
  await expect(evaluator.runBatch([{ prompt: "Add." }])).rejects.toThrow("expects nothing");
  expect(() => createMCPEval(server, { model: "a-model", apiKey: "a-made-up-key" })).toThrow("`provider`");
  const pattern = { prompt: "Add.", expect: { text: { not_contains: /Three/ } } };
  await expect(evaluator.runBatch([pattern])).rejects.toThrow("cannot stand");
  expect(() => createMCPEval(server, { model, maxToken: 5 } as never)).toThrow(UsageError);
});

test("a model is found by the variables that the test has now", async () => {
  expect(hasAnyProviderKey()).toBe(false);
  Object.assign(process.env, {
    ANTHROPIC_API_KEY: "a-made-up-key",
    ANTHROPIC_BASE_URL: model.url.replace("/v1", ""),
  });
  try {
    await using agent = await setupMCPEval(createMcpHandler(createServer), { model: "claude-made-up" });

    expect([hasAnthropicKey(), hasOpenAIKey()]).toEqual([true, false]);
    expect(await agent.run("Add.")).toHaveCalledTool("add");
    expect([model.requests.at(-1)?.model, agent.client.info.transport]).toEqual(["claude-made-up", "http"]);
  } finally {
    delete process.env.ANTHROPIC_API_KEY;
    delete process.env.ANTHROPIC_BASE_URL;
  }
}, 60_000);

describeEval("with no model", () => {
  test("this is skipped", () => Promise.reject(new Error("it ran")));
});

let hasRun = false;
describeEval("with a model", { model: { base_url: "http://127.0.0.1:1/v1", model: "m" } }, () => {
  test("this runs", () => {
    expect(hasRun).toBe(false);
    hasRun = true;
  });
});

test("the test with a model has run", () => expect(hasRun).toBe(true));
