import { type Client, connect, NoVerdict, ServerFault, UsageError } from "mcprig";
import { createServer, rejectionOf, text, UNRULY } from "./support.js";

describe("a sound server", () => {
  let server: Client;
  beforeAll(async () => {
    server = await connect(createServer);
  });
  afterAll(() => server.close());

  test("a result has its text, its data and what was sent", async () => {
    const result = await server.call<{ sum: number }>("add", { a: 1, b: 2, left: undefined });

    expect(result.data).toStrictEqual({ sum: 3 });
    expect(result).toMatchObject({ text: '{"sum":3}', isError: false, content: [{ type: "text" }] });
    expect(result.raw.structuredContent).toBeInstanceOf(Object);
    expect(result).toEqual(await server.callTool("add", { a: 2, b: 1 }));
    expect((await server.call("answer", { result: text("no JSON") })).data).toBeUndefined();
  });

  test("a protocol error is a result too", async () => {
    expect(await server.request("no/such")).toMatchObject({
      isError: true,
      error: { code: -32601 },
      raw: null,
    });
  });

  test("its lists and its identity", async () => {
    expect(server.info).toMatchObject({ name: "obedient", transport: "in-process" });
    expect((await server.listTools()).map((tool) => tool.name)).toEqual(["answer", "add"]);
    expect((await server.tool("add")).inputSchema.required).toEqual(["a", "b"]);
    expect(await server.listResources()).toMatchObject([{ uri: "users://1" }]);
    expect(await server.listResourceTemplates()).toEqual([]);
    expect(await server.listPrompts()).toMatchObject([{ name: "chat" }]);
    expect((await server.readResource("users://1")).mimeType).toBe("application/json");
    expect((await server.getPrompt("chat")).messages[1]).toMatchObject({
      role: "assistant",
      text: "Welcome",
    });
  });

  test("the history has each call, with a result that can be matched", async () => {
    server.clearHistory();
    await Promise.all([1, 2, 3].map((a) => server.call("add", { a, b: 0 })));

    expect(server.history.map((call) => call.args.a).sort()).toEqual([1, 2, 3]);
    expect(server.getCallHistory()[0].timestamp).toBeInstanceOf(Date);
    expect(server.history[0].result).toMatchToolObject({ sum: server.history[0].args.a });
  });

  test("text arrives whole", async () => {
    const odd = `\u2028\r\n\0😀 ${"é".repeat(300_000)}`;

    expect((await server.call("answer", { result: text(odd) })).text).toBe(odd);
    expect(await server.call("answer", { result: text("😀"[0]) })).toHaveToolText("\ufffd");
  });

  test.each<[string, () => Promise<unknown>]>([
    ["Did you mean 'add'?", () => server.call("ad")],
    ["NaN", () => server.call("add", { a: Number.NaN, b: 1 })],
    ["BigInt", () => server.call("add", { a: BigInt(1), b: 1 })],
    ["$.name", () => server.call({ name: "add" } as never)],
    ["missing required field `uri`", () => server.read(undefined as never)],
    ["timeout is a number above 0", () => server.call("add", {}, { timeout: -1 })],
    ["timout", () => server.call("add", {}, { timout: 1 } as never)],
    ["Did you mean 'inheritEnv'?", () => connect(UNRULY, { inheritenv: true } as never)],
    ["the option env is not valid", () => connect(UNRULY, { env: ["A=1"] } as never)],
    ["command not found", () => connect("no-such-program")],
    ["the command is empty", () => connect("")],
    ["a server is a command", () => connect(undefined as never)],
    ["forget `await`", () => connect(Promise.resolve() as never)],
    ["Name the command", () => connect(createServer, { upstream: true })],
  ])("the test's own mistake is named: %s", async (words, attempt) => {
    const error = await rejectionOf(attempt());

    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toContain(words);
  });
});

