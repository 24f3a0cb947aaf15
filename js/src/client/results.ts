import type { Engine } from "../engine/engine.js";
import { handleOf, withHandle } from "../engine/handles.js";
import type { Json, JsonObject } from "../json.js";

export interface Notification {
  method: string;
  params: JsonObject;
}

/** One request that the server made to its API. */
export interface UpstreamRequest {
  method: string;
  url: string;
  path: string;
  query: Record<string, string>;
  /** With lower-case names. */
  headers: Record<string, string>;
  text: string;
  json?: Json;
  /** What it was answered with. */
  status: number | null;
  tool: string | null;
}

export interface ContentBlock {
  type: string;
  text?: string;
  data?: string;
  mimeType?: string;
  [field: string]: Json;
}

/** An answer, which may be an error. */
export interface Result<Data = Json> {
  /** The text blocks joined by newlines, or the error's message. */
  readonly text: string;
  /** `structuredContent`, or else the text read as JSON. With neither it is undefined. */
  readonly data: Data;
  /** A protocol error, or a tool's own. */
  readonly isError: boolean;
  /** The JSON-RPC error. */
  readonly error?: { code: number; message: string; data?: Json };
  /** The JSON-RPC result. It is null for a protocol error. */
  readonly raw: Json;
  /** In milliseconds. */
  readonly duration: number;
  /** Those that came while it ran. */
  readonly notifications: Notification[];
  /** Those that the server made to its API while it ran. Without the option `upstream` it is undefined. */
  readonly requests: UpstreamRequest[];
}

export interface ToolResult<Data = Json> extends Result<Data> {
  readonly content: ContentBlock[];
  readonly structuredContent?: Json;
  /** How its task ended, if it ran as one. */
  readonly taskStatus?: "completed" | "failed" | "cancelled";
}

export interface ResourceResult<Data = Json> extends Result<Data> {
  readonly contents: { uri: string; mimeType?: string; text?: string; blob?: string }[];
  /** Of the first item. */
  readonly mimeType?: string;
}

export interface PromptResult extends Result {
  readonly messages: { role: "user" | "assistant"; text: string; content: ContentBlock }[];
  readonly description?: string;
}

/** Params for a method that takes a result of ours, or any value. */
export function resultOrRaw(value: unknown): JsonObject {
  const handle = handleOf(value);
  return handle ? { result: handle.id } : { raw: value };
}

/** Only the answer is enumerable, so two results that say the same are equal. */
export function resultFrom<Extra extends JsonObject>(engine: Engine, sent: JsonObject, extra: Extra) {
  const answer = { text: sent.text, data: sent.data, isError: sent.isError, error: sent.error ?? undefined };
  const given = Object.entries({ ...answer, ...extra }).filter(([, value]) => value !== undefined);
  const result = Object.defineProperties(Object.fromEntries(given), {
    raw: { value: sent.raw },
    duration: { value: sent.duration },
    notifications: { value: sent.notifications },
    requests: { value: sent.requests },
  });
  return withHandle(result as Result & Extra, engine.handle(sent.handle));
}

export function toolResultFrom(engine: Engine, sent: JsonObject): ToolResult {
  const { content = [], structuredContent } = sent.raw ?? {};
  return resultFrom(engine, sent, { content, structuredContent, taskStatus: sent.taskStatus });
}

export function resourceResultFrom(engine: Engine, sent: JsonObject): ResourceResult {
  return resultFrom(engine, sent, {
    contents: sent.raw?.contents ?? [],
    mimeType: sent.mimeType ?? undefined,
  });
}

export function promptResultFrom(engine: Engine, sent: JsonObject): PromptResult {
  return resultFrom(engine, sent, { messages: sent.messages, description: sent.raw?.description });
}
