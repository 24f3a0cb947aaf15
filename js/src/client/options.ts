import type { JsonObject } from "../json.js";

/** A fixed answer, or a function of the request's params. What it throws, the call rejects with. */
type Answer<T> = T | ((params: JsonObject) => T | Promise<T>);

/** As a spec's `reply`, so `delay` is in seconds. */
export interface Reply {
  status?: number;
  json?: unknown;
  text?: string;
  file?: string;
  headers?: Record<string, string>;
  delay?: number;
  fault?: "reset" | "hang" | "truncated";
}

export interface Stub {
  /** Such as "GET https://api.example.com/users/*". */
  request: string;
  reply: Reply | Reply[];
  [field: string]: unknown;
}

/** What holds for any server, also for a spec's own. Times are in milliseconds. */
export interface RuleOptions {
  /** A revision, "legacy" or "modern". */
  protocol?: string;
  /** For one request. The default is 30 s. */
  timeout?: number;
  startupTimeout?: number;
  maxMessageMb?: number;
  /** Fail on warnings too. */
  strict?: boolean;
  /** Accept the findings of each `RULE` or `RULE:SUBJECT`. */
  ignore?: readonly string[];
}

export interface ServerOptions extends RuleOptions {
  /** A command gets these, and a minimal environment as in many hosts. */
  env?: Record<string, string | undefined>;
  inheritEnv?: boolean;
  cwd?: string;
  sandbox?: boolean;
  headers?: Record<string, string>;
  /** A bearer token, or OAuth client credentials. */
  auth?: string | { clientId: string; clientSecret: string; scopes?: string[]; tokenUrl?: string };
  transport?: "http" | "sse";
  proxy?: string;
  caCert?: string;
  /** Declare that apps can be shown. */
  apps?: boolean;
}

export interface ConnectOptions extends ServerOptions {
  /** Stand in for the API behind a command: `true`, stubs, or a spec's `upstream`. */
  upstream?: boolean | readonly Stub[] | JsonObject;
  /** Folders or URIs. */
  roots?: Answer<readonly (string | { uri: string; name?: string })[]>;
  /** A text, or a whole result. */
  sampling?: Answer<string | JsonObject>;
  /** The form's values, "decline" or "cancel". */
  elicitation?: Answer<"accept" | "decline" | "cancel" | JsonObject>;
  /** The modes to declare. The default is both. */
  elicitationModes?: readonly ("form" | "url")[];
}

export interface CallOptions extends RequestOptions {
  /** Ask for a task, and follow it to its end. With "cancel", it is cancelled as soon as it has started. */
  task?: boolean | "cancel";
}

export interface RequestOptions {
  /** In milliseconds. */
  timeout?: number;
  /** Aborting it cancels the request at the server too. */
  signal?: AbortSignal;
}