describe("a server that misbehaves", () => {
  let server: Client;
  beforeEach(async () => {
    server = await connect(UNRULY, { env: { API_KEY: "a-made-up-key-123" }, ignore: ["secrets-kept"] });
  }, 30_000);
  afterEach(() => server.close(), 30_000);

  test("a crash rejects with the finding, its fix and stderr, and the next call gets a new process", async () => {
    const before = await server.call("pid");
    const error = await rejectionOf(server.call("crash"));

    expect(error).toBeInstanceOf(ServerFault);
    expect(error.message).toMatch(/server-stays-up[\s\S]*status 7[\s\S]*stderr: .*on fire[\s\S]*fix: /);
    expect(error.findings).toMatchObject([{ rule: "server-stays-up", blame: "server" }]);
    expect(error.stack).toContain("client.test.ts");
    expect(await server.call("pid")).not.toEqual(before);
  });

  test("a hang rejects likewise, with advice that a test can follow", async () => {
    const error = await rejectionOf(server.call("hang", {}, { timeout: 300 }));

    expect(error.message).toMatch(/request-answered[\s\S]*waiting for a lock[\s\S]*fix: /);
    expect(error.message.split("reproduce:")[0]).not.toContain("--timeout");
  });

  test("a line on stdout breaks a rule", async () => {
    await expect(server.call("print")).rejects.toThrow("stdout");
  });

  test("a call can be aborted", async () => {
    const aborting = new AbortController();
    const call = server.call("hang", {}, { signal: aborting.signal });
    await server.call("pid");
    aborting.abort(new Error("enough"));

    await expect(call).rejects.toThrow("enough");
    await expect(server.call("pid", {}, { signal: aborting.signal })).rejects.toThrow("enough");
  });

  test("a failure shows what the server wrote meanwhile, and no secret", async () => {
    const [complaint, secret] = [
      await server.call("complain"),
      await server.call("variable", { name: "API_KEY" }),
    ];

    expect(() => expect(complaint).toBeSuccessfulToolResult()).toThrow("stderr: the database said no");
    expect(server.stderr).toContain("the database said no");
    expect(secret.text).toBe("a-made-up-key-123");
    const error = await rejectionOf((async () => expect(secret).toHaveToolText("other"))());
    expect(JSON.stringify([error.message, error.actual, error.matcherResult])).not.toContain("made-up-key");
  });

  test("what no call has answered for is thrown by close", async () => {
    process.kill((await server.call("print_later")).data, "SIGUSR2");
    await server.waitForNotification("tools/list_changed");

    await expect(server.close()).rejects.toThrow("stdout");
    await expect(server.call("pid")).rejects.toThrow("the client is closed");
  });
});

test("a command gets the variables that the test has now, and only if it inherits them", async () => {
  process.env.SET_BY_THE_TEST = "yes";
  await using inheriting = await connect({ ...UNRULY, inheritEnv: true });
  await using minimal = await connect([UNRULY.command, ...UNRULY.args]);

  expect(await inheriting.call("variable", { name: "SET_BY_THE_TEST" })).toHaveToolText("yes");
  expect(await minimal.call("variable", { name: "SET_BY_THE_TEST" })).toHaveToolText("unset");
});

test("stubs answer in turn, and a request that none answers is the test's fault", async () => {
  await using server = await connect(UNRULY, { upstream: true });
  server.stub("POST https://api.example.com/items", { status: 500 }, { status: 201 });

  const result = await server.call("post", { bodies: [{ n: 1 }, { n: 2 }] });
  expect(result).toHaveToolText("500,201");
  expect(result.requests).toMatchObject([{ path: "/items", json: { n: 1 }, status: 500 }, { tool: "post" }]);
  expect(server.requests).toEqual(result.requests);
  server.clearStubs();
  await expect(server.call("post", { bodies: [{}] })).rejects.toThrow("upstream-unmatched");
});

test("a server that does not start is at fault, and one that cannot be reached is not", async () => {
  await expect(connect(["node", "-e", "throw new Error('no config')"])).rejects.toThrow(
    /server-starts[\s\S]*no config/,
  );
  await expect(connect(new URL("http://127.0.0.1:1/mcp"))).rejects.toThrow(NoVerdict);
});
