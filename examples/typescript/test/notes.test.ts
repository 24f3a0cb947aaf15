import { argumentsFor, type Client, connect, forAllInputs } from "mcprig";
import { createServer, Note } from "../src/server.js";

let server: Client;
beforeEach(async () => {
  server = await connect(createServer);
});
afterEach(() => server.close());

test("a new note can be read back", async () => {
  const made = await server.call("create_note", { title: "Ideas" });
  const read = await server.call("get_note", { id: made.data.id });

  expect(read).toMatchToolObject({ title: "Ideas", created: expect.any(String) });
  expect(read).toMatchToolSchema(Note);
});

test("a note that is not there is refused", async () => {
  expect(await server.call("get_note", { id: 99 })).toHaveToolError("no note 99");
});

test("all notes are one resource", async () => {
  const all = await server.read("notes://all");

  expect(all).toHaveMimeType("application/json");
  expect(all).toMatchResourceObject([{ title: "Shopping" }]);
});

test("the prompt takes a tone, and suggests some", async () => {
  expect(await server.prompt("summarise", { tone: "brief" })).toContainUserMessage("brief summary");
  expect(await server.complete("tone", "ch", { prompt: "summarise" })).toEqual(["cheerful"]);
});

test("any title that the schema allows is kept as it is", async () => {
  await forAllInputs(argumentsFor(await server.tool("create_note")), async (given) => {
    expect(await server.call("create_note", given)).toMatchToolObject({ title: given.title });
  });
});
