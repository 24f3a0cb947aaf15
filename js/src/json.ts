import { UsageError } from "./errors.js";

/** JSON that a server sent. A test reads it as it sees fit. */
// biome-ignore lint/suspicious/noExplicitAny: `unknown` would cost every test a cast
export type Json = any;
export type JsonObject = Record<string, Json>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null;
}

/** By its tag, since `instanceof` fails across Jest's sandbox. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

export function isAsymmetric(value: unknown): value is { asymmetricMatch(other: unknown): boolean } {
  return isObject(value) && typeof value.asymmetricMatch === "function";
}

/** `JSON.stringify` would turn these into null or `{}`, or drop them, and the test would check less. */
function whyNotJson(value: unknown, isItem: boolean): string | undefined {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? undefined : `${value} has no JSON form`;
  if (value === undefined) return isItem ? "undefined has no JSON form" : undefined;
  if (isAsymmetric(value)) return "an asymmetric matcher cannot stand there";
  // What z.toJSONSchema gives is JSON, though it is a Standard Schema too.
  if (isObject(value) && "~standard" in value && !("$schema" in value)) {
    return "a schema cannot stand there. Give a whole one, such as z.object({…}), to a schema matcher";
  }
  const kind = kindOf(value);
  if (kind === "Promise") return "a Promise has no JSON form. Did you forget `await`?";
  return kind === "Object" || kind === "Array" ? undefined : `a ${kind} has no JSON form`;
}

export function toJson(message: object): string {
  try {
    return JSON.stringify(message, function (this: unknown, _key, value) {
      const problem = whyNotJson(value, Array.isArray(this));
      if (problem) throw new UsageError(problem);
      return value;
    });
  } catch (error) {
    throw error instanceof UsageError ? error : new UsageError(`that is not JSON: ${error}`);
  }
}
