// Runs a server of the official SDK in this process, over a transport whose other end is the engine.
import type { Engine } from "../engine/engine.js";
import { UsageError } from "../errors.js";
import { isObject, type Json, type JsonObject, kindOf } from "../json.js";

/** An `McpServer` or a `Server` of the SDK, 1.x or 2.x. */
export interface SdkServer {
  connect(transport: Json): Promise<void>;
  close(): Promise<void>;
}

export type ServerFactory = (context: { era: "legacy" | "modern" }) => SdkServer | Promise<SdkServer>;

type Serve = (transport: RelayTransport) => Promise<{ close(): Promise<void> }>;

const SDK_2 = "@modelcontextprotocol/server";
const LEGACY = { era: "legacy" } as const;

export function isSdkServer(value: unknown): value is SdkServer {
  return isObject(value) && typeof value.connect === "function" && typeof value.close === "function";
}

function protocolOf(server: SdkServer): JsonObject {
  return Reflect.get(server, "server") ?? server;
}

class RelayTransport {
  onmessage?: (message: unknown) => void;
  onclose?: () => void;
  #isClosed = false;

  constructor(
    private readonly tell: (method: string, params?: JsonObject) => void,
    private readonly onClosed: () => void,
  ) {}

  async start(): Promise<void> {}

  async send(message: unknown): Promise<void> {
    try {
      this.tell("message", { text: JSON.stringify(message) });
    } catch (error) {
      this.tell("output", { text: `a message could not be sent: ${error}` }); // the SDK would keep it quiet
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.onclose?.();
    this.onClosed();
  }
}

/** One of the engine's connections. Its events are taken in turn, since a server starts asynchronously. */
function openConnection(engine: Engine, connection: number, serve: Serve) {
  const tell = (method: string, params = {}) => engine.notify(`relay/${method}`, { connection, ...params });
  const fail = (error: Json) => tell("ended", { failure: String(error?.stack ?? error) });
  let isClosing = false;
  const transport = new RelayTransport(tell, () => isClosing || tell("ended"));
  const served = serve(transport);
  served.catch(fail);
  const inTurn = (work: (server: Awaited<typeof served>) => unknown) =>
    served.then(work, () => {}).catch(fail);
  return {
    deliver: (text: string) => inTurn(() => transport.onmessage?.(JSON.parse(text))),
    close: () =>
      inTurn(async (server) => {
        isClosing = true;
        await server.close();
        tell("ended");
      }),
  };
}

/** The SDK's own entry, which speaks both eras. It must be of the same copy of the SDK as the server. */
async function stdioEntryFor(server: SdkServer): Promise<Json> {
  const protocol = protocolOf(server);
  if (!("getNegotiatedProtocolVersion" in protocol)) return undefined; // it is of 1.x
  try {
    const load = require.cache[require.resolve(SDK_2)] ? require : (name: string) => import(name);
    return protocol instanceof (await load(SDK_2)).Server && (await load(`${SDK_2}/stdio`)).serveStdio;
  } catch {
    return undefined; // a bundle has its own copy
  }
}

async function servingOf(source: SdkServer | ServerFactory): Promise<Serve> {
  const isFactory = typeof source === "function";
  if (isFactory && source.length > 1) throw new UsageError("an HTTP app goes to startServer() first");
  const first = isFactory ? await source(LEGACY) : source;
  if (!isSdkServer(first)) {
    const hint = isSdkServer(Reflect.get(Object(first), "server")) ? " Return its `server`." : "";
    throw new UsageError(`the function gave ${kindOf(first)}, and not a server of the MCP SDK.${hint}`);
  }
  if (protocolOf(first).transport) {
    throw new UsageError(
      "that server object is connected already, by an earlier connect() or by its own module. " +
        "Give connect() a function that makes a new one, and does not connect it.",
    );
  }
  const unused = isFactory && source.length > 0 ? [] : [first]; // one that asks for the era is told the real one
  const next: ServerFactory = (context) => unused.pop() ?? (isFactory ? source(context) : source);
  const serveStdio = isFactory && (await stdioEntryFor(first));
  if (serveStdio) return async (transport) => serveStdio(next, { transport });
  return async (transport) => {
    const server = await next(LEGACY);
    await server.connect(transport);
    return server;
  };
}

/** Gives the engine's name for it. */
export async function serveInProcess(engine: Engine, source: SdkServer | ServerFactory): Promise<JsonObject> {
  const serve = await servingOf(source);
  const connections = new Map<number, ReturnType<typeof openConnection>>();
  const onEvent = (event: "open" | "message" | "close", id: number, text = "") => {
    if (event === "open") connections.set(id, openConnection(engine, id, serve));
    if (event === "message") connections.get(id)?.deliver(text);
    if (event === "close") {
      connections.get(id)?.close();
      connections.delete(id);
    }
  };
  return { serve: engine.callback(onEvent), label: "a server object" };
}
