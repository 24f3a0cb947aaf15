// Tests as data, for a program that wants a result and not an exception.
import type { Client } from "./client/client.js";
import type { ToolResult } from "./client/results.js";
import { McprigError, requireNoOthers, UsageError, type Verdict } from "./errors.js";
import { isObject } from "./json.js";
import type { ExpectedError } from "./matchers/definitions.js";
import { isPredicate, type Predicate } from "./matchers/predicates.js";
import { expectToolResult } from "./matchers/standalone.js";
import { mustBeAwaited, mustBeRead } from "./running-test.js";

/** One call. With neither `expected` nor `expectError`, it must only succeed. */
export interface TestCase {
  name: string;
  /** In place of the suite's. */
  tool?: string;
  input?: object;
  /** A string is the text, and anything else is part of the data. */
  expected?: unknown;
  expectError?: boolean | ExpectedError | { code?: number | string; message?: string | Predicate };
  skip?: boolean | string;
  only?: boolean;
  /** In milliseconds. */
  timeout?: number;
}

export interface TestSuite {
  name: string;
  tool?: string;
  cases: readonly TestCase[];
  beforeEach?(testCase: TestCase): unknown;
  /** It runs whatever became of the case. */
  afterEach?(testCase: TestCase): unknown;
}

export interface TestCaseResult {
  name: string;
  status: "passed" | "failed" | "skipped";
  /** The engine's, which tells a failure from a case that could not be carried out. */
  verdict: Verdict;
  /** In milliseconds. */
  duration: number;
  error?: Error;
  actual?: ToolResult;
  expected?: unknown;
}

export interface TestSuiteResult {
  name: string;
  /** A case passed, and none failed. */
  pass: boolean;
  total: number;
  passed: number;
  failed: number;
  skipped: number;
  cases: TestCaseResult[];
  failures: TestCaseResult[];
  /** In milliseconds. */
  duration: number;
}

/** Refuses a suite that would check less than it seems to. */
export function defineTestSuite(suite: TestSuite): TestSuite {
  const { name, tool: ofTheSuite, cases, beforeEach, afterEach, ...unknown } = suite;
  requireNoOthers(unknown, `the suite ${JSON.stringify(name)}`);
  if (!cases?.length) throw new UsageError(`the suite ${JSON.stringify(name)} has no cases`);
  for (const each of cases) {
    const { name, tool, input, expected, expectError, skip, only, timeout, ...others } = each;
    const where = `the case ${JSON.stringify(name)}`;
    requireNoOthers(others, where);
    if (
      ("expected" in each && expected === undefined) ||
      ("expectError" in each && expectError === undefined)
    ) {
      throw new UsageError(`${where} expects undefined, so it would check nothing`);
    }
    if (!(tool ?? ofTheSuite)) throw new UsageError(`${where} has no tool, and nor has its suite`);
  }
  return suite;
}

function check({ expected, expectError }: TestCase, result: ToolResult): void {
  const expectation = expectToolResult(result);
  if (expectError === undefined || expectError === false) {
    expectation.toHaveNoError();
  } else if (expectError === true) {
    expectation.toHaveError();
  } else if (isObject(expectError) && !isPredicate(expectError) && "message" in expectError) {
    const { message, ...others } = expectError;
    if (Object.keys(others).length > 0) expectation.toHaveError(others as ExpectedError);
    expectation.toHaveError(message as ExpectedError);
  } else {
    expectation.toHaveError(expectError as ExpectedError);
  }
  if (typeof expected === "string") expectation.toHaveText(expected);
  else if (expected !== undefined) expectation.toMatchObject(expected);
}

async function runCase(client: Client, suite: TestSuite, each: TestCase): Promise<TestCaseResult> {
  const outcome: TestCaseResult = {
    name: each.name,
    status: "passed",
    verdict: "passed",
    duration: 0,
    expected: each.expected,
  };
  const fail = (error: unknown) => {
    if (outcome.error) return;
    outcome.status = "failed";
    outcome.verdict = error instanceof McprigError ? error.verdict : "error";
    outcome.error = isObject(error) ? (error as Error) : new McprigError(String(error));
  };
  const began = performance.now();
  try {
    await suite.beforeEach?.(each);
    outcome.actual = await client.call(each.tool ?? String(suite.tool), each.input, {
      timeout: each.timeout,
    });
    check(each, outcome.actual);
  } catch (error) {
    fail(error);
  }
  try {
    await suite.afterEach?.(each);
  } catch (error) {
    fail(error);
  }
  return { ...outcome, duration: performance.now() - began };
}

export function runTestSuite(client: Client, suite: TestSuite): Promise<TestSuiteResult> {
  return mustBeAwaited("runTestSuite()", runCases(client, suite));
}

async function runCases(client: Client, suite: TestSuite): Promise<TestSuiteResult> {
  const hasOnly = defineTestSuite(suite).cases.some((each) => each.only);
  const cases: TestCaseResult[] = [];
  for (const each of suite.cases) {
    const isSkipped = each.skip || (hasOnly && !each.only);
    cases.push(
      isSkipped
        ? { name: each.name, status: "skipped", verdict: "skipped", duration: 0 }
        : await runCase(client, suite, each),
    );
  }
  const having = (status: string) => cases.filter((each) => each.status === status);
  const [passed, failures] = [having("passed").length, having("failed")];
  const result = {
    name: suite.name,
    pass: passed > 0 && failures.length === 0,
    total: cases.length,
    passed,
    failed: failures.length,
    skipped: having("skipped").length,
    cases,
    failures,
    duration: cases.reduce((sum, each) => sum + each.duration, 0),
  };
  const reasons = failures.map((each) => `\n${each.name}: ${each.error?.message}`).join("");
  return mustBeRead(result, `Nothing looked at a suite that did not pass.${reasons}`);
}
