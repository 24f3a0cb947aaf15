import { createMcpHandler } from "@modelcontextprotocol/server";
import { connect, startServer } from "mcprig";
import { createServer } from "../src/server.js";

test("the same server works over HTTP", async () => {
  await using running = await startServer(createMcpHandler(createServer));
  await using server = await connect(running);

  expect(server.info.transport).toBe("http");
  expect(await server.call("get_note", { id: 1 })).toBeSuccessfulToolResult();
});
