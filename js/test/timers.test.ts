import { createMcpHandler } from "@modelcontextprotocol/server";
import { connect, startServer } from "mcprig";
import { createServer, UNRULY } from "./support.js";

// @ts-expect-error: only one runner's types are loaded
const timers = typeof vi === "undefined" ? jest : vi;
beforeEach(() => void timers.useFakeTimers());
afterEach(() => void timers.useRealTimers());

test("fake timers stop no call, no matcher and no timeout", async () => {
  await using command = await connect(UNRULY);
  await using object = await connect(createServer);

  expect(await object.call("add", { a: 1, b: 2 })).toEqualToolData({ sum: 3 });
  await expect(command.call("hang", {}, { timeout: 200 })).rejects.toThrow("request-answered");
  expect(timers.getTimerCount()).toBe(0);
});

test("nor an app that is served over HTTP", async () => {
  await using running = await startServer(createMcpHandler(createServer));
  await using server = await connect(running);

  expect(await server.call("add", { a: 1, b: 2 })).toEqualToolData({ sum: 3 });
});
