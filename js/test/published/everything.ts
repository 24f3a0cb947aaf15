// The reference server, @modelcontextprotocol/server-everything, as its author would test it.
import { argumentsFor, type Client, connect, forAllInputs } from "mcprig";
import { z } from "zod";

const DOCUMENT = "demo://resource/static/document/architecture.md";

let server: Client;
beforeAll(async () => {
  server = await connect([String(process.env.EVERYTHING)], {
    roots: ["file:///projects/one"],
    sampling: ({ messages }) => `You said: ${messages[0].content.text}`,
    elicitation: "decline",
  });
});
afterAll(() => server.close());

test("echo gives back any message", async () => {
  await forAllInputs(
    argumentsFor(await server.tool("echo")),
    async (args) => expect(await server.call("echo", args)).toHaveToolText(`Echo: ${args.message}`),
    { seed: 1 },
  );
});

test("get-sum adds numbers, and refuses anything else", async () => {
  expect(await server.call("get-sum", { a: 2, b: 3 })).toMatchToolText(/is 5\.$/);
  await forAllInputs(
    argumentsFor(await server.tool("get-sum"), { valid: false }),
    async (args) => expect(await server.call("get-sum", args)).toHaveToolError(),
    { seed: 1 },
  );
});

test("structured content and images", async () => {
  const weather = await server.call("get-structured-content", { location: "Chicago" });

  expect(weather).toMatchToolSchema(z.object({ temperature: z.number(), conditions: z.string() }));
  expect(await server.call("get-tiny-image")).toHaveToolContent("text", "image", "text");
});

test("a long operation reports its progress", async () => {
  const result = await server.call("trigger-long-running-operation", { duration: 0.2, steps: 2 });

  expect(result).toMeet({ progress: { min_count: 2, final: 2 } });
});

test("it asks the client for a reply, for a form and for its roots", async () => {
  expect(await server.call("trigger-sampling-request", { prompt: "Hello" })).toMatchToolText(
    /You said: .*Hello/,
  );
  expect(await server.call("trigger-elicitation-request")).toContainToolText("declined");
  expect(await server.call("get-roots-list")).toContainToolText("file:///projects/one");
});

test("a document can be read, and watched", async () => {
  expect(await server.read(DOCUMENT)).toHaveMimeType("text/markdown");
  await server.subscribe(DOCUMENT);
  await server.call("toggle-subscriber-updates");

  expect((await server.waitForNotification("resources/updated")).params.uri).toBe(DOCUMENT);
  await server.call("toggle-subscriber-updates");
});

test("prompts take arguments, and complete them", async () => {
  expect(await server.prompt("args-prompt", { city: "Oslo" })).toContainUserMessage("Oslo");
  expect(await server.prompt("args-prompt")).toHaveToolError(-32602);
  expect(await server.complete("department", "Eng", { prompt: "completable-prompt" })).toEqual([
    "Engineering",
  ]);
});

test("a tool that requires a task is followed to its result, or cancelled", async () => {
  const research = (task?: "cancel") => server.call("simulate-research-query", { topic: "tea" }, { task });

  expect(await research()).toMeet({ task: "completed", text: { contains: "tea" } });
  expect((await research("cancel")).taskStatus).toBe("cancelled");
}, 20_000);

test("a client with only forms is offered no tool that needs a URL", async () => {
  const options = { elicitation: "decline", elicitationModes: ["form"] } as const;
  const other = await connect([String(process.env.EVERYTHING)], options);
  const names = async (client: Client) => (await client.listTools()).map((tool) => tool.name);

  expect(await names(server)).toContain("trigger-url-elicitation");
  expect(await names(other)).not.toContain("trigger-url-elicitation");
  await other.close();
}, 20_000);
