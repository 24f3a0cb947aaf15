// A server on the TypeScript SDK 2.x: node typescript_2.mjs SHAPE [PORT]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const [shape, port] = process.argv.slice(2);

function newServer() {
  const server = new McpServer({ name: "tickets", version: "1" }, { capabilities: { logging: {} } });
  const definition = { description: "Finds a ticket.", inputSchema: z.object({ title: z.string() }), annotations: { readOnlyHint: true } };
  server.registerTool("find", definition, async ({ title }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [1, 2]) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress } });
      await sleep(75);
    }
    return { content: [{ type: "text", text: `ticket for ${title}` }] };
  });
  return server;
}

const sessions = new Map();

async function stateful(request, response) {
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return response.writeHead(404).end();
  const transport = sessions.get(id) ?? new NodeStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (made) => sessions.set(made, transport),
    onsessionclosed: (ended) => sessions.delete(ended),
  });
  if (!id) await newServer().connect(transport);
  await transport.handleRequest(request, response);
}

if (shape === "stdio") serveStdio(newServer);
else createServer(shape === "stateful" ? stateful : toNodeHandler(createMcpHandler(newServer))).listen(port, "127.0.0.1");
