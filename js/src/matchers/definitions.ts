// Each matcher, as a call of the engine's.
import type { Result, UpstreamRequest } from "../client/results.js";
import { requireNoOthers, UsageError } from "../errors.js";
import { isObject, type Json, type JsonObject, kindOf } from "../json.js";
import {
  describePredicate,
  hasPredicate,
  holds,
  isPredicate,
  isStandardSchema,
  type Predicate,
  patternOf,
  plain,
  resolved,
  type StandardSchema,
  schemaViolation,
} from "./predicates.js";

export interface MatcherCall {
  matcher: string;
  /** Its arguments, by position and by name. It holds if it does with any. */
  alternatives: [unknown[], JsonObject][];
  /** It compares with a baseline. */
  snapshot?: { name?: string };
}

/** A number is a JSON-RPC code. A string is looked for in the error's text. */
export type ExpectedError =
  | number
  | string
  | Predicate
  | Error
  | { code?: number | string; contains?: string | string[]; kind?: "tool" | "protocol" };

export interface RequestDetails {
  headers?: JsonObject;
  query?: JsonObject;
  json?: unknown;
  text?: unknown;
  count?: number;
}

export interface SnapshotOptions {
  /** JSONPaths into the data. */
  mask?: string[];
  /** Regular expressions, on every string. */
  maskText?: (string | RegExp)[];
}

// The engine puts its own value in this one's place, since JavaScript has rounded a 64-bit id.
const AS_IT_IS = "\0as it is";

function call(matcher: string, args: unknown[] = [], named: JsonObject = {}): MatcherCall {
  return { matcher, alternatives: [[args, named]] };
}

function satisfying(key: "text" | "error", predicate: Predicate, { text }: Result): MatcherCall {
  return call("to_satisfy", [key, describePredicate(predicate), holds(predicate, text) ? null : "no"]);
}

/** What the engine's matchers take for it: a protocol error has itself. */
function dataOf(result: Result): Json {
  return result.error ?? result.data;
}

/** With a copy for each value of a query's key that is repeated. */
function withEveryQuery(request: UpstreamRequest): UpstreamRequest[] {
  const others = [...new URL(request.url).searchParams].filter(
    ([key, value]) => request.query[key] !== value,
  );
  return [
    request,
    ...others.map(([key, value]) => ({ ...request, query: { ...request.query, [key]: value } })),
  ];
}

function withData(matcher: string, expected: unknown, result: Result): MatcherCall {
  const data = dataOf(result);
  if (!isPredicate(expected)) return call(matcher, [resolved(expected, data, () => AS_IT_IS)]);
  const violation = holds(expected, data) ? null : `it is ${JSON.stringify(data)?.slice(0, 300)}`;
  return call("to_satisfy", ["schema", describePredicate(expected), violation]);
}

/** A predicate may hold for any of several calls or requests, so it is tried on each. */
function forAnyOf(candidates: Json[] | undefined, expected: unknown): Json[] {
  const actuals = hasPredicate(expected) ? (candidates ?? []) : [];
  return (actuals.length > 0 ? actuals : [undefined]).map((actual) => resolved(expected, actual));
}

/** An optional argument that is there, and empty, is a slip that would make the matcher check less. */
function given<T>(args: T[]): T[] {
  const empty = args.findIndex((each) => each === undefined || each === null);
  if (empty >= 0) throw new UsageError(`the matcher's argument is ${args[empty]}`);
  return args;
}

/** A text is matched by a predicate as a whole, or else by a spec's keys. */
function requireWhole(text: unknown): void {
  if (text !== undefined && !isPredicate(text)) plain(text, "`text`");
}

