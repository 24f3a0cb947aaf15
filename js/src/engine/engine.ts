// One test file's connection to the engine: JSON-RPC requests that are awaited, or that block.
import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { at, EngineError, type ErrorObject, errorFrom } from "../errors.js";
import { type Json, type JsonObject, toJson } from "../json.js";
import { perFile } from "../per-file.js";
import type { Attachment, FromFile, ToFile } from "./messages.js";
import { isSandboxed, newSignal, sharedThread } from "./shared-thread.js";

const PATIENCE = 60_000; // with an engine that says nothing during a blocking call

interface Response {
  result?: Json;
  error?: ErrorObject;
}

export interface StartedRequest {
  /** Its stack is that of the test which made the request. */
  site: Error;
  answer: Promise<Json>;
  /** Rejects if the request has failed by itself meanwhile. */
  cancel(): Promise<void>;
}

export type Callback = (...args: Json[]) => unknown;

export class Engine {
  readonly #scope = `${Math.random().toString(36).slice(2)}:`;
  readonly #port: MessagePort;
  readonly #signal = newSignal();
  readonly #awaited = new Map<string, (response: Response) => void>();
  /** The requests that keep the process alive. */
  readonly #holding = new Set<string>();
  readonly #callbacks = new Map<string, Callback>();
  readonly #thrown = new Map<string, unknown>();
  readonly #onEnd = new Set<() => void>();
  readonly #unreachable = new FinalizationRegistry((id: number) => this.#release(id));
  readonly #released: number[] = [];
  #count = 0;
  #isReady = false;
  #howItEnded: string | undefined;

  /** Blocks until the engine is set up and has started. */
  constructor() {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1.on("message", (message) => this.#receive(message));
    port1.unref();
    const file = {
      port: port2,
      signal: this.#signal,
      env: { ...process.env },
      scope: this.#scope,
      isSandboxed,
    };
    sharedThread().postMessage(file satisfies Attachment, [port2]);
    this.#blockUntil(() => this.#isReady || this.hasEnded, PATIENCE);
    if (this.#howItEnded) throw new EngineError(this.#howItEnded);
  }

  get hasEnded(): boolean {
    return this.#howItEnded !== undefined;
  }

  async request(method: string, params: JsonObject = {}): Promise<Json> {
    return await this.start(method, params).answer;
  }

  /** If it is aborted, its answer rejects with the signal's reason. */
  start(method: string, params: JsonObject, signal?: AbortSignal): StartedRequest {
    const site = new Error();
    const id = this.#newId();
    const cancel = () => this.notify("files/cancel", { request: id });
    const responded = new Promise<Response>((resolve) => {
      signal?.throwIfAborted();
      this.#send(id, method, params, resolve);
      signal?.addEventListener("abort", cancel);
      this.#holding.add(id);
      this.#port.ref();
    });
    const answer = responded.then(({ result, error }) => {
      signal?.removeEventListener("abort", cancel);
      if (!error) return result;
      const { kind, key = "" } = error.data ?? {};
      if (kind === "Cancelled" && signal?.aborted) throw signal.reason;
      throw kind === "CallbackFailed" ? this.#thrown.get(key) : at(site, errorFrom(error));
    });
    return {
      site,
      answer,
      cancel: async () => {
        cancel();
        if ((await responded).error?.data?.kind !== "Cancelled") await answer;
      },
    };
  }

  /** Nothing else runs on this thread meanwhile, so it must not need a server or a handler of this process. */
  requestSync(method: string, params: JsonObject = {}, patience = PATIENCE): Json {
    let response: Response = {};
    const id = this.#newId();
    this.#send(id, method, params, (given) => {
      response = given;
    });
    this.#blockUntil(() => !this.#awaited.has(id), patience);
    if (response.error) throw errorFrom(response.error);
    return response.result;
  }

  notify(method: string, params: JsonObject): void {
    this.#write({ method, params: this.#wrapped(params) });
  }

  /** The name under which the engine can call this function. */
  callback(callback: Callback): string {
    const id = this.#newId();
    this.#callbacks.set(id, callback);
    return id;
  }

