// It needs a browser, and APP_SERVER: the command of a server whose app runs its argument.
import { type AppOptions, type Client, connect, ExpectationFailed, openHtml, UsageError } from "mcprig";
import { rejectionOf } from "../support.js";

const HTML =
  "<input aria-label=Name><select aria-label=Size><option>S<option>L</select><button id=button>Pay</button>";
let server: Client;

beforeAll(async () => {
  server = await connect(JSON.parse(process.env.APP_SERVER ?? ""), { apps: true });
});
afterAll(() => server.close());

const open = (script: string, options?: AppOptions) =>
  server.openApp("card", { html: `${HTML}<p id=out></p>`, script }, options);

test("passes: the app sees its viewport, its theme, keys and the pointer", async () => {
  await using app = await open(
    `const say = (text) => (out.textContent = text);
    say("at " + innerWidth), onContext = () => say([innerWidth, context.containerDimensions.height, context.theme]);
    onkeydown = ({key, target}) => say(key + " in " + target.value), button.onmouseenter = () => say("hovered")`,
    { viewport: 375 },
  );
  expect(app.result).toMatchToolObject({ html: expect.any(String) });
  await expect(app).toShowText("at 375");
  await app.setViewport({ width: 900, height: 300 });
  await app.setTheme("dark");
  await app.expect({ visible: "900,300,dark", fits: true, readable: true });
  await app.fill("Name", "Ada");
  await app.press("Escape");
  await expect(app).toShowText("Escape in Ada");
  await app.select("Size", "L");
  await app.press("Escape", { on: { label: "Size" } });
  await expect(app).toShowText("Escape in L");
  await app.hover("Pay");
  await expect(app).toShowText("hovered");
});

test("passes: each matcher holds and fails, and so does its negation", async () => {
  await using app = await open(`pay(), ask("ui/open-link", {url: "https://example.com/a"});
    const content = [{type: "text", text: "green tea"}];
    ask("ui/message", {role: "user", content}), ask("ui/update-model-context", {content, structuredContent: {n: 5}})`);
  const brief = { timeout: 50 };
  const rows: [matcher: string, holds: unknown[], fails: unknown[], hasOpposite: boolean][] = [
    ["toShowText", ["Pay", brief], ["Paid", brief], true],
    ["toHaveMadeCall", ["add", { with: { a: 1 }, ...brief }], ["add", { with: { a: 2 }, ...brief }], true],
    ["toHaveMadeCall", ["add", { count: 1, ...brief }], ["add", { count: 2, ...brief }], false],
    ["toHaveOpenedLink", ["https://example.com/a", brief], ["https://example.com", brief], true],
    ["toHaveOpenedLink", [{ contains: "/a" }, brief], [{ contains: "/b" }, brief], true],
    ["toHaveModelContext", ["tea", brief], ["coffee", brief], true],
    ["toHaveModelContext", [{ n: 5 }, brief], [{ n: 6 }, brief], false],
    ["toHaveSentMessage", ["tea", brief], ["coffee", brief], false],
  ];
  for (const [matcher, holds, fails, hasOpposite] of rows) {
    const run = async (on: object, args: unknown[]) => Reflect.get(on, matcher).apply(on, args);
    await run(expect(app), holds);
    expect(await rejectionOf(run(expect(app), fails))).toBeInstanceOf(ExpectationFailed);
    if (hasOpposite) await run(expect(app).not, fails);
    const refusal = await rejectionOf(run(expect(app).not, hasOpposite ? holds : fails));
    expect(refusal).toBeInstanceOf(hasOpposite ? ExpectationFailed : UsageError);
  }
  expect([app.links, app.messages]).toEqual([["https://example.com/a"], ["green tea"]]);
  app.clearHistory();
  await expect(app).not.toHaveOpenedLink();
  await expect(app).toHaveModelContext();
});

test("passes: an error and a delay on demand", async () => {
  await using app = await open(
    `button.onclick = async () => (out.textContent = "Paying", out.textContent = (await pay()).content[0].text)`,
    { inject: { add: { error: "Declined", times: 1 } } },
  );
  await app.click("Pay");
  await expect(app).toShowText("Declined");
  await app.inject("add", { delay: 2000 });
  await app.click("Pay");
  await expect(app).toShowText("Paying");
  await expect(app).toShowText('"sum": 3');
  expect(app.history.map((call) => call.injected)).toEqual([
    "an error that the test made up",
    "a delay of 2 s that the test made up",
  ]);
  expect([...app.findings, ...server.findings]).toEqual([]);
});

test("passes: a file with mocked tools, and a screenshot", async () => {
  const tools = { add_task: async (given: object) => ({ tasks: [given] }) };
  await using app = await openHtml("tasks.html", { result: { tasks: [] }, tools });
  await app.expect({ screenshot: true });
  await app.fill("Task", "Rest");
  await app.press("Enter");

  expect((await app.waitForCall("add_task")).args).toEqual({ task: "Rest", due: "today" });
  await app.emitToolResult({ tasks: [{ task: "Run", due: "now" }] });
  await expect(app).toShowText("Run now");
});

test("passes: a mistake in the test is refused", async () => {
  await using app = await open("");
  const nothing = undefined as never;
  for (const mistake of [
    () => app.expect({}),
    () => app.expect({ visible: "Pay", never: nothing }),
    () => app.expect({ visible: /Pay/ as never }),
    () => app.click("Pay", { time: 2 } as never),
    () => app.click(nothing),
    () => app.setViewport(nothing),
    () => app.inject("ad", "Declined"),
    () => open("", { viewPort: 375 } as never),
    () => expect(app).toHaveMadeCall("add", { count: nothing }),
    () => expect(app).toHaveMadeCall("add", { a: 1 } as never),
    () => expect(app).toHaveOpenedLink(nothing),
    () => expect(app).not.toBeReadable(),
    () => expect("Pay").toShowText("Pay"),
  ]) {
    expect(await rejectionOf((async () => mistake())())).toBeInstanceOf(UsageError);
  }
});

test("fails on a second payment 300 ms later", async () => {
  await using app = await open("button.onclick = () => (pay(), setTimeout(pay, 300))");
  await app.click("Pay");
  await expect(app).toHaveMadeCall("add", { count: 1 });
});

test("fails with no await", async () => {
  const app = await open("");
  expect(app).toShowText("Paid");
});

test("fails on an exception", async () => {
  await using app = await open("button.onclick = () => nope()");
  await app.click("Pay");
});

test("fails on an injection that is not met", async () => {
  await open("", { inject: { add: "Declined" } });
});

test("passes after those", () => {});

test("passes: the claude host gives its styles and its height", async () => {
  await using app = await open(
    `out.textContent = [context.styles.variables["--font-text-sm-size"], context.containerDimensions.maxHeight]`,
    { host: "claude" },
  );
  await expect(app).toShowText("14px,500");
});
