import { connect } from "mcprig";
import { createServer } from "../src/server.js";

jest.mock("../src/clock.js", () => ({ today: () => "2000-01-01" }));

test("a note is dated today", async () => {
  await using server = await connect(createServer);

  expect(await server.call("create_note", { title: "Old" })).toMatchToolObject({ created: "2000-01-01" });
});
