// Serves an HTTP app of this process on loopback.
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { UsageError } from "../errors.js";
import { isObject, type Json } from "../json.js";

type Listener = (request: Json, response: Json, next: (error?: unknown) => void) => unknown;

/** A request listener such as an Express app, an `http.Server`, or an app of Hono, Koa, Fastify or mcp-apps-kit. */
export type HttpApp =
  | Listener
  | { listen: Json; address: Json }
  | { fetch(request: Json): unknown }
  | { callback(): Listener }
  | { handler(): Listener }
  | { ready(): unknown; server: Json };

export interface Listening {
  port: number;
  /** What the app has thrown. */
  errors: unknown[];
  close(): Promise<void>;
}

async function throughFetch(app: Json, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const headers = Object.entries(request.headersDistinct).map(([name, values = []]) => [
    name,
    values.join(", "),
  ]);
  const body = request.method === "GET" || request.method === "HEAD" ? null : Readable.toWeb(request);
  const init: Json = { method: request.method, headers, body, duplex: "half", signal: gone.signal };
  const answer: Response = await app.fetch(new Request(`http://${request.headers.host}${request.url}`, init));
  response.writeHead(answer.status, [...answer.headers].flat()).flushHeaders();
  await pipeline(answer.body ? Readable.fromWeb(answer.body) : [], response).catch((error) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error; // a client may leave an event stream
  });
}

function listenerOf(app: Json): Listener {
  if (typeof app === "function" && app.length > 1) return app;
  if (typeof app?.fetch === "function") return (request, response) => throughFetch(app, request, response);
  if (typeof app?.callback === "function") return app.callback();
  if (typeof app?.handler === "function") return app.handler();
  throw new UsageError(
    "startServer() takes a command or an HTTP app: a request listener, an http.Server, or an object with " +
      "fetch(). A server of the MCP SDK, or a function that makes one, goes to connect().",
  );
}

async function serverOf(app: Json, errors: unknown[]): Promise<Server> {
  if (typeof app?.ready === "function" && app.server) {
    await app.ready();
    return app.server;
  }
  if (isObject(app) && "listening" in app) return app as Server;
  const listener = listenerOf(app);
  return createServer(async (request, response) => {
    // Express and Connect leave to this what none of their own handlers has taken.
    const finish = (error?: Json) => {
      const status = error ? (error.status >= 400 && error.status < 500 ? error.status : 500) : 404;
      if (status === 500) errors.push(error);
      if (response.headersSent) response.destroy();
      else response.writeHead(status).end();
    };
    try {
      await listener(request, response, finish);
    } catch (error) {
      finish(error ?? new Error("the app has thrown"));
    }
  });
}

export async function listen(app: HttpApp, port: number): Promise<Listening> {
  const errors: unknown[] = [];
  const server = await serverOf(app, errors);
  if (server.listening) throw new UsageError("that server is listening already. Give connect() its URL.");
  // One that nobody stops must not keep the runner alive.
  server.unref().on("connection", (socket: Socket) => socket.unref());
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    errors,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
