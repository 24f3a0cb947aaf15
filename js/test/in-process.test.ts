import { McpServer as First } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SubscribeRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { McpServer as Second } from "@modelcontextprotocol/server";
import { connect, UsageError } from "mcprig";
import { createServer, rejectionOf, text } from "./support.js";

function asking(): First {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const server = new First({ name: "asking", version: "1.0.0" }, { capabilities });
  const { server: protocol } = server;
  const tool = (name: string, run: () => Promise<unknown>) =>
    server.registerTool(name, { description: name }, async () => text(JSON.stringify(await run())));
  const requestedSchema = { type: "object" as const, properties: { name: { type: "string" as const } } };
  tool("roots", () => protocol.listRoots());
  tool("sample", () => protocol.createMessage({ messages: [], maxTokens: 5, systemPrompt: "Be brief." }));
  tool("elicit", () => protocol.elicitInput({ message: "Who?", requestedSchema }));
  tool("log", () => protocol.sendLoggingMessage({ level: "info", data: "noted" }));
  tool("touch", () => protocol.sendResourceUpdated({ uri: "a://b" }));
  tool("quit", () => server.close());
  server.registerTool("big", { description: "big" }, () => ({
    content: [],
    structuredContent: { n: BigInt(1) },
  }));
  server.registerResource("b", "a://b", {}, () => ({ contents: [] }));
  protocol.setRequestHandler(SubscribeRequestSchema, () => ({}));
  return server;
}

test("an object of either SDK is served, and a function of the second in both eras", async () => {
  const protocols = [];
  for (const [target, protocol] of [
    [asking()],
    [createServer()],
    [createServer],
    [createServer, "legacy"],
  ] as const) {
    await using server = await connect(target, { protocol });
    protocols.push(server.info.protocol);
  }

  expect(protocols).toEqual(["2025-11-25", "2025-11-25", "2026-07-28", "2025-11-25"]);
});

test("a function is called once for a connection, and told the era if it asks", async () => {
  const eras: string[] = [];
  const noting = (era: string) => {
    eras.push(era);
    return createServer();
  };
  await (await connect(() => noting("any"))).close();
  await (await connect(({ era }) => noting(era))).close();

  expect(eras.filter((era) => era !== "legacy")).toEqual(["any", "modern"]);
});

test("a low-level server is served too", async () => {
  await using server = await connect(createServer().server);

  expect(await server.call("add", { a: 1, b: 1 })).toEqualToolData({ sum: 2 });
});

test("an object has one connection at a time", async () => {
  const object = asking();
  const first = await connect(object);

  await expect(connect(object)).rejects.toThrow(UsageError);
  await first.close();
  await (await connect(object)).close();
});

test("fixed answers", async () => {
  await using server = await connect(asking, {
    roots: ["file:///a"],
    sampling: "Hi",
    elicitation: { name: "Ada" },
  });

  expect(await server.call("roots")).toEqualToolData({ roots: [{ uri: "file:///a" }] });
  expect(await server.call("sample")).toMatchToolObject({ content: { text: "Hi" } });
  expect(await server.call("elicit")).toEqualToolData({ action: "accept", content: { name: "Ada" } });
});

test("a handler gets the params, may use the client, and what it throws is the call's", async () => {
  const mine = new Error("mine");
  const server = await connect(asking, {
    sampling: async ({ systemPrompt }): Promise<string> =>
      `${systemPrompt} ${(await server.listTools()).length}`,
    elicitation: () => Promise.reject(mine),
    roots: (() => {}) as never,
  });

  expect(await server.call("sample")).toMatchToolObject({ content: { text: "Be brief. 7" } });
  expect(await rejectionOf(server.call("elicit"))).toBe(mine);
  await expect(server.call("roots")).rejects.toThrow(UsageError);
  await server.close();
});

test("notifications", async () => {
  await using server = await connect(asking);
  await server.setLogLevel("debug");
  await server.subscribe("a://b");

  expect((await server.call("log")).notifications).toMatchObject([{ params: { data: "noted" } }]);
  await server.call("touch");
  expect((await server.waitForNotification("resources/updated")).params.uri).toBe("a://b");
  expect(server.notifications).toHaveLength(2);
  await expect(server.waitForNotification("resources/updated", { timeout: 50 })).rejects.toThrow(
    "came within",
  );
});

test("a server that closes its transport has crashed, and a new one is made", async () => {
  await using server = await connect(asking);

  await expect(server.call("quit")).rejects.toThrow(/server-stays-up[\s\S]*closed its transport/);
  expect(await server.listTools()).toHaveLength(7);
});

test("a result that cannot be sent is explained", async () => {
  await using server = await connect(asking);

  await expect(server.call("big", {}, { timeout: 300 })).rejects.toThrow("serialize a BigInt");
});

test("what goes wrong at the start is named", async () => {
  const broken = new Second({ name: "broken", version: "1" });
  broken.connect = () => Promise.reject(new Error("no database"));

  await expect(connect(broken)).rejects.toThrow(/server-starts[\s\S]*no database/);
  await expect(connect(() => Promise.reject(new Error("no key")))).rejects.toThrow("no key");
  await expect(connect((() => 5) as never)).rejects.toThrow("gave Number");
});
