// The matchers with no test runner.
import { UsageError } from "../errors.js";
import { failUnlessCleared } from "../running-test.js";
import { type ArgumentsOf, MATCHERS, type MatcherName } from "./definitions.js";
import { evaluate } from "./evaluate.js";

type Matchers = { [Name in keyof typeof MATCHERS]: (...args: ArgumentsOf<Name>) => Expectation };

/** Each matcher throws `ExpectationFailed`, or lets the next follow. */
export interface Expectation extends Matchers {
  /** Negates the next matcher. */
  readonly not: Matchers;
}

/** Takes a result of `call`, or a tool's result that another client got. */
export function expectToolResult(result: unknown): Expectation {
  const unused = new UsageError("An expectation checked nothing, since no matcher was called on it.");
  const clear = failUnlessCleared(() => unused);

  function matchers(negated: boolean): Matchers {
    const entries = (Object.keys(MATCHERS) as MatcherName[]).map((name) => {
      const matcher = (...args: unknown[]) => {
        clear();
        const failure = evaluate(name, result, args, { negated, hasDiff: false });
        if (!failure) return expectation;
        Error.captureStackTrace(failure.error, matcher);
        throw failure.error;
      };
      return [name, matcher];
    });
    return Object.fromEntries(entries);
  }

  const expectation: Expectation = {
    ...matchers(false),
    get not() {
      return matchers(true);
    },
  };
  return expectation;
}

/** Takes a result of `read`. */
export const expectResource: (result: unknown) => Expectation = expectToolResult;

/** Takes a result of `prompt`. */
export const expectPrompt: (result: unknown) => Expectation = expectToolResult;
