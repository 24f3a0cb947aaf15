// What only JavaScript can evaluate: asymmetric matchers, regular expressions and Standard Schemas.
import { UsageError } from "../errors.js";
import { isAsymmetric, isObject, type Json, kindOf } from "../json.js";

/** Such as `expect.stringContaining("a")`. */
export interface AsymmetricMatcher {
  asymmetricMatch(other: unknown): boolean;
}

export type Predicate = RegExp | AsymmetricMatcher;

/** A schema of Zod, Valibot, ArkType or any other library that follows https://standardschema.dev. */
export interface StandardSchema {
  readonly "~standard": { validate(value: unknown): unknown };
}

const MAX_ISSUES = 5;

export function isPredicate(value: unknown): value is Predicate {
  return kindOf(value) === "RegExp" || isAsymmetric(value);
}

export function holds(predicate: Predicate, actual: unknown): boolean {
  if (isAsymmetric(predicate)) return predicate.asymmetricMatch(actual);
  return typeof actual === "string" && actual.search(predicate) >= 0; // `test` would keep a /g's position
}

export function describePredicate(predicate: Json): string {
  if (!isAsymmetric(predicate)) return String(predicate);
  const { toAsymmetricMatcher, sample } = predicate as Json;
  if (toAsymmetricMatcher) return toAsymmetricMatcher.call(predicate);
  const show = (_key: string, value: unknown) => (isPredicate(value) ? describePredicate(value) : value);
  return `${predicate}(${kindOf(sample) === "RegExp" ? sample : (JSON.stringify(sample, show) ?? "")})`;
}

export function hasPredicate(expected: unknown): boolean {
  return isPredicate(expected) || (isObject(expected) && Object.values(expected).some(hasPredicate));
}

/** As the engine reads a regular expression. */
export function patternOf(pattern: string | RegExp): string {
  if (typeof pattern === "string") return pattern;
  const flags = pattern.flags.replace(/[^ims]/g, "");
  return (flags && `(?${flags})`) + pattern.source;
}

/**
 * `expected` as plain JSON, which the engine compares as it does for a spec. A predicate that holds gives way to
 * what `met` makes of the actual value, and any other to its own description.
 */
export function resolved(expected: Json, actual: Json, met = (value: Json) => value, path = "$"): Json {
  if (expected === undefined) {
    throw new UsageError(`the expected value at ${path} is undefined, so it would check nothing`);
  }
  if (isPredicate(expected)) {
    if (actual !== undefined && holds(expected, actual)) return met(actual);
    const description = describePredicate(expected);
    return description === actual ? `(${description})` : description;
  }
  const inner = (each: unknown, key: string | number, step: string) =>
    resolved(
      each,
      isObject(actual) && Object.hasOwn(actual, key) ? actual[key] : undefined,
      met,
      path + step,
    );
  if (Array.isArray(expected)) return expected.map((item, index) => inner(item, index, `[${index}]`));
  if (kindOf(expected) !== "Object" || isStandardSchema(expected) || "toJSON" in expected) return expected;
  return Object.fromEntries(
    Object.entries(expected).map(([key, each]) => [key, inner(each, key, `.${key}`)]),
  );
}

/** For a place with no one actual value to hold a predicate against. */
export function plain(expected: Json, where: string): Json {
  if (hasPredicate(expected)) {
    throw new UsageError(`a regular expression or an asymmetric matcher cannot stand inside ${where}`);
  }
  return resolved(expected, undefined);
}

export function isStandardSchema(value: unknown): value is StandardSchema {
  return (isObject(value) || typeof value === "function") && "~standard" in value;
}

export function schemaViolation(schema: StandardSchema, data: unknown): string | null {
  const outcome: Json = schema["~standard"].validate(data);
  if (kindOf(outcome) === "Promise") {
    throw new UsageError(
      "that schema validates asynchronously, and a matcher cannot wait. Parse `data` with it.",
    );
  }
  if (!outcome.issues) return null;
  const issues = [...outcome.issues].map(({ path = [], message }) => {
    const keys = [...path].map((part) => (isObject(part) ? part.key : part));
    return `$${keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("")}: ${message}`;
  });
  const more = issues.length > MAX_ISSUES ? `; and ${issues.length - MAX_ISSUES} more` : "";
  return issues.slice(0, MAX_ISSUES).join("; ") + more;
}
