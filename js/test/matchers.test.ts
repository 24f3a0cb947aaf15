import {
  type Client,
  connect,
  createMCPEval,
  createScriptedModel,
  ExpectationFailed,
  expectPrompt,
  expectResource,
  expectToolResult,
  UsageError,
} from "mcprig";
import { z } from "zod";
import { createServer, text, UNRULY } from "./support.js";

// biome-ignore lint/suspicious/noExplicitAny: the table names its matchers as text
type Any = any;

const API = "POST https://api.example.com/items";
const USER = { id: 7, name: "Ada", tags: ["a", "b"] };
const results: Record<string, object> = {};
let server: Client;

const answer = (result: object) => server.call("answer", { result });
const failure = () => answer({ ...text("NOT_FOUND: no such user"), isError: true });

beforeAll(async () => {
  server = await connect(createServer);
  await using unruly = await connect(UNRULY, { upstream: [{ request: API, reply: { status: 201 } }] });
  await using model = await createScriptedModel([
    { steps: [{ call: "add", with: { a: 1, b: 2 } }, { say: "Three." }] },
  ]);
  Object.assign(results, {
    user: await answer({ ...text(JSON.stringify(USER)), structuredContent: USER }),
    words: await answer(text("Hello, Ada")),
    long: await answer(text('{"id": 1234567890123456789}')),
    empty: await answer({ content: [] }),
    error: await failure(),
    missing: await server.read("users://2"),
    resource: await server.read("users://1"),
    prompt: await server.prompt("chat"),
    silent: { messages: [] },
    posted: await unruly.call("post", { bodies: [{ n: 1 }, { n: "two" }] }),
    idle: await unruly.call("pid"),
    agent: await createMCPEval(server, { model }).run("Add one and two."),
  });
}, 120_000);
afterAll(() => server.close());

type Case = [result: string, ...args: unknown[]];
// A matcher's two names, a case in which it holds, and one in which it does not.
const TABLE: [string, string, Case, Case][] = [
  ["toBeSuccessfulToolResult", "toHaveNoError", ["user"], ["error"]],
  ["toHaveToolError", "toHaveError", ["error"], ["user"]],
  ["toHaveToolError", "toHaveError", ["error", "NOT_FOUND"], ["error", "FORBIDDEN"]],
  ["toHaveToolError", "toHaveError", ["error", /no such/], ["error", /^no such/]],
  ["toHaveToolError", "toHaveError", ["error", new Error("no such")], ["error", new Error("other")]],
  [
    "toEqualToolData",
    "toEqual",
    ["long", { id: expect.any(Number) }],
    ["long", { id: expect.any(Number), absent: expect.not.stringContaining("a") }],
  ],
  [
    "toHaveRequested",
    "toHaveRequested",
    ["posted", API, { headers: { "Content-Type": /^text/ } }],
    ["posted", API, { headers: { Authorization: expect.any(String) } }],
  ],
  [
    "toHaveRequested",
    "toHaveRequested",
    ["posted", API, { query: { tag: /^a$/ } }],
    ["posted", API, { query: { tag: /c/ } }],
  ],
  ["toMeet", "toMeet", ["words", { text: /Ada$/ }], ["words", { text: /^Ada/ }]],
  ["toHaveToolError", "toHaveError", ["missing", -32602], ["missing", -32601]],
  ["toHaveToolError", "toHaveError", ["error", { kind: "tool" }], ["error", { kind: "protocol" }]],
  ["toHaveToolText", "toHaveText", ["words", "Hello, Ada"], ["words", "Hello"]],
  ["toHaveToolText", "toHaveText", ["words", expect.stringContaining("Ada")], ["words", expect.any(Number)]],
  ["toContainToolText", "toContainText", ["words", "Hello", "Ada"], ["words", "Bob"]],
  ["toMatchToolText", "toMatchText", ["words", /^hello/gi], ["words", /^hello/]],
  ["toMatchToolText", "toMatchText", ["words", "A.a$"], ["words", "^A.a"]],
  ["toMatchToolObject", "toMatchObject", ["user", { name: "Ada" }], ["user", { name: "Bob" }]],
  ["toMatchToolObject", "toMatchObject", ["user", { tags: ["a", "b"] }], ["user", { tags: ["b", "a"] }]],
  [
    "toMatchToolObject",
    "toMatchObject",
    ["user", { id: expect.any(Number) }],
    ["user", { id: expect.any(String) }],
  ],
  ["toMatchToolObject", "toMatchObject", ["user", { name: /^A/ }], ["user", { age: expect.anything() }]],
  [
    "toMatchToolObject",
    "toMatchObject",
    ["user", expect.objectContaining({ tags: expect.arrayContaining(["b"]) })],
    ["user", expect.objectContaining({ tags: expect.arrayContaining(["c"]) })],
  ],
  ["toEqualToolData", "toEqual", ["user", { ...USER, id: expect.any(Number) }], ["user", { name: "Ada" }]],
  ["toMatchToolSchema", "toMatchSchema", ["user", { required: ["id"] }], ["user", { required: ["age"] }]],
  [
    "toMatchToolSchema",
    "toMatchSchema",
    ["user", z.object({ id: z.int() })],
    ["user", z.object({ id: z.string() })],
  ],
  ["toHaveToolContent", "toHaveContent", ["words"], ["empty"]],
  ["toHaveToolContent", "toHaveContent", ["words", "text"], ["words", "image"]],
  ["toHaveResourceContent", "toHaveContent", ["resource"], ["empty"]],
  ["toContainResourceText", "toContainText", ["resource", "Ada"], ["resource", "Bob"]],
  ["toMatchResourceObject", "toMatchObject", ["resource", { name: "Ada" }], ["resource", { name: "Bob" }]],
  [
    "toMatchResourceSchema",
    "toMatchSchema",
    ["resource", z.object({ name: z.string() })],
    ["resource", z.null()],
  ],
  ["toHaveMimeType", "toHaveMimeType", ["resource", "application/json"], ["resource", "text/plain"]],
  ["toHaveMessages", "toHaveMessages", ["prompt"], ["silent"]],
  ["toHaveMessageCount", "toHaveMessageCount", ["prompt", 2], ["prompt", 1]],
  ["toContainUserMessage", "toContainUserMessage", ["prompt", "Hello"], ["prompt", "Welcome"]],
  ["toContainAssistantMessage", "toContainAssistantMessage", ["prompt", "Welcome"], ["prompt", "Hello"]],
  ["toHavePromptDescription", "toHaveDescription", ["prompt"], ["silent"]],
  ["toHavePromptDescription", "toHaveDescription", ["prompt", "short"], ["prompt", "long"]],
  ["toHaveRequested", "toHaveRequested", ["posted", API], ["idle", API]],
  ["toHaveRequested", "toHaveRequested", ["posted", API, { count: 2 }], ["posted", API, { count: 1 }]],
  [
    "toHaveRequested",
    "toHaveRequested",
    ["posted", API, { json: { n: expect.any(String) } }],
    ["posted", API, { json: { n: expect.any(Boolean) } }],
  ],
  ["toHaveMadeNoRequest", "toHaveMadeNoRequest", ["idle"], ["posted"]],
  ["toHaveCalledTool", "toHaveCalled", ["agent", "add"], ["agent", "answer"]],
  [
    "toHaveCalledTool",
    "toHaveCalled",
    ["agent", "add", { a: expect.any(Number) }],
    ["agent", "add", { a: 5 }],
  ],
  ["toMention", "toMention", ["agent", "three"], ["agent", "four"]],
  [
    "toMeet",
    "toMeet",
    ["user", { paths: { "$.id": { gt: 5 } } }],
    ["user", { paths: { "$.id": { gt: 7 } } }],
  ],
];

