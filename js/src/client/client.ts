import { type App, openToolApp } from "../apps/app.js";
import type { AppOptions } from "../apps/options.js";
import { currentEngine, type Handle } from "../engine/engine.js";
import { withHandle } from "../engine/handles.js";
import { withSurroundings } from "../engine/surroundings.js";
import { at, type Finding, NoVerdict, unknownOption } from "../errors.js";
import type { Json, JsonObject } from "../json.js";
import { disposer, failUnlessCleared, mustBeAwaited, runningTest } from "../running-test.js";
import type { Prompt, Resource, ResourceTemplate, ServerInfo, Tool } from "./catalog.js";
import type { CallOptions, ConnectOptions, Reply, RequestOptions } from "./options.js";
import {
  type Notification,
  type PromptResult,
  promptResultFrom,
  type ResourceResult,
  type Result,
  resourceResultFrom,
  resultFrom,
  type ToolResult,
  toolResultFrom,
  type UpstreamRequest,
} from "./results.js";
import { nameTarget, type Target } from "./targets.js";

/** One entry of a client's history. */
export interface ToolCall {
  name: string;
  args: JsonObject;
  /** There is none if there was no answer. */
  result?: ToolResult;
  /** In milliseconds. */
  duration: number;
  timestamp: Date;
}

/** Starts or reaches a server, and opens a connection to it. */
export function connect(target: Target<ConnectOptions>, options: ConnectOptions = {}): Promise<Client> {
  return mustBeAwaited("connect()", open(target, options));
}

async function open(target: Target<ConnectOptions>, options: ConnectOptions): Promise<Client> {
  const engine = currentEngine();
  const named = await nameTarget(engine, target, options);
  const given = Object.entries(named.options).map(([name, value]) => [
    name,
    typeof value === "function" ? { $callback: engine.callback(value) } : value,
  ]);
  const params = withSurroundings({ target: named.target, options: Object.fromEntries(given) });
  const { handle, info } = await engine.request("clients/connect", params);
  return new Client(engine.handle(handle), info);
}

/** A connection to a server. A request that breaks a rule rejects with a `ServerFault`. */
export class Client {
  readonly #handle: Handle;
  /** For each request in flight, what cancels it. */
  readonly #inFlight = new Set<() => Promise<unknown>>();

  /** @internal */
  constructor(handle: Handle, info: ServerInfo) {
    this.#handle = handle;
    this.info = info;
    withHandle(this, handle);
  }

  readonly info: ServerInfo;

