import { completable, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { today } from "./clock.js";

export const Note = z.object({ id: z.number(), title: z.string(), created: z.string() });

const READS = { readOnlyHint: true };
const TONES = ["brief", "cheerful", "formal"];

const data = <T extends Record<string, unknown>>(value: T) => ({
  content: [{ type: "text" as const, text: JSON.stringify(value) }],
  structuredContent: value,
});
const refusal = (text: string) => ({ content: [{ type: "text" as const, text }], isError: true });

export function createServer(): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const notes = [{ id: 1, title: "Shopping", created: "2026-01-05" }];

  server.registerTool(
    "get_note",
    {
      description: "Gives the note with this id.",
      inputSchema: z.object({ id: z.int().min(1) }),
      outputSchema: Note,
      annotations: READS,
    },
    ({ id }) => {
      const note = notes.find((each) => each.id === id);
      return note ? data(note) : refusal(`There is no note ${id}.`);
    },
  );

  server.registerTool(
    "create_note",
    { description: "Adds a note.", inputSchema: z.object({ title: z.string().min(1) }), outputSchema: Note },
    ({ title }) => {
      const note = { id: notes.length + 1, title, created: today() };
      notes.push(note);
      return data(note);
    },
  );

  server.registerTool(
    "publish_note",
    { description: "Posts a note to the blog.", inputSchema: z.object({ id: z.int().min(1) }) },
    async ({ id }) => {
      const body = JSON.stringify(notes.find((each) => each.id === id));
      if (!body) return refusal(`There is no note ${id}.`);
      const headers = { "content-type": "application/json" };
      const signal = AbortSignal.timeout(10_000);
      const response = await fetch("https://blog.example.com/posts", {
        method: "POST",
        headers,
        body,
        signal,
      });
      if (!response.ok) return refusal(`The blog answered with status ${response.status}.`);
      return data((await response.json()) as { url: string });
    },
  );

  server.registerResource("all", "notes://all", { mimeType: "application/json" }, ({ href }) => ({
    contents: [{ uri: href, mimeType: "application/json", text: JSON.stringify(notes) }],
  }));

  const tone = completable(z.string(), (typed) => TONES.filter((each) => each.startsWith(typed)));
  server.registerPrompt(
    "summarise",
    { description: "Asks for a summary of the notes.", argsSchema: z.object({ tone }) },
    ({ tone }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Give a ${tone} summary of my notes.` } }],
    }),
  );

  return server;
}
