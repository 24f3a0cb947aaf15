import { type Result, resultFrom } from "../client/results.js";
import type { Engine, Handle } from "../engine/engine.js";
import { handleOf, withHandle } from "../engine/handles.js";
import type { Json, JsonObject } from "../json.js";
import { askJudge, type Judgement, type JudgeOptions } from "./judge.js";
import { type TokenUsage, usageFrom } from "./models.js";

export interface ChatMessage {
  role: "user" | "assistant";
  content: string;
}

/** A call that the model asked for. */
export interface ToolCallRecord {
  name: string;
  args: Json;
  /** As the model got it. */
  result: string;
  success: boolean;
  error?: string;
  /** A tool that may not run is `skipped`, and the model is told that it has run. */
  fate: "ran" | "skipped" | "stubbed" | "injected" | "invented" | "malformed" | "unanswered";
  server: string | null;
}

/** What an agent did about one prompt. The matchers take it. */
export interface EvalResult extends Result {
  readonly prompt: string;
  /** The answer, as `text` is. */
  readonly response: string;
  readonly toolCalls: ToolCallRecord[];
  readonly usage: TokenUsage;
  /** Give it to the next `run` as it is, and the model sees the tools' results too. */
  readonly history: readonly ChatMessage[];
  judge(asked: string | JudgeOptions): Promise<Judgement>;
}

/** An error that the model gets once, in place of the tool's result. */
export interface InjectedError {
  tool: string;
  error: string;
}

export function injectionFrom(injected: InjectedError | undefined): JsonObject | undefined {
  return injected && { [injected.tool]: { error: injected.error, times: 1 } };
}

export function evalResultFrom(engine: Engine, sent: JsonObject): EvalResult {
  const toolCalls = sent.calls.map((call: JsonObject) => ({
    name: call.name,
    args: call.arguments,
    result: call.result,
    success: !call.is_error,
    ...(call.is_error && { error: call.result }),
    fate: call.fate,
    server: call.server,
  }));
  const history: ChatMessage[] = sent.rounds.flatMap(([prompt, answer]: string[]) => [
    { role: "user", content: prompt },
    { role: "assistant", content: answer },
  ]);
  const result: EvalResult = resultFrom(engine, sent, {
    prompt: sent.rounds.at(-1)[0],
    response: sent.text,
    toolCalls,
    usage: usageFrom(sent.usage),
    history,
    judge: (asked: string | JudgeOptions) => askJudge(engine, result, asked, (judgement) => judgement),
  });
  Object.freeze(withHandle(history, handleOf(result) as Handle)); // the engine would not see a change
  return result;
}
