// A server on the TypeScript SDK 1.x: node typescript_1.mjs SHAPE [PORT]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const [shape, port] = process.argv.slice(2);

function newServer() {
  const server = new McpServer({ name: "tickets", version: "1" }, { capabilities: { logging: {} } });
  const definition = { description: "Finds a ticket.", inputSchema: { title: z.string() }, annotations: { readOnlyHint: true } };
  server.registerTool("find", definition, async ({ title }, { _meta, sendNotification }) => {
    const progressToken = _meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [1, 2]) {
      await sendNotification({ method: "notifications/progress", params: { progressToken, progress } });
      await sleep(75);
    }
    return { content: [{ type: "text", text: `ticket for ${title}` }] };
  });
  return server;
}

async function connected(server, options) {
  const transport = new StreamableHTTPServerTransport(options);
  await server.connect(transport);
  return transport;
}

async function oneTransport(sessionIdGenerator) {
  const transport = await connected(newServer(), { sessionIdGenerator });
  return (request, response) => transport.handleRequest(request, response);
}

function stateless(serverFor) {
  return async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const transport = await connected(serverFor(), { sessionIdGenerator: undefined });
    response.on("close", () => transport.close());
    await transport.handleRequest(request, response);
  };
}

function stateful(serverFor, storeFor = () => undefined) {
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    const transport = sessions.get(id) ?? await connected(serverFor(), {
      sessionIdGenerator: randomUUID,
      eventStore: storeFor(),
      onsessioninitialized: (made) => sessions.set(made, transport),
    });
    await transport.handleRequest(request, response);
    if (request.method === "DELETE") sessions.delete(id);
  };
}

function sse() {
  const sessions = new Map();
  return async (request, response) => {
    if (request.method === "GET") {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      return newServer().connect(transport);
    }
    const transport = sessions.get(request.url.split("sessionId=")[1]);
    return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
  };
}

const shared = newServer();
const shapes = {
  stateful: () => stateful(newServer),
  resumable: () => stateful(newServer, () => new InMemoryEventStore()),
  stateless: () => stateless(newServer),
  sse,
  "one-transport": () => oneTransport(undefined),
  "one-transport-with-a-session": () => oneTransport(randomUUID),
  "one-server": () => stateless(() => shared),
  "one-server-with-sessions": () => stateful(() => shared),
};
if (shape === "stdio") await shared.connect(new StdioServerTransport());
else createServer(await shapes[shape]()).listen(port, "127.0.0.1");
