// What a server says of itself, as it sent it.
import type { Json, JsonObject } from "../json.js";

export interface ServerInfo {
  name: string;
  version: string;
  title: string | null;
  /** The revision that is spoken. */
  protocol: string;
  transport: "stdio" | "http" | "sse" | "in-process";
  capabilities: JsonObject;
  instructions: string | null;
}

interface Listed {
  name: string;
  title?: string;
  description?: string;
  [field: string]: Json;
}

export interface Tool extends Listed {
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  annotations?: JsonObject;
}

export interface Resource extends Listed {
  uri: string;
  mimeType?: string;
}

export interface ResourceTemplate extends Listed {
  uriTemplate: string;
  mimeType?: string;
}

export interface Prompt extends Listed {
  arguments?: { name: string; description?: string; required?: boolean }[];
}
