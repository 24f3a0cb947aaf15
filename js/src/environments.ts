// A server and its client together, under the names that @mcp-apps-kit/testing has.

import { type Client, connect } from "./client/client.js";
import type { HttpApp } from "./client/http-app.js";
import type { ConnectOptions } from "./client/options.js";
import {
  isProgram,
  type Program,
  type ProgramOptions,
  type RunningServer,
  startServer,
} from "./client/start-server.js";
import { requireNoOthers, UsageError } from "./errors.js";
import { disposer } from "./running-test.js";

/** The history is always kept, so `trackHistory` changes nothing. */
export type TestClientOptions = ConnectOptions & { trackHistory?: boolean };
export type TestClient = Client;

export interface TestServer extends RunningServer {
  /** Its origin, with no path. */
  readonly url: string;
  readonly mcpUrl: string;
}

export interface TestEnvironmentOptions {
  /** An HTTP app, or a program that serves HTTP. */
  app?: HttpApp | Program;
  /** In place of `app`: the MCP endpoint of a server that is running. */
  serverUrl?: string;
  port?: number;
  /** With "v1", the endpoint is /v1/mcp. */
  version?: string;
  clientOptions?: TestClientOptions;
}

export interface TestEnvironment {
  readonly server: TestServer;
  readonly client: Client;
  cleanup(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export function createTestClient(
  server: string | RunningServer,
  options: TestClientOptions = {},
): Promise<Client> {
  const { trackHistory: _, ...others } = options;
  return connect(server, others);
}

export async function startTestServer(
  app: HttpApp | Program | (Program & { readyPattern?: RegExp }),
  options: ProgramOptions = {},
): Promise<TestServer> {
  if (!isProgram(app)) {
    const { timeout: _, ...others } = options; // an app listens at once
    return withOrigin(await startServer(app, others));
  }
  if (typeof app === "string" || !("readyPattern" in app)) return withOrigin(await startServer(app, options));
  const { readyPattern, ...program } = app;
  return withOrigin(await startServer(program as Program, { readyLog: readyPattern, ...options }));
}

function withOrigin(running: RunningServer): TestServer {
  return Object.assign(running, { url: new URL(running.url).origin, mcpUrl: running.url });
}

function alreadyRunning(url: string): TestServer {
  const stop = async () => {};
  return withOrigin({ url, port: Number(new URL(url).port), output: "", stop, [Symbol.asyncDispose]: stop });
}

export async function createTestEnvironment(options: TestEnvironmentOptions): Promise<TestEnvironment> {
  const { app, serverUrl, port, version, clientOptions, ...others } = options;
  requireNoOthers(others, "createTestEnvironment()");
  if (!app === !serverUrl) throw new UsageError("a test environment takes either `app` or `serverUrl`");
  const where = { ...(port !== undefined && { port }), ...(version && { path: `/${version}/mcp` }) };
  const server = app ? await startTestServer(app, where) : alreadyRunning(String(serverUrl));
  // A failure of the server's explains one of the client's, so it takes its place.
  const client = await createTestClient(serverUrl ?? server, clientOptions).catch(async (error) => {
    await server.stop();
    throw error;
  });
  const cleanup = () => client.close().finally(server.stop);
  return { server, client, cleanup, [Symbol.asyncDispose]: disposer(cleanup) };
}

export class TestEnvironmentBuilder {
  #options: TestEnvironmentOptions = {};

  withApp(app: HttpApp | Program): this {
    return this.#with({ app });
  }

  withServerUrl(serverUrl: string): this {
    return this.#with({ serverUrl });
  }

  withPort(port: number): this {
    return this.#with({ port });
  }

  withVersion(version: string): this {
    return this.#with({ version });
  }

  withClientOptions(clientOptions: TestClientOptions): this {
    return this.#with({ clientOptions });
  }

  build(): Promise<TestEnvironment> {
    return createTestEnvironment(this.#options);
  }

  #with(options: TestEnvironmentOptions): this {
    Object.assign(this.#options, options);
    return this;
  }
}
