// The matchers for `expect.extend`. Their names keep clear of the runners' own, and of jest-dom's.
import type { Json } from "../json.js";
import type { ArgumentsOf, MatcherName } from "../matchers/definitions.js";
import { evaluate } from "../matchers/evaluate.js";

const NAMES = {
  /** The request succeeded. */
  toBeSuccessfulToolResult: "toHaveNoError",
  /** It gave a tool's error or a protocol error: with this JSON-RPC code, or with this in its text. */
  toHaveToolError: "toHaveError",
  toHaveToolText: "toHaveText",
  toContainToolText: "toContainText",
  toMatchToolText: "toMatchText",
  /** The data has at least this. Lists match in order and in length. */
  toMatchToolObject: "toMatchObject",
  /** The data is exactly this. */
  toEqualToolData: "toEqual",
  /** The data fits a JSON Schema, or a schema of Zod or any other Standard Schema library. */
  toMatchToolSchema: "toMatchSchema",
  /** Blocks of these types in this order, or with none named, any that is not empty. */
  toHaveToolContent: "toHaveContent",
  /** It equals its baseline under `__snapshots__/`. The default name is the test's. */
  toMatchToolSnapshot: "toMatchSnapshot",
  toHaveResourceContent: "toHaveContent",
  toContainResourceText: "toContainText",
  toMatchResourceObject: "toMatchObject",
  toMatchResourceSchema: "toMatchSchema",
  toHaveMimeType: "toHaveMimeType",
  toHaveMessages: "toHaveMessages",
  toHaveMessageCount: "toHaveMessageCount",
  toContainUserMessage: "toContainUserMessage",
  toContainAssistantMessage: "toContainAssistantMessage",
  toHavePromptDescription: "toHaveDescription",
  /** The server sent such a request to its API, as "GET https://api.example.com/users/*". */
  toHaveRequested: "toHaveRequested",
  toHaveMadeNoRequest: "toHaveMadeNoRequest",
  /** An agent called the tool, with at least these arguments. */
  toHaveCalledTool: "toHaveCalled",
  /** An agent's answer has these words, whatever their case. */
  toMention: "toMention",
  /** Anything that a spec's `expect` takes, with its keys as they are there. */
  toMeet: "toMeet",
} as const satisfies Record<string, MatcherName>;

export type McpMatchers<Returned> = {
  [Name in keyof typeof NAMES]: (...args: ArgumentsOf<(typeof NAMES)[Name]>) => Returned;
};

/** Vitest draws a diff from `expected` and `actual`. Jest wants it in the message. */
export function runnerMatchers(putsDiffInMessage: boolean): Record<string, Json> {
  const entries = Object.entries(NAMES).map(([ownName, name]) => {
    function matcher(this: Json, received: unknown, ...args: unknown[]) {
      const negated = Boolean(this.isNot);
      const failure = evaluate(name, received, args, { negated, hasDiff: true });
      if (!failure) return { pass: !negated, message: () => "" };
      const [expected, actual] = failure.compared ?? [];
      const message = () => {
        if (!putsDiffInMessage) return failure.error.message;
        const hint = this.utils.matcherHint(ownName, "result", args.length ? "expected" : "", {
          isNot: negated,
        });
        const diff =
          failure.compared &&
          this.utils.printDiffOrStringify(expected, actual, "Expected", "Received", false);
        return [hint, failure.error.message, diff].filter(Boolean).join("\n\n");
      };
      return { pass: negated, message, expected, actual };
    }
    return [ownName, matcher];
  });
  return Object.fromEntries(entries);
}