function outcomes(name: string, chained: string, [result, ...args]: Case) {
  const given = results[result];
  const attempts = [
    () => (expect(given) as Any)[name](...args),
    () => (expect(given).not as Any)[name](...args),
    () => (expectToolResult(given) as Any)[chained](...args),
    () => (expectToolResult(given).not as Any)[chained](...args),
    () => expect({ given }).toEqual({ given: (expect as Any)[name](...args) }),
    () => expect({ given }).toEqual({ given: (expect.not as Any)[name](...args) }),
  ];
  return attempts.map((attempt) => {
    try {
      attempt();
      return true;
    } catch (error) {
      if (error instanceof UsageError) throw error;
      return false;
    }
  });
}

describe.each(TABLE)("%s, %s, row %#", (name, chained, holds, fails) => {
  test("holds, and fails when negated", () => {
    expect(outcomes(name, chained, holds)).toEqual([true, false, true, false, true, false]);
  });

  test("fails, and holds when negated", () => {
    expect(outcomes(name, chained, fails)).toEqual([false, true, false, true, false, true]);
  });

  if (/Error$/.test(chained) || holds[0] === "agent") return;
  test("an error meets it in neither form", async () => {
    results.fresh = await (holds[0] === "prompt" ? server.prompt("absent") : failure());
    expect(outcomes(name, chained, ["fresh", ...fails.slice(1)])).not.toContain(true);
  });
});

test("the table has every matcher but the snapshot's", () => {
  const all = Object.keys(expectToolResult(results.user).toHaveNoError());

  expect(new Set(all)).toEqual(new Set([...TABLE.map((row) => row[1]), "toMatchSnapshot", "not"]));
});

test("an error that was expected can be looked into", async () => {
  const result = await failure();
  expect(() => expect(result).toContainToolText("no such")).toThrow(
    "first expect that, with toHaveToolError()",
  );

  expect(result).toHaveToolError();
  expect(result).toContainToolText("no such");
  expect(result).not.toContainToolText("stack");
});

test("an error that was only ruled out is not expected", async () => {
  const result = await failure();
  expect(result).not.toHaveToolError("FORBIDDEN");

  expect(() => expect(result).not.toContainToolText("stack")).toThrow("it failed with a tool error");
});

