// A server of the SDK 1.x, on stdio or with `http` on PORT, whose tools misbehave on demand.
const { createServer } = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

function build() {
  const server = new McpServer({ name: "unruly", version: "1.0.0" });
  const tool = (name, run, inputSchema = {}) =>
    server.registerTool(name, { description: name, inputSchema }, run);
  tool("pid", () => text(process.pid));
  tool("variable", ({ name }) => text(process.env[name] ?? "unset"), { name: z.string() });
  tool("crash", () => {
    console.error("TypeError: the disk is on fire");
    process.exit(7);
  });
  tool("hang", () => new Promise(() => console.error("waiting for a lock")));
  tool("complain", () => {
    console.error("the database said no");
    return { ...text("it went wrong"), isError: true };
  });
  tool("print", () => text(console.log("debugging") ?? "printed"));
  tool("print_later", () => {
    process.once("SIGUSR2", () => {
      console.log("debugging");
      server.sendToolListChanged();
    });
    return text(process.pid);
  });
  tool(
    "post",
    async ({ bodies }) => {
      const post = (body) =>
        fetch("https://api.example.com/items?tag=a&tag=b", { method: "POST", body: JSON.stringify(body) });
      const statuses = [];
      for (const body of bodies) statuses.push((await post(body)).status);
      return text(statuses);
    },
    { bodies: z.array(z.unknown()) },
  );
  return server;
}

if (process.argv[2] === "http") {
  createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await build().connect(transport);
    await transport.handleRequest(request, response);
  }).listen(process.env.PORT, "127.0.0.1", () => console.log("Listening"));
} else {
  build().connect(new StdioServerTransport());
}
