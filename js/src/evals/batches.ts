// Many prompts for an evaluator, with a summary in place of an exception.
import type { Engine } from "../engine/engine.js";
import { requireNoOthers, type Verdict } from "../errors.js";
import type { JsonObject } from "../json.js";
import { plain } from "../matchers/predicates.js";
import { mustBeRead } from "../running-test.js";
import { type Judgement, judgementFrom } from "./judge.js";
import { type TokenUsage, usageFrom } from "./models.js";
import { type EvalResult, evalResultFrom, type InjectedError, injectionFrom } from "./results.js";

export interface BatchCase {
  name?: string;
  prompt: string;
  /** A tool that must be called, with at least these arguments, and any keys of an `ask:` test's `expect`. */
  expect?: JsonObject & { tool?: string; args?: JsonObject };
  /** A rubric for the judge. */
  judgeCriteria?: string;
  injectError?: InjectedError;
  skip?: boolean | string;
}

export interface BatchOptions {
  /** How many run at once. The default is one. */
  concurrency?: number;
  /** All at once. */
  parallel?: boolean;
}

export interface BatchCaseResult {
  name: string;
  prompt: string;
  passed: boolean;
  verdict: Verdict;
  reason?: string;
  result?: EvalResult;
  judgeResult?: Judgement;
}

export interface BatchResult {
  /** A case passed, and none failed or was left undecided. */
  pass: boolean;
  summary: {
    total: number;
    passed: number;
    failed: number;
    undecided: number;
    skipped: number;
    /** Of those that were not skipped, from 0 to 1. */
    successRate: number;
    /** In milliseconds. */
    totalDuration: number;
    totalUsage: TokenUsage;
  };
  results: BatchCaseResult[];
  /** The undecided too. */
  failures: BatchCaseResult[];
  /** The summary, with each failure's reason. */
  text: string;
}

function caseFrom(given: BatchCase, index: number) {
  const {
    name = `case ${index + 1}`,
    prompt,
    expect = {},
    judgeCriteria,
    injectError,
    skip,
    ...others
  } = given;
  requireNoOthers(others, `the case ${JSON.stringify(name)}`);
  const { tool, args, ...keys } = plain(expect, "a batch's `expect`");
  if (tool || args) keys.calls = [{ tool, with: args }, ...(keys.calls ?? [])];
  return {
    name,
    prompt,
    expect: { rubric: judgeCriteria, ...keys },
    inject: injectionFrom(injectError),
    skip,
  };
}

export async function runCases(
  engine: Engine,
  evaluator: number,
  given: readonly BatchCase[],
  { parallel, concurrency = parallel ? given.length : 1, ...others }: BatchOptions,
): Promise<BatchResult> {
  requireNoOthers(others, "a batch");
  const cases = given.map(caseFrom);
  const sent = await engine.request("evals/batch", { evaluator, cases, concurrency });
  const results = cases.map(({ name, prompt }, index): BatchCaseResult => {
    const { verdict, reason, result, judgement } = sent.cases[index];
    return {
      name,
      prompt,
      passed: verdict === "passed",
      verdict,
      ...(reason && { reason }),
      ...(result && { result: evalResultFrom(engine, result) }),
      ...(judgement && { judgeResult: judgementFrom(judgement) }),
    };
  });
  const { passed, total, skipped } = sent.counts;
  const successRate = passed && passed / (total - skipped);
  const batch = {
    pass: sent.pass,
    summary: { ...sent.counts, successRate, totalDuration: sent.duration, totalUsage: usageFrom(sent.usage) },
    results,
    failures: results.filter(({ verdict }) => verdict !== "passed" && verdict !== "skipped"),
    text: sent.text,
  };
  return mustBeRead(batch, `Nothing looked at a batch that did not pass: ${sent.text}`);
}

export function printBatchSummary(batch: BatchResult): void {
  console.log(batch.text);
}
