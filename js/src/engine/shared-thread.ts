// Jest loads this package anew for each file, with globals of its own. The thread is kept on the real ones.
import { runInThisContext } from "node:vm";
import { Worker } from "node:worker_threads";
import type { ToThread } from "./messages.js";

const THREAD = Symbol.for(`mcprig.thread ${__dirname}`);
const STOP_TIMEOUT = 5000;

const real: typeof globalThis & { [THREAD]?: Worker } = runInThisContext("globalThis");

export const isSandboxed = real !== globalThis;

export function newSignal(): Int32Array {
  return new real.Int32Array(new real.SharedArrayBuffer(4));
}

export function sharedThread(): Worker {
  real[THREAD] ??= startThread();
  return real[THREAD];
}

function startThread(): Worker {
  // The test's own loaders and debugger flags would only slow it, or stop it at its first line.
  const thread = new Worker(require.resolve("./thread.js"), { execArgv: [], env: {} });
  thread.unref();
  // Jest complains of a worker that is slow to exit. There the engine ends a moment later, as its stdin closes.
  if (!real.process.send) real.process.once("exit", () => stopEngine(thread));
  return thread;
}

/** So that no server outlives the run. */
function stopEngine(thread: Worker): void {
  const stopped = newSignal();
  thread.postMessage({ stopped } satisfies ToThread);
  real.Atomics.wait(stopped, 0, 0, STOP_TIMEOUT);
}
