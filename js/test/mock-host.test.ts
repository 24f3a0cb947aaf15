import { connect, createMockHost, UsageError } from "mcprig";
import { createServer } from "./support.js";

test("handlers hear of what happens, until they are taken off", () => {
  const host = createMockHost({ initialContext: { theme: "dark" } });
  const heard: unknown[] = [];
  const hear = (...args: unknown[]) => heard.push(args);
  const stop = host.onToolCall(hear);
  for (const subscribe of ["onToolResult", "onToolCancelled", "onTeardown"] as const) host[subscribe](hear);

  host.simulateToolCall("greet", { name: "Ada" });
  stop();
  host.simulateToolCall("greet");
  host.emitToolResult({ a: 1 });
  host.emitToolCancelled("late");
  host.emitTeardown("closed");

  expect(heard).toEqual([["greet", { name: "Ada" }], [{ a: 1 }], ["late"], ["closed"]]);
  expect(host.getToolCallHistory().map((call) => call.args)).toEqual([{ name: "Ada" }, {}]);
  host.clearHistory();
  expect(host.getToolCallHistory()).toEqual([]);
});

test("the app is told of a theme, and of a real result", async () => {
  await using server = await connect(createServer);
  const host = createMockHost();

  host.setTheme("dark");
  expect([host.getTheme(), host.sent.at(-1)?.params]).toEqual(["dark", { theme: "dark" }]);
  host.emitToolResult(await server.call("add", { a: 1, b: 2 }));
  expect(host.sent.at(-1)?.params.structuredContent).toEqual({ sum: 3 });
  expect(() => host.setTheme("blue" as never)).toThrow(UsageError);
});

test("with tools, only those can be called", () => {
  const host = createMockHost({ tools: { fixed: "Hi", doubled: ({ n }) => ({ n: n * 2 }) } });

  expect(host.simulateToolCall("fixed")).toHaveToolText("Hi");
  expect(host.simulateToolCall("doubled", { n: 2 })).toEqualToolData({ n: 4 });
  expect(() => host.simulateToolCall("other")).toThrow(UsageError);
});