  /** The engine forgets the object once the handle has been collected. */
  handle(id: number): Handle {
    const handle = { engine: this, id };
    this.#unreachable.register(handle, id);
    return handle;
  }

  /** For the end of the engine, or of this file. Gives a function that takes `listener` off again. */
  onEnd(listener: () => void): () => void {
    this.#onEnd.add(listener);
    return () => this.#onEnd.delete(listener);
  }

  /** The requests in flight no longer keep the process alive. */
  stopWaiting(): void {
    this.#holding.clear();
    this.#port.unref();
  }

  /** A collection frees thousands at once, and one message takes them all. */
  async #release(id: number): Promise<void> {
    if (this.#released.push(id) > 1) return;
    await undefined;
    this.notify("files/release", { handles: this.#released.splice(0) });
  }

  #newId(): string {
    return `${this.#scope}${++this.#count}`;
  }

  #send(id: string, method: string, params: JsonObject, onResponse: (response: Response) => void): void {
    if (this.#howItEnded) throw new EngineError(this.#howItEnded);
    this.#write({ id, method, params: this.#wrapped(params) });
    this.#awaited.set(id, onResponse);
  }

  #wrapped({ surroundings, ...own }: JsonObject): JsonObject {
    return { scope: this.#scope, surroundings, arguments: own };
  }

  #write(message: JsonObject): void {
    this.#port.postMessage(toJson({ jsonrpc: "2.0", ...message }) satisfies FromFile);
  }

  #blockUntil(isDone: () => boolean, patience: number): void {
    while (!isDone()) {
      const seen = Atomics.load(this.#signal, 0);
      const received = receiveMessageOnPort(this.#port);
      if (received) {
        this.#receive(received.message);
      } else if (Atomics.wait(this.#signal, 0, seen, patience) === "timed-out") {
        this.#port.postMessage({ kill: true } satisfies FromFile);
        this.#end(`mcprig's engine did not answer in ${patience / 1000} s, and was ended`);
      }
    }
  }

  #receive(received: ToFile): void {
    if (typeof received !== "string") {
      if ("ready" in received) this.#isReady = true;
      if ("ended" in received) this.#end(received.ended);
      return;
    }
    const message = JSON.parse(received);
    if (message.id === null) this.#end(`mcprig's engine could not read a request: ${message.error.message}`);
    else if (message.method) this.#callBack(message.id, message.params.callback, message.params.arguments);
    else this.#settle(message.id, message);
  }

  #settle(id: string, response: Response): void {
    this.#awaited.get(id)?.(response);
    this.#awaited.delete(id);
    if (this.#holding.delete(id) && this.#holding.size === 0) this.#port.unref();
  }

  async #callBack(id: number | undefined, name: string, args: Json[]): Promise<void> {
    const callback = this.#callbacks.get(name);
    if (!callback) return; // it is another file's
    await undefined; // a test's own code must not run in the middle of a blocking call
    try {
      const result = (await callback(...args)) ?? null;
      if (id !== undefined) this.#write({ id, result });
    } catch (error) {
      if (id === undefined) throw error;
      const key = this.#newId();
      this.#thrown.set(key, error);
      this.#write({ id, error: { code: -32000, message: "the callback has thrown", data: key } });
    }
  }

  #end(how: string): void {
    this.#howItEnded ??= how;
    for (const id of this.#awaited.keys()) this.#settle(id, { error: { message: how } });
    for (const listener of this.#onEnd) listener();
    this.#onEnd.clear();
  }
}

/** An object that the engine keeps. */
export interface Handle {
  readonly engine: Engine;
  readonly id: number;
}

const file = perFile<{ engine?: Engine }>("engine", () => ({}));

/** This file's engine. One that has died is replaced, though what was connected through it is lost. */
export function currentEngine(): Engine {
  if (!file.engine || file.engine.hasEnded) file.engine = new Engine();
  return file.engine;
}

/** The engine, if it has anything of this file's. */
export function runningEngine(): Engine | undefined {
  return file.engine?.hasEnded ? undefined : file.engine;
}
