/** One problem that a rule or a matcher has found, with the fields that it has in mcprig's JSON. */
export interface Finding {
  rule: string;
  level: "error" | "warning" | "info";
  blame: "server" | "agent" | "test" | "environment" | "evidence";
  subject: string | null;
  message: string;
  fix: string;
  suppressed: boolean;
  stderr: string | null;
  [field: string]: unknown;
}

export type Verdict = "passed" | "failed" | "error" | "inconclusive" | "skipped";

export class McprigError extends Error {
  // Not enumerable, or a runner would print them below the message, which says the same.
  declare readonly findings: Finding[];
  /** What a spec's test would get for this. */
  declare readonly verdict: Verdict;

  constructor(message: string, findings: Finding[] = [], verdict: Verdict = "failed") {
    super(message);
    Object.defineProperties(this, {
      name: { value: new.target.name, writable: true, configurable: true },
      findings: { value: findings },
      verdict: { value: verdict },
    });
  }
}

/** The server broke a rule, crashed or did not answer. */
export class ServerFault extends McprigError {}

/** A result, or what an agent did, is not what the test expects. */
export class ExpectationFailed extends McprigError {}

/** Something other than the server is in the way, such as the network or a missing token. */
export class NoVerdict extends McprigError {}

/** The test is wrong: an unlisted tool, a bad option, an expectation that could never fail. */
export class UsageError extends McprigError {}

/** mcprig's engine could not be set up, is of another version, or has died. */
export class EngineError extends McprigError {
  constructor(message: string) {
    super(message, [], "error");
  }
}

/** A JSON-RPC error of the engine's. */
export interface ErrorObject {
  message: string;
  data?: { kind: string; verdict?: Verdict; findings?: Finding[]; key?: string };
}

const KINDS: Record<string, typeof McprigError> = { ServerFault, ExpectationFailed, NoVerdict, UsageError };

export function errorFrom({ message, data }: ErrorObject): McprigError {
  const kind = data?.kind === "Cancelled" ? NoVerdict : KINDS[data?.kind ?? ""];
  return kind ? new kind(message, data?.findings, data?.verdict) : new EngineError(message);
}

/** Gives the error the stack of `site`, so that a runner shows the test's line for it. */
export function at<E extends Error>(site: Error, error: E): E {
  const { stack = "", message } = site;
  const lines = stack.slice(stack.indexOf(message) + message.length).split("\n");
  const frames = lines.filter((line) => /^\s+at /.test(line) && !line.includes(__dirname));
  error.stack = [`${error.name}: ${error.message}`, ...frames].join("\n");
  return error;
}

/** JavaScript would let a misspelt option pass unnoticed. */
export function unknownOption(rest: object, where: string): UsageError | undefined {
  const [name] = Object.keys(rest);
  return name === undefined ? undefined : new UsageError(`${where} has no option ${JSON.stringify(name)}`);
}

export function requireNoOthers(rest: object, where: string): void {
  const unknown = unknownOption(rest, where);
  if (unknown) throw unknown;
}
