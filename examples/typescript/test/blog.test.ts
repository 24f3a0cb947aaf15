import { connect } from "mcprig";

const BUILT = { command: "node", args: ["build/index.js"], upstream: true };

test("a note is posted to the blog", async () => {
  await using server = await connect(BUILT);
  server.stub("POST https://blog.example.com/posts", { status: 201, json: { url: "/posts/7" } });

  const result = await server.call("publish_note", { id: 1 });

  expect(result).toEqualToolData({ url: "/posts/7" });
  expect(result).toHaveRequested("POST https://blog.example.com/posts", { json: { title: "Shopping" } });
});

test("a blog that is down is reported", async () => {
  await using server = await connect(BUILT);
  server.stub("POST https://blog.example.com/posts", { status: 503 });

  expect(await server.call("publish_note", { id: 1 })).toHaveToolError("status 503");
});