export const MATCHERS = {
  /** The request succeeded. */
  toHaveNoError: (_: Result) => call("to_have_no_error"),
  /** It gave a tool's error or a protocol error. From then on, other matchers accept this result too. */
  toHaveError(result: Result, ...args: [expected?: ExpectedError]) {
    const [expected] = given(args);
    if (isPredicate(expected)) return satisfying("error", expected, result);
    if (expected instanceof Error || kindOf(expected) === "Error")
      return call("to_have_error", [(expected as Error).message]);
    if (!isObject(expected)) return call("to_have_error", args);
    const { code, contains, kind, ...others } = plain(expected, "an expected error. Give it alone");
    requireNoOthers(others, "an expected error");
    if (Object.keys(expected).length === 0)
      throw new UsageError("the expected error is empty, so it checks nothing");
    return call("to_have_error", [], { code, contains, kind });
  },
  toHaveText: (result: Result, text: string | Predicate) =>
    isPredicate(text) ? satisfying("text", text, result) : call("to_have_text", [text]),
  toContainText: (result: Result, ...texts: [string, ...string[]] | [Predicate]) =>
    isPredicate(texts[0]) && texts.length === 1
      ? satisfying("text", texts[0], result)
      : call("to_contain_text", texts),
  toMatchText: (result: Result, pattern: RegExp | string) =>
    isPredicate(pattern) ? satisfying("text", pattern, result) : call("to_match_text", [pattern]),
  /** The data has at least this. Lists match in order and in length. */
  toMatchObject: (result: Result, part: unknown) => withData("to_match_object", part, result),
  /** The data is exactly this. */
  toEqual: (result: Result, data: unknown) => withData("to_equal", data, result),
  /** The data fits a JSON Schema, or a schema of Zod or any other Standard Schema library. */
  toMatchSchema: (result: Result, schema: StandardSchema | JsonObject) =>
    isStandardSchema(schema)
      ? call("to_satisfy", ["schema", "the schema", schemaViolation(schema, dataOf(result))])
      : call("to_meet", [], { schema: schema ?? null }),
  /** Blocks of these types in this order, or with none named, any that is not empty. */
  toHaveContent: (_: Result, ...types: string[]) => call("to_have_content", types),
  toHaveMimeType: (_: Result, type: string) => call("to_have_mime_type", [type]),
  toHaveMessages: (_: Result) => call("to_have_messages"),
  toHaveMessageCount: (_: Result, count: number) => call("to_have_message_count", [count]),
  toContainUserMessage: (_: Result, text: string) => call("to_contain_user_message", [text]),
  toContainAssistantMessage: (_: Result, text: string) => call("to_contain_assistant_message", [text]),
  toHaveDescription: (_: Result, ...containing: [containing?: string]) =>
    call("to_have_description", given(containing)),
  /** The server sent such a request to its API, as "GET https://api.example.com/users/*". */
  toHaveRequested(result: Result, request: string, details: RequestDetails = {}): MatcherCall {
    if ("count" in details && hasPredicate(details)) {
      throw new UsageError("`count` cannot go with an asymmetric matcher. Count the result's `requests`.");
    }
    requireWhole(details.text);
    const named = Object.entries(details.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    const headers = details.headers && { headers: Object.fromEntries(named) };
    const alternatives = forAnyOf(result.requests?.flatMap(withEveryQuery), { ...details, ...headers });
    return { matcher: "to_have_requested", alternatives: alternatives.map((each) => [[request], each]) };
  },
  toHaveMadeNoRequest: (_: Result) => call("to_have_made_no_request"),
  /** An agent called the tool, with at least these arguments. Strings match whatever their case. */
  toHaveCalled(result: Result, tool: string, ...args: [args?: JsonObject]): MatcherCall {
    if (given(args).length === 0) return call("to_have_called", [tool]);
    const made = Reflect.get(result, "toolCalls")?.map((each: JsonObject) => each.args);
    return {
      matcher: "to_have_called",
      alternatives: forAnyOf(made, args[0]).map((each) => [[tool, each], {}]),
    };
  },
  /** An agent's answer has these words, whatever their case. */
  toMention: (_: Result, ...words: [string, ...string[]]) => call("to_mention", words),
  /** It equals its baseline under `__snapshots__/`. The default name is the test's. */
  toMatchSnapshot(
    _: Result,
    ...args: [options?: SnapshotOptions] | [name: string, options?: SnapshotOptions]
  ) {
    const [name, options] = isObject(args[0]) ? [undefined, args[0]] : args;
    const { mask, maskText, ...others } = (options ?? {}) as SnapshotOptions;
    requireNoOthers(others, "a snapshot");
    const snapshot = { name: name as string | undefined };
    return {
      ...call("to_match_snapshot", [], { name, mask, mask_text: maskText?.map(patternOf) }),
      snapshot,
    };
  },
  /** Anything that a spec's `expect` takes, with its keys as they are there. */
  toMeet(result: Result, expectation: JsonObject): MatcherCall {
    const { text: wantedText, data: part, exact, ...others } = given([expectation])[0] as JsonObject;
    plain(others, "any key but `text`, `data` and `exact`");
    requireWhole(wantedText);
    const named = resolved(
      expectation,
      { text: result.text, data: dataOf(result), exact: dataOf(result) },
      () => AS_IT_IS,
    );
    return { ...call("to_meet", [], named), snapshot: named.snapshot && { name: named.snapshot.name } };
  },
} satisfies Record<string, (result: Result, ...args: never) => MatcherCall>;

export type MatcherName = keyof typeof MATCHERS;

const WITH_OPTIONAL_ARGUMENTS: Partial<Record<MatcherName, number>> = {
  toHaveError: 1,
  toHaveDescription: 1,
  toHaveRequested: 2,
  toHaveCalled: 2,
  toMatchSnapshot: 2,
  toContainText: Number.POSITIVE_INFINITY,
  toHaveContent: Number.POSITIVE_INFINITY,
  toMention: Number.POSITIVE_INFINITY,
};

/** A runner checks no types, and would drop an argument too many. */
export function matcherCall(name: MatcherName, result: Result, args: unknown[]): MatcherCall {
  const define = MATCHERS[name] as (result: Result, ...args: unknown[]) => MatcherCall;
  const most = WITH_OPTIONAL_ARGUMENTS[name] ?? define.length - 1;
  if (args.length > most)
    throw new UsageError(`the matcher has ${args.length} arguments, and takes ${most} at most`);
  return define(result, ...args);
}

export type ArgumentsOf<Name extends MatcherName> = (typeof MATCHERS)[Name] extends (
  result: Result,
  ...args: infer Args
) => unknown
  ? Args
  : never;
