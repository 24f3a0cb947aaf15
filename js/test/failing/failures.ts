// Each test that starts with "fails" must fail. The runner's report of them is then read.
import {
  type Client,
  connect,
  expectToolResult,
  forAllInputs,
  generators,
  runTestSuite,
  startServer,
} from "mcprig";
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
  const suite = await runTestSuite(sound, { name: "s", tool: "add", cases: [{ name: "no input" }] });
  expect(suite.total).toBe(1);
});

test("fails with no matcher", async () => {
  expectToolResult(await sound.call("add", { a: 1, b: 2 }));
});

test("fails with no await, though its client is closed", async () => {
  await using own = await connect(createServer);
  own.waitForNotification("message");
});

test("fails with no await for a property", () => {
  forAllInputs(generators.boolean(), () => new Promise(() => {}));
});

test("fails in its body and as it is disposed of", async () => {
  await using running = await startServer({ fetch: () => Promise.reject(new Error("no route table")) });
  await connect(running);
});

describe("concurrent tests", () => {
  const signal = () => {
    let send = () => {};
    const sent = new Promise<void>((resolve) => {
      send = resolve;
    });
    return { send, sent };
  };
  const [reached, printed, ended] = [signal(), signal(), signal()];
  beforeAll(() => reached.send()); // Jest 29 starts concurrent tests with the file's first

  test.concurrent("fails for its own server", async () => {
    await reached.sent;
    const own = await connect(UNRULY);
    process.kill((await own.call("print_later")).data, "SIGUSR2");
    await own.waitForNotification("tools/list_changed");
    printed.send();
    await ended.sent;
    await own.waitForNotification("message", { timeout: 200 });
  });

  test.concurrent("passes beside it, and ends first", async () => {
    await printed.sent;
    ended.send();
  });
});
