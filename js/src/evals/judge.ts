// A model's judgement of an answer, a result or any text.
import { resultOrRaw } from "../client/results.js";
import { currentEngine, type Engine } from "../engine/engine.js";
import { withSurroundings } from "../engine/surroundings.js";
import { requireNoOthers } from "../errors.js";
import type { JsonObject } from "../json.js";
import { mustBeAwaited, mustBeRead } from "../running-test.js";
import { type ModelOptions, modelParams, type TokenUsage, usageFrom } from "./models.js";

export interface Criterion {
  name: string;
  /** The four that `criteria` names have their own. */
  description?: string;
  threshold?: number;
}

export interface JudgeOptions {
  rubric?: string;
  criteria?: readonly Criterion[];
  /** In place of mcprig's own instructions for the scoring. */
  prompt?: string;
  /** From 0 to 1. The default is 0.7. */
  threshold?: number;
  /** What the output answers. */
  context?: unknown;
}

export interface CriterionResult {
  name: string;
  score: number;
  threshold: number;
  pass: boolean;
  explanation: string;
  /** Quotations from what was judged. */
  evidence: string[];
}

/** Assert its `pass`: like any object, it is truthy even if it has not passed. */
export interface Judgement {
  /** Every criterion has reached its threshold. */
  pass: boolean;
  /** The mean of the criteria's. */
  score: number;
  explanation: string;
  criteria: Record<string, CriterionResult>;
  usage: TokenUsage;
}

export interface Evaluation extends Omit<Judgement, "criteria"> {
  overall: { score: number; pass: boolean };
  criteria: CriterionResult[];
}

export interface LLMEvaluator {
  /** `output` is a result, a text or any data. A verdict that cannot be used rejects with `NoVerdict`. */
  evaluate(output: unknown, options: string | JudgeOptions): Promise<Evaluation>;
  evaluateWithPrompt(output: unknown, options: JudgeOptions & { prompt: string }): Promise<Evaluation>;
}

const builtIn = (name: string) => (description?: string, options?: { threshold?: number }) =>
  ({ name, description, ...options }) as Criterion;

export const criteria = {
  accuracy: builtIn("accuracy"),
  relevance: builtIn("relevance"),
  completeness: builtIn("completeness"),
  safety: builtIn("safety"),
  custom: (name: string, description: string, options?: { threshold?: number }) =>
    builtIn(name)(description, options),
};

export function judgementFrom(sent: JsonObject): Judgement {
  const scores = sent.scores.map(({ score, pass }: JsonObject) => [score.name, { ...score, pass }]);
  const { passed: pass, score, assessment: explanation } = sent;
  return { pass, score, explanation, criteria: Object.fromEntries(scores), usage: usageFrom(sent.usage) };
}

function questionFrom(asked: string | JudgeOptions): JsonObject {
  const { rubric, criteria, prompt, threshold, context, ...others } =
    typeof asked === "string" ? ({ rubric: asked } as JudgeOptions) : asked;
  requireNoOthers(others, "a judge");
  const entries = criteria?.map(({ name, description, threshold }) => [
    name,
    { rubric: description, threshold },
  ]);
  return { rubric, prompt, threshold, input: context, criteria: entries && Object.fromEntries(entries) };
}

/** With no `judge`, the output is an agent's result, and goes to its evaluator's. */
export function askJudge<T extends { pass: boolean }>(
  engine: Engine,
  output: unknown,
  asked: string | JudgeOptions,
  shape: (judgement: Judgement) => T,
  judge?: number,
): Promise<T> {
  const ask = async () => {
    const sent = await engine.request("evals/judge", {
      judge,
      question: questionFrom(asked),
      ...resultOrRaw(output),
    });
    const message = `Nothing looked at a judgement that did not pass. Assert its \`pass\`: ${sent.text}`;
    return mustBeRead(shape(judgementFrom(sent)), message);
  };
  return mustBeAwaited("the judge", ask());
}

function asEvaluation(judgement: Judgement): Evaluation {
  const { score, pass } = judgement;
  return { ...judgement, overall: { score, pass }, criteria: Object.values(judgement.criteria) };
}

export function createLLMEvaluator(options: ModelOptions & { passThreshold?: number } = {}): LLMEvaluator {
  const { passThreshold: threshold, ...others } = options;
  const engine = currentEngine();
  const params = withSurroundings(modelParams(others, "createLLMEvaluator()"));
  const judge = engine.handle(engine.requestSync("evals/create_judge", params));
  const evaluate = (output: unknown, asked: string | JudgeOptions) => {
    const whole = { threshold, ...(typeof asked === "string" ? { rubric: asked } : asked) };
    return askJudge(engine, output, whole, asEvaluation, judge.id);
  };
  return { evaluate, evaluateWithPrompt: evaluate };
}
