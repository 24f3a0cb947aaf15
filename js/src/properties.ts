// Property tests, with fast-check.
import type { Arbitrary, ArrayConstraints, Parameters, Random, StringConstraints } from "fast-check";
import type { Tool } from "./client/catalog.js";
import { currentEngine } from "./engine/engine.js";
import { handleOf } from "./engine/handles.js";
import { at, EngineError, ExpectationFailed, NoVerdict, requireNoOthers, UsageError } from "./errors.js";
import { isObject, type JsonObject, kindOf } from "./json.js";
import { expectToolResult } from "./matchers/standalone.js";
import { mustBeAwaited } from "./running-test.js";

let loaded: typeof import("fast-check") | undefined;

/** Loading it takes longer than a test does. */
function fastCheck(): typeof import("fast-check") {
  loaded ??= require("fast-check") as typeof import("fast-check");
  return loaded;
}

export const generators = {
  string: (constraints?: StringConstraints): Arbitrary<string> => fastCheck().string(constraints),
  integer: (min?: number, max?: number): Arbitrary<number> => fastCheck().integer({ min, max }),
  /** A finite number, as JSON has no other. */
  float: (min = -Number.MAX_VALUE, max = Number.MAX_VALUE): Arbitrary<number> =>
    fastCheck().double({ min, max, noNaN: true }),
  boolean: (): Arbitrary<boolean> => fastCheck().boolean(),
  array: <T>(item: Arbitrary<T>, constraints?: ArrayConstraints): Arbitrary<T[]> =>
    fastCheck().array(item, constraints),
  object: <T>(shape: { [Key in keyof T]: Arbitrary<T[Key]> }): Arbitrary<T> =>
    fastCheck().record(shape, { noNullPrototype: true }) as Arbitrary<T>,
  oneOf: <const T>(...values: T[]): Arbitrary<T> => fastCheck().constantFrom(...values),
  optional: <T>(value: Arbitrary<T>): Arbitrary<T | undefined> =>
    fastCheck().option(value, { nil: undefined }),
};

/**
 * Arguments that fit a tool's inputSchema, or with `valid: false`, that break it. `tool` may also be the schema.
 */
export function argumentsFor(
  tool: Tool | JsonObject,
  options: { valid?: boolean } = {},
): Arbitrary<JsonObject> {
  const { valid = true, ...others } = options;
  requireNoOthers(others, "argumentsFor()");
  const { Arbitrary, Value, stream } = fastCheck();
  const engine = currentEngine();
  const params = { name: tool?.name ?? "this tool", schema: tool?.inputSchema ?? tool, valid };
  const source = engine.handle(engine.requestSync("arguments/create", params));

  class ToolArguments extends Arbitrary<JsonObject> {
    generate(random: Random) {
      const seed = random.nextInt(0, 2 ** 31 - 1);
      return new Value(engine.requestSync("arguments/draw", { source: source.id, seed }), undefined);
    }

    canShrinkWithoutContext(_value: unknown): _value is JsonObject {
      return false;
    }

    shrink(value: JsonObject) {
      const simpler: JsonObject[] = engine.requestSync("arguments/simpler", {
        source: source.id,
        arguments: value,
      });
      return stream(simpler.values()).map((each) => new Value(each, undefined));
    }
  }
  return new ToolArguments();
}

export type PropertyOptions<T = unknown> = Pick<Parameters<[T]>, "numRuns" | "seed" | "path" | "timeout">;

/**
 * Rejects for the smallest value on which `predicate` throws, or gives an error result or anything falsy but
 * undefined.
 */
export function forAllInputs<T>(
  values: Arbitrary<T>,
  predicate: (value: T) => unknown,
  options: PropertyOptions<T> = {},
): Promise<void> {
  return mustBeAwaited("forAllInputs()", search(values, predicate, options));
}

function requireHeld(outcome: unknown): void {
  if (handleOf(outcome) && isObject(outcome) && "isError" in outcome)
    expectToolResult(outcome).toHaveNoError();
  // Vitest's matchers give an object that throws for a property which it lacks.
  const own = (key: string) => (isObject(outcome) && Object.hasOwn(outcome, key) ? outcome[key] : undefined);
  const hasFailed = !outcome || own("isError") === true || own("pass") === false;
  if (hasFailed && outcome !== undefined) {
    throw new ExpectationFailed(`the predicate gave ${fastCheck().stringify(outcome)}`);
  }
}

async function search<T>(
  values: Arbitrary<T>,
  predicate: (value: T) => unknown,
  options: PropertyOptions<T>,
): Promise<void> {
  const site = new Error();
  const { numRuns = 100, seed, path, timeout, ...others } = options;
  requireNoOthers(others, "forAllInputs()");
  if (!(numRuns >= 1)) throw new UsageError("numRuns is at least 1");
  const { asyncProperty, check, stringify } = fastCheck();
  const property = asyncProperty(values, async (value) => requireHeld(await predicate(value)));
  const run = await check(property, {
    numRuns,
    timeout,
    ...(seed === undefined ? {} : { seed }),
    ...(path && { path }),
  });
  if (!run.failed) return;
  const thrown = run.errorInstance;
  if (thrown instanceof EngineError || thrown instanceof NoVerdict) throw thrown; // no input is to blame
  if (!run.counterexample) throw at(site, new UsageError("too many values were rejected by a precondition"));
  const cause = isObject(thrown) && kindOf(thrown) === "Error" ? (thrown as Error) : undefined;
  const message =
    `the property fails for ${stringify(run.counterexample[0])}. To see it again: { seed: ${run.seed} }\n` +
    (cause?.message ?? stringify(thrown));
  throw at(
    cause && !(cause instanceof ExpectationFailed) ? cause : site,
    new ExpectationFailed(message, Reflect.get(cause ?? {}, "findings")),
  );
}
