import { currentEngine } from "../engine/engine.js";
import { withHandle } from "../engine/handles.js";
import { withSurroundings } from "../engine/surroundings.js";
import { requireNoOthers } from "../errors.js";
import { isObject, type Json } from "../json.js";
import { patternOf } from "../matchers/predicates.js";
import { disposer, mustBeAwaited } from "../running-test.js";
import type { HttpApp } from "./http-app.js";
import { IN_THIS_PROCESS, nameAddress } from "./targets.js";

export interface StartOptions {
  /** The default is a free one. */
  port?: number;
  /** Of the MCP endpoint. The default is /mcp. */
  path?: string;
}

/** A program finds its port in the variable PORT, and wherever `${port}` stands in its words. */
export interface ProgramOptions extends StartOptions {
  env?: Record<string, string | undefined>;
  inheritEnv?: boolean;
  cwd?: string;
  /** It is ready once its port is open, and this URL answers. */
  readyUrl?: string;
  /** It is ready once its port is open, and its output matches. */
  readyLog?: string | RegExp;
  /** For its start, in milliseconds. */
  timeout?: number;
}

export type Program =
  string | readonly string[] | ({ command: string; args?: readonly string[] } & ProgramOptions);

/** Give it to `connect`. */
export interface RunningServer {
  /** Of its MCP endpoint. */
  readonly url: string;
  readonly port: number;
  /** What a program has written, or what an app has thrown. */
  readonly output: string;
  /** Rejects if a program has crashed meanwhile, or if an app has thrown. */
  stop(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Serves an HTTP app in this process, or starts a program, on loopback. It waits until that is ready. */
export function startServer(program: Program, options?: ProgramOptions): Promise<RunningServer>;
export function startServer(app: HttpApp, options?: StartOptions): Promise<RunningServer>;
export function startServer(given: Program | HttpApp, options: ProgramOptions = {}): Promise<RunningServer> {
  return mustBeAwaited(
    "startServer()",
    isProgram(given) ? startProgram(given, options) : startApp(given, options),
  );
}

export function isProgram(given: unknown): given is Program {
  return typeof given === "string" || Array.isArray(given) || (isObject(given) && "command" in given);
}

async function startProgram(program: Program, given: ProgramOptions): Promise<RunningServer> {
  const engine = currentEngine();
  const { target, options } = nameAddress(program, given);
  const readyLog = options.readyLog && patternOf(options.readyLog);
  const params = withSurroundings({ target, options: { ...options, readyLog } });
  const { handle, url, port } = await engine.request("servers/start", params);
  const server = engine.handle(handle);
  const stop = async () => void (await engine.request("servers/stop", { server: server.id }));
  const running = {
    url,
    port,
    get output(): string {
      return engine.requestSync("servers/output", { server: server.id });
    },
    stop,
    [Symbol.asyncDispose]: disposer(stop),
  };
  return withHandle(running, server);
}

async function startApp(app: HttpApp, given: StartOptions): Promise<RunningServer> {
  const { port = 0, path = "/mcp", ...others } = given;
  requireNoOthers(others, "an HTTP app");
  const { listen }: typeof import("./http-app.js") = require("./http-app.js"); // few files need node:http
  const listening = await listen(app, port);
  const forget = currentEngine().onEnd(listening.close);
  let reported = 0;
  const stop = async () => {
    forget();
    await listening.close();
    const errors = listening.errors.slice(reported);
    reported = listening.errors.length;
    if (errors.length > 0) throw errors[0];
  };
  const running = {
    url: `http://127.0.0.1:${listening.port}/${path.replace(/^\/+/, "")}`,
    port: listening.port,
    get output(): string {
      return listening.errors.map((error: Json) => `${error?.stack ?? error}\n`).join("");
    },
    stop,
    [Symbol.asyncDispose]: disposer(stop),
    [IN_THIS_PROCESS]: true,
  };
  return running;
}
