// A server on a TypeScript SDK: server.cjs sdk-1|sdk-2 stdio|stateful|stateless PORT [LEAK | token | exits | hangs]
// A leak is named as in `call:memory:10`, which keeps 10 KB for each call, or `session:child`.
// `exits` and `hangs` begin at the 200th call, once its event stream is open.
const { spawn } = require("node:child_process");
const { randomBytes, randomUUID } = require("node:crypto");
const { openSync } = require("node:fs");
const { z } = require("zod");

const [sdk, mode, port, option = ""] = process.argv.slice(2);
const [when, what, kilobytes] = option.split(":");
const isFirst = sdk === "sdk-1";
const first = (path) => require(`@modelcontextprotocol/sdk/server/${path}.js`);
const { McpServer, createMcpHandler } = isFirst ? first("mcp") : require("@modelcontextprotocol/server");

const kept = [];
const leaks = {
  memory: () => randomBytes(kilobytes * 1024),
  heap: () => new Array(kilobytes * 128).fill(Math.random()),
  descriptor: () => openSync(__filename),
  child: () => spawn("sleep", ["60"], { stdio: "ignore" }),
};
const leak = (now) => now === when && kept.push(leaks[what]());

let calls = 0;
function trouble() {
  if (option === "exits") setTimeout(() => process.exit(7), 10);
  return new Promise(() => {});
}

function build() {
  const server = new McpServer({ name: "echo", version: "1.0.0" });
  const shape = { text: z.string() };
  const inputSchema = isFirst ? shape : z.object(shape);
  server.registerTool("echo", { description: "Echoes.", inputSchema, annotations: { readOnlyHint: true } }, ({ text }) => {
    leak("call");
    if (["exits", "hangs"].includes(option) && ++calls >= 200) return trouble();
    return { content: [{ type: "text", text }] };
  });
  return server;
}

function requireToken(app) {
  const second = () => require("@modelcontextprotocol/express");
  const { requireBearerAuth } = isFirst ? first("auth/middleware/bearerAuth") : second();
  const { mcpAuthMetadataRouter, getOAuthProtectedResourceMetadataUrl } = isFirst ? first("auth/router") : second();
  const { OAuthError, InvalidTokenError } = isFirst ? first("auth/errors") : require("@modelcontextprotocol/server");
  const issuer = `http://127.0.0.1:${port}`;
  const resourceServerUrl = new URL("/mcp", issuer);
  const endpoints = ["authorization", "token", "registration"].map((name) => [`${name}_endpoint`, `${issuer}/${name}`]);
  const supported = { response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] };
  app.use(mcpAuthMetadataRouter({ resourceServerUrl, oauthMetadata: { issuer, ...supported, ...Object.fromEntries(endpoints) } }));
  async function verifyAccessToken(token) {
    if (!/^right-token-[12]$/.test(token)) throw isFirst ? new InvalidTokenError("no") : new OAuthError("invalid_token", "no");
    return { token, clientId: token, scopes: [], expiresAt: Date.now() / 1000 + 3600 };
  }
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
  app.use("/mcp", requireBearerAuth({ verifier: { verifyAccessToken }, resourceMetadataUrl }));
}

function serveHttp() {
  const node = require("@modelcontextprotocol/node");
  const Transport = isFirst ? first("streamableHttp").StreamableHTTPServerTransport : node.NodeStreamableHTTPServerTransport;
  const app = (isFirst ? first("express") : require("@modelcontextprotocol/express")).createMcpExpressApp();
  const sessions = new Map();

  async function stateful(request, response) {
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (!transport) {
      if (id || request.body?.method !== "initialize") return response.status(id ? 404 : 400).end();
      leak("session");
      transport = new Transport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) });
      transport.onclose = () => sessions.delete(transport.sessionId);
      await build().connect(transport);
    }
    await transport.handleRequest(request, response, request.body);
  }

  async function stateless(request, response) {
    if (request.method !== "POST") return response.status(405).end();
    const server = build();
    const transport = new Transport({ sessionIdGenerator: undefined });
    response.on("close", () => server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, request.body);
  }

  const handler = !isFirst && node.toNodeHandler(createMcpHandler(build));
  const modern = (request, response) => handler(request, response, request.body);
  if (option === "token") requireToken(app);
  app.all("/mcp", mode === "stateful" ? stateful : isFirst ? stateless : modern);
  app.listen(port, "127.0.0.1");
}

if (mode !== "stdio") serveHttp();
else if (isFirst) build().connect(new (first("stdio").StdioServerTransport)());
else require("@modelcontextprotocol/server/stdio").serveStdio(build);
