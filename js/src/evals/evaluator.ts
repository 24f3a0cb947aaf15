// The built-in agent: a model with the tools of one or more servers.
import { type Client, connect } from "../client/client.js";
import type { HttpApp } from "../client/http-app.js";
import { isInProcess, type Target } from "../client/targets.js";
import { currentEngine, type Handle } from "../engine/engine.js";
import { handleOf } from "../engine/handles.js";
import { withSurroundings } from "../engine/surroundings.js";
import { createTestEnvironment } from "../environments.js";
import { requireNoOthers, UsageError } from "../errors.js";
import { isObject, type JsonObject } from "../json.js";
import { disposer, mustBeAwaited } from "../running-test.js";
import { type BatchCase, type BatchOptions, type BatchResult, runCases } from "./batches.js";
import {
  type Model,
  type ModelOptions,
  modelParam,
  modelParams,
  type TokenUsage,
  usageFrom,
} from "./models.js";
import {
  type ChatMessage,
  type EvalResult,
  evalResultFrom,
  type InjectedError,
  injectionFrom,
} from "./results.js";

export interface EvalOptions extends ModelOptions {
  /** The default is the agent's own model. */
  judge?: Model;
  systemPrompt?: string;
  /** Replies of the model for one prompt. The default is 12. */
  maxTurns?: number;
  /** Which tools really run. The default is those marked `readOnlyHint`. */
  tools?: "read-only" | "run" | "none";
  allow?: readonly string[];
  deny?: readonly string[];
  /** What the model gets from these tools, which then do not run. */
  stubs?: JsonObject;
  mockErrors?: Record<string, { error: string; probability?: number; errorCount?: number }>;
  seed?: number;
  /** Print each conversation. */
  verbose?: boolean;
}

export interface EvalRunOptions {
  history?: readonly ChatMessage[];
  injectError?: InjectedError;
}

export class Evaluator {
  readonly #handle: Handle;
  readonly #isVerbose: boolean;

  constructor(servers: Client | Record<string, Client>, options: EvalOptions = {}) {
    const { judge, systemPrompt, maxTurns, tools, allow, deny, stubs, mockErrors, seed, verbose, ...others } =
      options;
    const named = Object.entries(handleOf(servers) ? { default: servers } : (servers ?? {}));
    if (named.length === 0 || !named.every(([, client]) => handleOf(client))) {
      throw new UsageError("an evaluator takes what connect() gave, or several such clients by name");
    }
    const clients = Object.fromEntries(named.map(([name, client]) => [name, handleOf(client)?.id]));
    const errors = Object.entries(mockErrors ?? {}).map(([tool, { errorCount, ...rest }]) => [
      tool,
      { ...rest, times: errorCount },
    ]);
    const { model, settings } = modelParams(others, "an evaluator");
    const own = { system: systemPrompt, max_turns: maxTurns, tools, allow, deny, stubs, seed };
    const all = { ...settings, ...own, inject: Object.fromEntries(errors) };
    const engine = currentEngine();
    const params = withSurroundings({ clients, model, judge: modelParam(judge), options: all });
    this.#handle = engine.handle(engine.requestSync("evals/create", params));
    this.#isVerbose = Boolean(verbose);
  }

  run(prompt: string, options: EvalRunOptions = {}): Promise<EvalResult> {
    return mustBeAwaited("run()", this.#run(prompt, options));
  }

  async #run(prompt: string, { history, injectError, ...others }: EvalRunOptions): Promise<EvalResult> {
    requireNoOthers(others, "run()");
    const { engine, id: evaluator } = this.#handle;
    const params = {
      evaluator,
      prompt,
      history: handleOf(history)?.id ?? history,
      inject: injectionFrom(injectError),
    };
    const sent = await engine.request("evals/run", params);
    if (this.#isVerbose) console.log(sent.conversation);
    return evalResultFrom(engine, sent);
  }

  createSession(): EvalSession {
    return new EvalSession(this);
  }

  runBatch(cases: readonly BatchCase[], options: BatchOptions = {}): Promise<BatchResult> {
    return mustBeAwaited("runBatch()", runCases(this.#handle.engine, this.#handle.id, cases, options));
  }
}

/** A conversation: each prompt goes on from the one before. */
export class EvalSession {
  readonly #evaluator: Evaluator;
  #results: EvalResult[] = [];

  constructor(evaluator: Evaluator) {
    this.#evaluator = evaluator;
  }

  async run(prompt: string, options: Omit<EvalRunOptions, "history"> = {}): Promise<EvalResult> {
    const result = await this.#evaluator.run(prompt, { ...options, history: this.getHistory() });
    this.#results.push(result);
    return result;
  }

  getResults(): EvalResult[] {
    return [...this.#results];
  }

  getHistory(): readonly ChatMessage[] {
    return this.#results.at(-1)?.history ?? [];
  }

  getUsage(): TokenUsage {
    return usageFrom(
      currentEngine().requestSync("evals/usage", {
        results: this.#results.map((each) => handleOf(each)?.id),
      }),
    );
  }

  reset(): void {
    this.#results = [];
  }
}

export function createMCPEval(servers: Client | Record<string, Client>, options?: EvalOptions): Evaluator {
  return new Evaluator(servers, options);
}

export function runBatch(evaluator: Evaluator, cases: readonly BatchCase[], options?: BatchOptions) {
  return evaluator.runBatch(cases, options);
}

export interface MCPEval extends Evaluator {
  readonly client: Client;
  cleanup(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

function isHttpApp(given: unknown): given is HttpApp {
  if (typeof given === "function") return given.length > 1;
  return (
    isObject(given) &&
    !isInProcess(given) &&
    !Array.isArray(given) &&
    !given.command &&
    !given.url &&
    !given.href
  );
}

/** Serves an HTTP app, or connects to any other target, and gives an evaluator for it. */
export async function setupMCPEval(
  server: HttpApp | Target,
  { port, version, ...options }: EvalOptions & { port?: number; version?: string } = {},
): Promise<MCPEval> {
  const { client, cleanup } = isHttpApp(server)
    ? await createTestEnvironment({ app: server, port, version })
    : await connect(server).then((client) => ({ client, cleanup: client.disconnect }));
  try {
    return Object.assign(new Evaluator(client, options), {
      client,
      cleanup,
      [Symbol.asyncDispose]: disposer(cleanup),
    });
  } catch (error) {
    await cleanup();
    throw error;
  }
}
