import fc from "fast-check";
import { argumentsFor, connect, forAllInputs, generators, UsageError } from "mcprig";
import { z } from "zod";
import { createServer, rejectionOf } from "./support.js";

const Order = z.strictObject({
  item: z.string().min(2),
  count: z.int().min(1).max(500),
  gift: z.boolean().optional(),
});
const ORDER = z.toJSONSchema(Order);
const SEEDED = { seed: 1 };

test("arguments fit the schema, vary, and repeat with their seed", () => {
  const drawn = fc.sample(argumentsFor(ORDER), SEEDED);

  expect(drawn.filter((each) => !Order.safeParse(each).success)).toEqual([]);
  expect(new Set(drawn.map((each) => JSON.stringify(each))).size).toBeGreaterThan(80);
  expect(fc.sample(argumentsFor(ORDER), SEEDED)).toEqual(drawn);
});

test("invalid ones break it", () => {
  const drawn = fc.sample(argumentsFor(ORDER, { valid: false }), SEEDED);

  expect(drawn.filter((each) => Order.safeParse(each).success)).toEqual([]);
  expect(() => argumentsFor({ type: "object" }, { valid: false })).toThrow(UsageError);
});

test("a failure is shrunk within the schema, and names its seed", async () => {
  const error = await rejectionOf(forAllInputs(argumentsFor(ORDER), ({ count }) => count < 100, SEEDED));

  expect(error.message).toContain('{"item":"xx","count":100}. To see it again: { seed: 1 }');
});

test("an error result fails the property, and so does a matcher", async () => {
  await using server = await connect(createServer);
  const add = await server.tool("add");
  const call = (given: object) => server.call("add", given);

  await forAllInputs(argumentsFor(add), call, { ...SEEDED, numRuns: 20 });
  await expect(forAllInputs(argumentsFor(add, { valid: false }), call, SEEDED)).rejects.toThrow(
    "a tool error",
  );
  const isOne = async (a: number) => expect(await call({ a, b: 1 })).toEqualToolData({ sum: 1 });
  await expect(forAllInputs(generators.integer(0, 99), isOne, SEEDED)).rejects.toThrow(
    /fails for 1\.[\s\S]*\$.sum is 2/,
  );
  await expect(forAllInputs(generators.boolean(), () => ({ pass: false }))).rejects.toThrow(
    "the predicate gave",
  );
  await expect(forAllInputs(generators.boolean(), () => true, { numRuns: 0 })).rejects.toThrow(UsageError);
});

test("the generators keep to their bounds", async () => {
  const { array, boolean, float, integer, object, oneOf, optional, string } = generators;
  const values = object({
    text: string({ minLength: 1, maxLength: 3 }),
    whole: integer(1, 3),
    any: float(),
    list: array(boolean(), { maxLength: 2 }),
    choice: optional(oneOf("a", "b")),
  });
  const Bounds = z.object({
    text: z.string().min(1).max(3),
    whole: z.int().min(1).max(3),
    any: z.number(),
    list: z.boolean().array().max(2),
    choice: z.enum(["a", "b"]).optional(),
  });

  await forAllInputs(values, (value) => Bounds.parse(value), SEEDED);
  await expect(forAllInputs(values, (value) => value.choice !== undefined, SEEDED)).rejects.toThrow(
    "gave false",
  );
});
