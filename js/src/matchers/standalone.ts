// The matchers with no test runner.
import { mustBeRead } from "../running-test.js";
import { type ArgumentsOf, MATCHERS, type MatcherName } from "./definitions.js";
import { evaluate } from "./evaluate.js";

type Matchers = { [Name in keyof typeof MATCHERS]: (...args: ArgumentsOf<Name>) => Expectation };

/** Each matcher throws `ExpectationFailed`, or lets the next follow. */
export interface Expectation extends Matchers {
  /** Negates the next matcher. */
  readonly not: Matchers;
}

function matchersFor(result: unknown, negated: boolean, next: () => Expectation): Matchers {
  const entries = (Object.keys(MATCHERS) as MatcherName[]).map((name) => {
    const matcher = (...args: unknown[]) => {
      const failure = evaluate(name, result, args, { negated, hasDiff: false });
      if (!failure) return next();
      Error.captureStackTrace(failure.error, matcher);
      throw failure.error;
    };
    return [name, matcher];
  });
  return Object.fromEntries(entries);
}

/** Takes a result of `call`, or a tool's result that another client got. */
export function expectToolResult(result: unknown): Expectation {
  const expectation: Expectation = {
    ...matchersFor(result, false, () => expectation),
    get not() {
      return matchersFor(result, true, () => expectation);
    },
  };
  return mustBeRead(expectation, "An expectation checked nothing, since no matcher was called on it.");
}

/** Takes a result of `read`. */
export const expectResource: (result: unknown) => Expectation = expectToolResult;

/** Takes a result of `prompt`. */
export const expectPrompt: (result: unknown) => Expectation = expectToolResult;