  /** Calls a listed tool. An error of the tool's is a result too, with `isError`. */
  call<Data = Json>(tool: string, args: object = {}, options?: CallOptions): Promise<ToolResult<Data>> {
    const { task, ...others } = options ?? {};
    return this.#request(
      `tools/call ${tool}`,
      "call",
      { name: tool, arguments: args, task },
      others,
      toolResultFrom,
    );
  }

  /** Calls the tool, and shows its app in a browser. The app's own calls go to this server. */
  openApp(tool: string, args: object = {}, options?: AppOptions): Promise<App> {
    return openToolApp(this.#handle, tool, args, options);
  }

  read<Data = Json>(uri: string, options?: RequestOptions): Promise<ResourceResult<Data>> {
    return this.#request(`resources/read ${uri}`, "read", { uri }, options, resourceResultFrom);
  }

  prompt(name: string, args: object = {}, options?: RequestOptions): Promise<PromptResult> {
    return this.#request(
      `prompts/get ${name}`,
      "prompt",
      { name, arguments: args },
      options,
      promptResultFrom,
    );
  }

  /** Any request, as it is written. It can call a tool that is not listed. */
  request(method: string, params?: object, options?: RequestOptions): Promise<Result> {
    return this.#request(method, "request", { method, params }, options, (engine, sent) =>
      resultFrom(engine, sent, {}),
    );
  }

  /** The server's suggestions for an argument of a prompt or of a resource template. */
  complete(
    argument: string,
    value: string,
    of: { prompt: string } | { resource: string },
  ): Promise<string[]> {
    return this.#request("completion/complete", "complete", { argument, value, ...of });
  }

  tool(name: string): Promise<Tool> {
    return this.#request("tools/list", "tool", { name });
  }

  listTools(): Promise<Tool[]> {
    return this.#request("tools/list", "listed", { kind: "tools" });
  }

  listResources(): Promise<Resource[]> {
    return this.#request("resources/list", "listed", { kind: "resources" });
  }

  listResourceTemplates(): Promise<ResourceTemplate[]> {
    return this.#request("resources/templates/list", "listed", { kind: "templates" });
  }

  listPrompts(): Promise<Prompt[]> {
    return this.#request("prompts/list", "listed", { kind: "prompts" });
  }

  /** Asks to be told of changes to these resources, and to the lists. */
  subscribe(...uris: string[]): Promise<void> {
    return this.#request("subscribe()", "subscribe", { uris });
  }

  setLogLevel(level: string): Promise<void> {
    return this.#request("setLogLevel()", "set_log_level", { level });
  }

  /** The first with this method that no earlier wait has given, even if it came before this one. */
  waitForNotification(method: string, options?: RequestOptions): Promise<Notification> {
    return this.#request(
      `waitForNotification(${JSON.stringify(method)})`,
      "notification",
      { method },
      options,
    );
  }

  /** Answers such requests to the server's API from now on, before any earlier stub. Several replies come in turn. */
  stub(request: string, ...replies: Reply[]): void {
    this.#ask("stub", { request, replies });
  }

  /** Leaves only the stubs that `connect` was given. */
  clearStubs(): void {
    this.#ask("clear_stubs");
  }

  get history(): ToolCall[] {
    return this.#ask("get", { name: "history" }).map(({ result, timestamp, ...call }: JsonObject) => ({
      ...call,
      result: result ? toolResultFrom(this.#handle.engine, result) : undefined,
      timestamp: new Date(timestamp),
    }));
  }

  get notifications(): Notification[] {
    return this.#ask("get", { name: "notifications" });
  }

  /** All that the server has made to its API, up to its latest answer. */
  get requests(): UpstreamRequest[] {
    return this.#ask("get", { name: "requests" });
  }

  /** What the server has written, up to its latest answer. */
  get stderr(): string {
    return this.#ask("get", { name: "stderr" });
  }

  /** All that the rules have found, warnings too. */
  get findings(): Finding[] {
    return this.#ask("get", { name: "findings" });
  }

  /** Forgets the calls, the requests, the notifications and stderr. */
  clearHistory(): void {
    this.#ask("clear");
  }

  /** Stops the server, and rejects for a fault that no call has answered for. */
  async close(): Promise<void> {
    await Promise.all([...this.#inFlight].map((cancel) => cancel()));
    await this.#handle.engine.request("clients/close", { client: this.#handle.id });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return disposer(this.disconnect)();
  }

  // The same, under the names that @mcp-apps-kit/testing has.
  readonly callTool = this.call.bind(this) as Client["call"];
  readonly readResource = this.read.bind(this) as Client["read"];
  readonly getPrompt = this.prompt.bind(this);
  readonly getCallHistory = () => this.history;
  readonly disconnect = () => this.close();

  #ask(method: string, params: JsonObject = {}): Json {
    return this.#handle.engine.requestSync(`clients/${method}`, { client: this.#handle.id, ...params });
  }

  #request<T>(
    label: string,
    method: string,
    params: JsonObject,
    { timeout, signal, ...others }: RequestOptions = {},
    convert: (engine: Handle["engine"], sent: Json) => T = (_, sent) => sent,
  ): Promise<T> {
    const unknown = unknownOption(others, "a request");
    if (unknown) return Promise.reject(unknown);
    const { engine, id: client } = this.#handle;
    const request = engine.start(`clients/${method}`, { client, ...params, timeout }, signal);
    const answer = request.answer.then((sent) => convert(engine, sent));
    let abandoned: Promise<Error> | undefined;
    const isInATest = runningTest() !== undefined;
    const abandon = () => {
      if (isInATest) answer.catch(() => {}); // the test fails for it as it ends
      abandoned ??= request
        .cancel()
        .then(() => at(request.site, this.#unanswered(label)))
        .catch((fault: Error) => fault);
      return abandoned;
    };
    const clear = failUnlessCleared(abandon);
    this.#inFlight.add(abandon);
    const onSettled = () => {
      this.#inFlight.delete(abandon);
      if (!abandoned) clear();
    };
    request.answer.then(onSettled, onSettled);
    return answer;
  }

  #unanswered(label: string): Error {
    const stderr = this.#handle.engine.requestSync("files/stderr", { client: this.#handle.id });
    const message =
      `${label} had no answer yet when its test or its client ended. Either an \`await\` is missing, or the test timed out ` +
      "because the server is slow or hangs. With a `timeout` below the test's, mcprig says which." +
      (stderr && `\nstderr: ${stderr}`);
    return new NoVerdict(message, [], "inconclusive");
  }
}
