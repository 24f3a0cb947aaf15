// The least that passes for an MCP server over Streamable HTTP, in both eras. It prints its URL.
//
// node trivial_node.mjs [--events]    --events answers with event streams, as the SDKs do by default

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

const usesEvents = process.argv.includes("--events");
const MODERN = "2026-07-28";
const META = "io.modelcontextprotocol/";
const INFO = { name: "trivial", version: "1" };
const MODERN_RESULT = { resultType: "complete", _meta: { [`${META}serverInfo`]: INFO } };
const CAPABILITIES = { tools: {} };
const ADD = {
  name: "add",
  description: "Add two numbers.",
  inputSchema: {
    type: "object",
    properties: { a: { type: "integer", description: "The first number." }, b: { type: "integer" } },
    required: ["a", "b"],
  },
  annotations: { readOnlyHint: true },
};
const sessions = new Map(); // each id to its GET stream, or to null

function add({ a, b } = {}) {
  if (Number.isInteger(a) && Number.isInteger(b)) return { content: [{ type: "text", text: String(a + b) }] };
  return { content: [{ type: "text", text: "Give a and b." }], isError: true };
}

function resultOf(method, params, isModern) {
  const caching = isModern && { ttlMs: 0, cacheScope: "public" };
  if (method === "tools/call") return params.name === ADD.name && add(params.arguments ?? {});
  if (method === "tools/list") return { tools: [ADD], ...caching };
  if (isModern) return method === "server/discover" && { supportedVersions: [MODERN], capabilities: CAPABILITIES, ...caching };
  if (method === "initialize") return { protocolVersion: "2025-11-25", capabilities: CAPABILITIES, serverInfo: INFO };
  return method === "ping" && {};
}

function send(response, status, message) {
  const text = JSON.stringify({ jsonrpc: "2.0", ...message });
  if (usesEvents && status === 200) {
    response.writeHead(status, { "Content-Type": "text/event-stream", "Cache-Control": "no-cache" });
    response.end(`event: message\ndata: ${text}\n\n`);
  } else {
    response.writeHead(status, { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(text) });
    response.end(text);
  }
}

function refuse(response, status, id, code, message) {
  send(response, status, { id, error: { code, message } });
}

function post(request, response, body) {
  let message;
  try {
    message = JSON.parse(body);
  } catch {
    return refuse(response, 400, null, -32700, "Not JSON.");
  }
  if (typeof message?.method !== "string") return refuse(response, 400, null, -32600, "Not a request.");
  const { id, method } = message;
  const params = message.params ?? {};
  const isModern = params._meta?.[`${META}protocolVersion`] === MODERN;
  const session = request.headers["mcp-session-id"];
  if (!isModern && method === "initialize") {
    const opened = randomUUID();
    sessions.set(opened, null);
    response.setHeader("Mcp-Session-Id", opened);
  } else if (!isModern && !sessions.has(session)) {
    return refuse(response, session ? 404 : 400, null, -32000, "No such session.");
  }
  if (id === undefined) return response.writeHead(202, { "Content-Length": 0 }).end();
  const result = resultOf(method, params, isModern);
  if (result) send(response, 200, { id, result: isModern ? { ...MODERN_RESULT, ...result } : result });
  else if (method === "tools/call") refuse(response, 200, id, -32602, "Unknown tool.");
  else refuse(response, isModern ? 404 : 200, id, -32601, "Unknown method.");
}

const server = createServer((request, response) => {
  const session = request.headers["mcp-session-id"];
  if (request.method === "POST") {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => post(request, response, Buffer.concat(chunks)));
  } else if (!sessions.has(session)) {
    response.writeHead(session ? 404 : 405, { "Content-Length": 0 }).end();
  } else if (request.method === "GET") {
    sessions.set(session, response);
    response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
  } else {
    sessions.get(session)?.end();
    sessions.delete(session);
    response.writeHead(204).end();
  }
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => {
  console.log(`http://127.0.0.1:${server.address().port}/mcp`);
});
