// Each test that starts with "fails" must fail. The runner's report of them is then read.
import { type Client, connect, expectToolResult, runTestSuite } from "mcprig";
import { createServer, UNRULY } from "../support.js";

let unruly: Client;
let sound: Client;
beforeAll(async () => {
  [unruly, sound] = await Promise.all([connect(UNRULY), connect(createServer)]);
});

test("fails on data", async () => {
  expect(await sound.call("add", { a: 1, b: 2 })).toMatchToolObject({ sum: 4 });
});

test("fails with no runner's matcher", async () => {
  expectToolResult(await sound.call("add", { a: 1, b: 2 })).toHaveError();
});

test("fails on a crash", async () => {
  await unruly.call("crash");
});

test("passes after a crash", async () => {
  expect(await unruly.call("pid")).toBeSuccessfulToolResult();
});

test("fails on a hang", async () => {
  await unruly.call("hang");
}, 1000);

test("fails with no await", () => {
  unruly.call("hang");
});

test("fails on a late line", async () => {
  process.kill((await unruly.call("print_later")).data, "SIGUSR2");
  await unruly.waitForNotification("tools/list_changed");
});

test("fails on a suite that nothing looks at", async () => {
  await runTestSuite(sound, { name: "s", tool: "add", cases: [{ name: "no input" }] });
});

test("fails with no matcher", async () => {
  expectToolResult(await sound.call("add", { a: 1, b: 2 }));
});

describe("concurrent tests", () => {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });

  test.concurrent("passes while another ends", async () => {
    await using own = await connect(createServer);
    const waiting = own.waitForNotification("message", { timeout: 500 }).catch(() => "none");
    release();
    expect(await waiting).toBe("none");
  });

  test.concurrent("passes and ends first", () => released);
});
