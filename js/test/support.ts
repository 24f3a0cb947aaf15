import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

export const UNRULY = { command: "node", args: ["test/stdio-server.cjs"] };
export const UNRULY_OVER_HTTP = { command: "node", args: ["test/stdio-server.cjs", "http"] };

export const text = (value: unknown) => ({ content: [{ type: "text" as const, text: String(value) }] });

/** `answer` gives the result that it is told to. */
export function createServer(): McpServer {
  const server = new McpServer({ name: "obedient", version: "2.0.0" });
  const annotations = { readOnlyHint: true };
  const inputSchema = z.object({ result: z.any() });
  server.registerTool("answer", { description: "Answers.", inputSchema }, ({ result }) => result);
  server.registerTool(
    "add",
    { description: "Adds.", inputSchema: z.object({ a: z.int(), b: z.int() }), annotations },
    ({ a, b }) => ({ ...text(JSON.stringify({ sum: a + b })), structuredContent: { sum: a + b } }),
  );
  server.registerResource("user", "users://1", { mimeType: "application/json" }, ({ href }) => ({
    contents: [{ uri: href, mimeType: "application/json", text: '{"name": "Ada"}' }],
  }));
  server.registerPrompt("chat", { description: "Two messages." }, () => ({
    description: "A short chat.",
    messages: [
      { role: "user", content: { type: "text", text: "Hello" } },
      { role: "assistant", content: { type: "text", text: "Welcome" } },
    ],
  }));
  return server;
}

export async function rejectionOf(promise: Promise<unknown>): Promise<Error & Record<string, unknown>> {
  return promise.then(
    () => Promise.reject(new Error("it did not reject")),
    (error) => error,
  );
}
