// What passes between a test file and the thread that has the engine. A string is a line of JSON-RPC.
import type { MessagePort } from "node:worker_threads";

export interface Attachment {
  port: MessagePort;
  /** The thread adds to its first item after each message, which ends a blocking wait. */
  signal: Int32Array;
  env: NodeJS.ProcessEnv;
  scope: string;
  /** It has globals of its own, as under Jest. Such a file is over when the next one attaches. */
  isSandboxed: boolean;
}

/** With `stopped`, the thread ends the engine, and then sets the first item. */
export type ToThread = Attachment | { stopped: Int32Array };

export type FromFile = string | { kill: true };

export type ToFile = string | { ready: true } | { ended: string } | { isWorking: true };
