// Tasks and elicitation on a TypeScript SDK: asking.cjs sdk-1|sdk-2 stdio|http PORT [careless]
// A careless one reads the content of a refusal.
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { z } = require("zod");

const [sdk, mode, port, option] = process.argv.slice(2);
const first = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const annotations = { readOnlyHint: true };
const text = (value, more) => ({ content: [{ type: "text", text: value }], ...more });
const question = {
  message: "Which title?",
  requestedSchema: { type: "object", properties: { title: { type: "string" } }, required: ["title"] },
};
const titled = (answer) => text(answer.action === "accept" || option === "careless" ? answer.content.title : "no title");

function buildFirst() {
  const { InMemoryTaskStore, InMemoryTaskMessageQueue } = first("experimental/tasks/index");
  const capabilities = { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } };
  const options = { capabilities, taskStore: new InMemoryTaskStore(), taskMessageQueue: new InMemoryTaskMessageQueue() };
  const server = new (first("server/mcp").McpServer)({ name: "reports", version: "1.0.0" }, options);

  function taskTool(name, taskSupport, work) {
    const definition = { description: "Reports.", inputSchema: { topic: z.string() }, annotations, execution: { taskSupport } };
    server.experimental.tasks.registerToolTask(name, definition, {
      async createTask({ topic }, { taskStore }) {
        const task = await taskStore.createTask({ ttl: null, pollInterval: 100 });
        const store = (result) => taskStore.storeTaskResult(task.taskId, result.isError ? "failed" : "completed", result);
        work(topic, task.taskId, taskStore)
          .catch((error) => text(error.message, { isError: true }))
          .then(store)
          .catch(() => {}); // it was cancelled
        return { task };
      },
      getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
    });
  }

  taskTool("report", "required", (topic) => sleep(300, text(`all about ${topic}`)));
  taskTool("outline", "optional", (topic) => sleep(10, text(topic)));
  taskTool("interview", "required", async (_, taskId, taskStore) => {
    await taskStore.updateTaskStatus(taskId, "input_required");
    return titled(await server.server.elicitInput(question, { relatedTask: { taskId } }));
  });
  server.registerTool("confirm", { description: "Asks.", annotations }, async ({ requestId }) =>
    titled(await server.server.elicitInput(question, { relatedRequestId: requestId })),
  );
  return server;
}

const second = () => require("@modelcontextprotocol/server");
let store;

function buildSecond() {
  const { McpServer, inputRequired } = second();
  const { InMemoryTaskStore, TasksExtension } = require("@modelcontextprotocol/server/ext/tasks");
  store ??= new InMemoryTaskStore();
  const tasks = new TasksExtension(store);
  const server = new McpServer({ name: "reports", version: "1.0.0" }, { extensions: [tasks] });
  const inputSchema = z.object({ topic: z.string().meta({ "x-mcp-header": "Topic" }) });

  function taskTool(name, work) {
    server.registerTool(name, { description: "Reports.", inputSchema, annotations }, async ({ topic }, context) => {
      const task = await tasks.create(context);
      const handle = store.handle(task.taskId);
      work(topic, handle)
        .catch((error) => text(error.message, { isError: true }))
        .then((result) => handle.complete(result))
        .catch(() => {}); // it was cancelled
      return task;
    });
  }

  taskTool("report", (topic) => sleep(300, text(`all about ${topic}`)));
  taskTool("interview", async (_, handle) => titled((await handle.requireInput({ title: inputRequired.elicit(question) })).title));
  server.registerTool("confirm", { description: "Asks.", inputSchema, annotations }, (_, { mcpReq }) => {
    const answer = mcpReq.inputResponses?.title;
    return answer ? titled(answer) : inputRequired({ inputRequests: { title: inputRequired.elicit(question) } });
  });
  return server;
}

function serveFirst() {
  const sessions = new Map();
  const app = first("server/express").createMcpExpressApp();
  app.all("/mcp", async (request, response) => {
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (!transport) {
      if (id || request.body?.method !== "initialize") return response.status(id ? 404 : 400).end();
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new (first("server/streamableHttp").StreamableHTTPServerTransport)({ sessionIdGenerator: randomUUID, onsessioninitialized });
      transport.onclose = () => sessions.delete(transport.sessionId);
      await buildFirst().connect(transport);
    }
    await transport.handleRequest(request, response, request.body);
  });
  app.listen(port, "127.0.0.1");
}

function serveSecond() {
  const handler = require("@modelcontextprotocol/node").toNodeHandler(second().createMcpHandler(buildSecond));
  const app = require("@modelcontextprotocol/express").createMcpExpressApp();
  app.all("/mcp", (request, response) => handler(request, response, request.body));
  app.listen(port, "127.0.0.1");
}

if (mode === "http") (sdk === "sdk-1" ? serveFirst : serveSecond)();
else if (sdk === "sdk-1") buildFirst().connect(new (first("server/stdio").StdioServerTransport)());
else require("@modelcontextprotocol/server/stdio").serveStdio(buildSecond);
