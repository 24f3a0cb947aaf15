import type { JsonObject } from "../json.js";

const cwd = process.cwd.bind(process); // before a test can mock it

function isDebugged(): boolean {
  return process.features.inspector && require("node:inspector").url() !== undefined;
}

/** Params for a request that starts something. A test may have changed these since the engine started. */
export function withSurroundings(params: JsonObject): JsonObject {
  return { ...params, surroundings: { cwd: cwd(), env: { ...process.env }, is_debugged: isDebugged() } };
}
