// The tie between an object that a test has, and its counterpart in the engine.
import { isObject } from "../json.js";
import type { Handle } from "./engine.js";

const HANDLE = Symbol.for("mcprig.handle");

export function handleOf(value: unknown): Handle | undefined {
  return isObject(value) ? Reflect.get(value, HANDLE) : undefined;
}

export function withHandle<T extends object>(value: T, handle: Handle): T {
  return Object.defineProperty(value, HANDLE, { value: handle });
}
