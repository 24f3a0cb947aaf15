import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import {
  connect,
  createTestClient,
  createTestEnvironment,
  startServer,
  startTestServer,
  TestEnvironmentBuilder,
  UsageError,
} from "mcprig";
import { createServer, text, UNRULY_OVER_HTTP } from "./support.js";

async function listener(request: IncomingMessage & { body?: unknown }, response: ServerResponse) {
  if (request.method !== "POST") return void response.writeHead(405).end();
  const server = new McpServer({ name: "echo", version: "1" });
  const seen = `${request.url} ${request.headers.authorization} ${request.socket.localAddress}`;
  server.registerTool("seen", { description: "Tells." }, () => text(seen));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
}

test.each([
  ["a listener", () => listener],
  ["an Express app", () => createMcpExpressApp().all("/mcp", listener)],
  ["an http.Server", () => createHttpServer(listener)],
  ["an object with callback()", () => ({ callback: () => listener })],
  ["an object with handler()", () => ({ handler: () => listener })],
  ["an object with ready()", () => ({ ready: async () => {}, server: createHttpServer(listener) })],
])("%s is served on loopback", async (_, app) => {
  await using running = await startServer(app());
  await using server = await connect(running, { auth: "abc" });

  expect(await server.call("seen")).toHaveToolText("/mcp Bearer abc 127.0.0.1");
});

test("an app with fetch() is served in both eras, until it is stopped", async () => {
  const running = await startServer(createMcpHandler(createServer));
  for (const protocol of ["legacy", "modern"]) {
    await using server = await connect({ url: running.url, protocol });
    await server.subscribe();
    expect(await server.call("add", { a: 1, b: 2 })).toEqualToolData({ sum: 3 });
  }
  await running.stop();

  await expect(fetch(running.url)).rejects.toThrow();
});

test("what an app throws is shown in place of the client's failure", async () => {
  const app = { fetch: () => Promise.reject(new Error("no route table")) };

  await expect(createTestEnvironment({ app })).rejects.toThrow("no route table");
  await expect(startServer(createServer as never)).rejects.toThrow(UsageError);
});

test("an error that Express has no handler for keeps its status", async () => {
  const fail = (status: number) => () => Promise.reject(Object.assign(new Error("no database"), { status }));
  const running = await startServer(createMcpExpressApp().get("/401", fail(401)).get("/500", fail(500)));
  const statuses = [];
  for (const path of ["/401", "/500", "/404"])
    statuses.push((await fetch(new URL(path, running.url))).status);

  expect(statuses).toEqual([401, 500, 404]);
  await expect(running.stop()).rejects.toThrow("no database");
});

test("a program is started on a free port, and its crash is reported", async () => {
  const running = await startServer({ ...UNRULY_OVER_HTTP, readyLog: /listening/i });
  const server = await connect(running);

  await expect(server.call("crash")).rejects.toThrow(/server-stays-up[\s\S]*on fire/);
  await server.close();
  expect(running.output).toContain("on fire");
  await expect(running.stop()).rejects.toThrow("status 7");
});

test("connect starts a program that serves HTTP by itself too", async () => {
  await using server = await connect({ ...UNRULY_OVER_HTTP, url: `http://127.0.0.1:\${port}/mcp` });

  expect(server.info.transport).toBe("http");
  await expect(server.call("crash")).rejects.toThrow(/server-stays-up[\s\S]*on fire/);
});

test("a program's own path holds in a test environment", async () => {
  await using environment = await createTestEnvironment({ app: { ...UNRULY_OVER_HTTP, path: "/rpc" } });

  expect(environment.server.mcpUrl).toMatch(/\/rpc$/);
});

test("the names of @mcp-apps-kit/testing", async () => {
  const builder = new TestEnvironmentBuilder().withApp({ handler: () => listener }).withVersion("v1");
  await using first = await builder.withPort(0).withClientOptions({ trackHistory: true }).build();
  await using second = await createTestEnvironment({ serverUrl: first.server.mcpUrl });
  await using program = await startTestServer({ ...UNRULY_OVER_HTTP, readyPattern: /Listening/ });
  const client = await createTestClient(program.mcpUrl);

  expect(first.server.url).toBe(`http://127.0.0.1:${first.server.port}`);
  expect(await second.client.callTool("seen", {})).toContainToolText("/v1/mcp");
  expect(await client.callTool("pid", {})).toBeSuccessfulToolResult();
  await client.disconnect();
});
