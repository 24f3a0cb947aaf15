// From the ways of naming a server to the engine's params.
import type { Engine } from "../engine/engine.js";
import { handleOf } from "../engine/handles.js";
import { UsageError } from "../errors.js";
import { isObject, type JsonObject, kindOf } from "../json.js";
import { isSdkServer, type SdkServer, type ServerFactory, serveInProcess } from "./in-process.js";

/** With both, the command serves HTTP at the URL, in which `${port}` is a free port. */
export type Address = { command: string; args?: readonly string[]; url?: string } | { url: string | URL };

/** A command line, its words, a URL, what `startServer` gave, or a server of the SDK or a function that makes one. */
export type Target<Options = unknown> =
  string | readonly string[] | URL | (Address & Options) | SdkServer | ServerFactory;

export interface Named {
  target: JsonObject;
  options: JsonObject;
}

/** Marks a server that this process serves over HTTP. */
export const IN_THIS_PROCESS = Symbol.for("mcprig.inThisProcess");

export function isInProcess(given: unknown): given is SdkServer | ServerFactory {
  return typeof given === "function" || isSdkServer(given);
}

export async function nameTarget(engine: Engine, given: unknown, options: object): Promise<Named> {
  return isInProcess(given)
    ? { target: await serveInProcess(engine, given), options }
    : nameAddress(given, options);
}

export function nameAddress(given: unknown, options: object): Named {
  if (typeof given === "string" || Array.isArray(given)) return { target: { command: given }, options };
  if (kindOf(given) === "URL") return { target: { url: String(given) }, options };
  if (kindOf(given) === "Promise") throw new UsageError("the server is a Promise. Did you forget `await`?");
  const running = handleOf(given);
  if (running) return { target: { running: running.id }, options };
  if (isObject(given) && IN_THIS_PROCESS in given)
    return { target: { url: given.mcpUrl ?? given.url }, options };
  if (!isObject(given) || !(given.command || given.url)) {
    throw new UsageError(
      "a server is a command, a URL, {command, args}, {url}, or a server of the MCP SDK. " +
        "An HTTP app goes to startServer() first.",
    );
  }
  const { command, args, url, ...others } = given;
  if (args !== undefined && !Array.isArray(args)) throw new UsageError("`args` is a list of words");
  const target = { command: command && [command, ...(args ?? [])], url: url && String(url) };
  return { target, options: { ...others, ...options } };
}
