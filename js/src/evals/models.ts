import { currentEngine } from "../engine/engine.js";
import { handleOf, withHandle } from "../engine/handles.js";
import { withSurroundings } from "../engine/surroundings.js";
import { requireNoOthers } from "../errors.js";
import type { Json, JsonObject } from "../json.js";
import { requireRunner } from "../runner.js";
import { disposer } from "../running-test.js";

/** A model on loopback that follows a script. It speaks OpenAI's and Anthropic's APIs. */
export interface ScriptedModel {
  /** The base URL, which ends in /v1. */
  readonly url: string;
  /** The bodies of the latest 1,000. */
  readonly requests: JsonObject[];
  stop(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Such as "openai:gpt-4o-mini", an entry as under a spec's `models`, or a scripted one. */
export type Model = string | JsonObject | ScriptedModel;

export interface ModelOptions {
  /** The default is the first provider whose key is set. */
  model?: Model;
  provider?: string;
  apiKey?: string;
  baseUrl?: string;
  maxTokens?: number;
  temperature?: number;
  /** For one reply, in milliseconds. */
  timeout?: number;
  retry?: { maxAttempts: number };
  rateLimit?: { requestsPerMinute: number };
  /** In US dollars for a million tokens. */
  pricing?: { input: number; output: number };
}

export interface TokenUsage {
  promptTokens: number;
  completionTokens: number;
  totalTokens: number;
  /** In US dollars, if the model's price is known. */
  cost?: number;
}

export function usageFrom(sent: JsonObject | null): TokenUsage {
  const { input_tokens: promptTokens = 0, output_tokens: completionTokens = 0, cost } = sent ?? {};
  return {
    promptTokens,
    completionTokens,
    totalTokens: promptTokens + completionTokens,
    cost: cost ?? undefined,
  };
}

export function modelParam(model: Model | undefined): Json {
  return handleOf(model)?.id ?? model;
}

/** The model, and its settings under the names that a spec has. */
export function modelParams(options: ModelOptions, where: string): { model: Json; settings: JsonObject } {
  const { model, provider, apiKey, baseUrl, maxTokens, temperature, timeout, ...rest } = options;
  const { retry, rateLimit, pricing, ...others } = rest;
  requireNoOthers(others, where);
  const settings = {
    api_key: apiKey,
    base_url: baseUrl,
    max_tokens: maxTokens,
    temperature,
    timeout: timeout && timeout / 1000,
    retries: retry && retry.maxAttempts - 1,
    requests_per_minute: rateLimit?.requestsPerMinute,
    price: pricing,
  };
  return { model: provider ? { provider, model } : modelParam(model), settings };
}

/** `replies` are those of a script file. `latency` is in milliseconds. */
export async function createScriptedModel(
  replies: readonly JsonObject[],
  { latency = 0 }: { latency?: number } = {},
): Promise<ScriptedModel> {
  const engine = currentEngine();
  const { handle, url } = await engine.request("evals/script", { replies, latency });
  const model = engine.handle(handle);
  const stop = async () => void (await engine.request("evals/stop_script", { model: model.id }));
  const scripted = {
    url,
    get requests(): JsonObject[] {
      return engine.requestSync("evals/scripted_requests", { model: model.id });
    },
    stop,
    [Symbol.asyncDispose]: disposer(stop),
  };
  return withHandle(scripted, model);
}

/** Whether this model, or with none named any model, has all that it needs, such as its key. */
export function hasModel(model?: Model): boolean {
  return currentEngine().requestSync("evals/has_model", withSurroundings({ model: modelParam(model) }));
}

export const hasOpenAIKey = (): boolean => hasModel("openai");
export const hasAnthropicKey = (): boolean => hasModel("anthropic");
export const hasAnyProviderKey = (): boolean => hasModel();

/** `describe`, for tests that need a model. They are skipped unless it is set up. */
export function describeEval(name: string, body: () => void): void;
export function describeEval(name: string, options: { model?: Model }, body: () => void): void;
export function describeEval(name: string, ...rest: [() => void] | [{ model?: Model }, () => void]): void {
  const [{ model }, body] = rest.length === 1 ? [{ model: undefined }, rest[0]] : rest;
  const { describe } = requireRunner("describeEval");
  if (hasModel(model)) describe(name, body);
  else describe.skip(`${name} (no model is set up)`, body);
}