test("what is not there passes no negation", async () => {
  const onlyData = await answer({ content: [], structuredContent: { key: "secret" } });

  expect(() => expect(results.words).not.toMatchToolObject({ a: 1 })).toThrow("the text is not JSON");
  expect(() => expect(results.words).not.toMatchToolSchema(z.null())).toThrow("the text is not JSON");
  expect(() => expect(onlyData).not.toContainToolText("secret")).toThrow("no text to look in");
  expect(() => expect(onlyData).not.toMatchToolText(/secret/)).toThrow();
  expect(() => expect(results.user).not.toHaveRequested(API)).toThrow("`upstream: true`");
  expect(() => expect(results.user).not.toContainUserMessage("secret")).toThrow("gives no prompt");
});

test("an error that shows a bug is matched like any other, once the matcher says which it means", async () => {
  const buggy = createServer();
  buggy.registerTool("bug", { description: "Has a bug." }, () => (undefined as Any).id);
  await using own = await connect(buggy);
  const result = await own.call("bug");

  expect(() => expect(result).toHaveToolError()).toThrow("a bug, not a refusal");
  expect(() => expect(result).not.toHaveToolError(/Cannot read/)).toThrow("expected it not to");
  expect(() => expect(result).not.toHaveToolError({ kind: "tool" })).toThrow("expected it not to");
  expect(result).toHaveToolError(/Cannot read/);
});

test("a protocol error is the data of its result, for predicates too", async () => {
  const result = await server.read("users://2");
  expect(result).toHaveToolError();

  expect(result).toMatchToolObject({ code: expect.any(Number) });
  expect(result).toMatchToolSchema(z.object({ message: z.string() }));
  expect(() => expect(result).not.toMatchToolObject({ message: /users/ })).toThrow();
});

test("of several words, a negation allows none", () => {
  expect(() => expect(results.agent).not.toMention("four", "three")).toThrow();
  expect(() => expect(results.words).not.toContainToolText("Bob", "Ada")).toThrow();
});

test("the runner's own matchers can show a result", () => {
  expect(() => expect(results.words).toEqual(results.user)).toThrow(/Hello/);
});

test("a predicate that fails is not met by a text that spells it", async () => {
  const result = await answer({ content: [], structuredContent: { id: "Any<Number>" } });

  expect(result).not.toMatchToolObject({ id: expect.any(Number) });
});

test.each<[string, unknown[], string]>([
  ["toContainText", [""], "not valid"],
  ["toContainText", [], "not valid"],
  ["toContainText", [undefined], "undefined"],
  ["toHaveText", [undefined], "undefined"],
  ["toHaveError", [undefined], "undefined"],
  ["toHaveError", [{ mesage: "a" }], "mesage"],
  ["toHaveError", [{}], "checks nothing"],
  ["toHaveError", [null], "null"],
  ["toHaveError", [-32602, "text"], "takes 1 at most"],
  ["toHaveMessages", [3], "takes 0 at most"],
  ["toHaveError", [{ contains: /a/ }], "Give it alone"],
  ["toMeet", [{ text: { not_contains: /Ada/ } }], "cannot stand"],
  ["toMeet", [undefined], "undefined"],
  ["toHaveRequested", [API, { text: { contains: /a/ } }], "cannot stand"],
  ["toMatchObject", [{}], "checks nothing"],
  ["toMatchObject", [{ id: undefined }], "$.id is undefined"],
  ["toMatchObject", [{ id: Number.NaN }], "NaN"],
  ["toMatchObject", [{ tags: new Set() }], "Set"],
  ["toMatchSchema", [{}], "not valid"],
  ["toMatchSchema", [undefined], "not valid"],
  ["toMatchSchema", [{ id: z.number() }], "z.object"],
  ["toMatchSchema", [z.any().refine(async () => true)], "asynchronously"],
  ["toMeet", [{ txet: "a" }], "txet"],
  ["toMeet", [{ paths: { "$.id": expect.any(Number) } }], "asymmetric"],
  ["toHaveRequested", [API, { count: 1, json: expect.anything() }], "count"],
])("%s with row %# is refused, negated or not", (name, args, words) => {
  for (const negated of [false, true]) {
    const attempt = () => {
      const expectation: Any = expectToolResult(results.user);
      (negated ? expectation.not : expectation)[name](...args);
    };
    expect(attempt).toThrow(UsageError);
    expect(attempt).toThrow(words);
  }
});

test.each([[undefined], ["a text"], [{ id: 7 }], [Promise.resolve()]])("%o is no result", (given) => {
  expect(() => expect(given).not.toHaveToolError()).toThrow(UsageError);
});

test("what another client got can be matched, and the matchers chain", () => {
  expectToolResult({ content: [], structuredContent: USER }).toHaveNoError().not.toMatchObject({ id: 8 });
  expectResource({ contents: [{ uri: "a://b", text: "Hi" }] }).toContainText("Hi");

  expect(() => expectPrompt(results.prompt).toHaveMessages().toHaveMessageCount(3)).toThrow(
    ExpectationFailed,
  );
  expect(() => expectToolResult(results.user).toMatchObject({ id: 8 })).toThrow('-   "id": 8\n+   "id": 7');
});

test("they work with resolves", async () => {
  await expect(server.call("add", { a: 1, b: 2 })).resolves.toEqualToolData({ sum: 3 });
});
