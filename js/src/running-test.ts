// The test that is running, if mcprig/vitest or mcprig/jest is there to say. It fails for what it leaves undone.
import { runningEngine } from "./engine/engine.js";
import { at, McprigError, UsageError } from "./errors.js";
import { perFile } from "./per-file.js";

export interface PendingRequest {
  /** Cancels it, and gives the error for the test that has left it. */
  abandon(): Promise<Error>;
}

export class RunningTest {
  readonly pending = new Set<PendingRequest>();
  /** What nothing has looked at yet, with the error for it. */
  readonly unread = new Map<object, Error>();
  snapshots = 0;

  constructor(
    readonly name: string,
    readonly expectsFailure = false,
  ) {}
}

/** What this package needs of a test runner. */
export interface Runner {
  describe: TestFunction;
  test: TestFunction;
  /** Whether `describe` waits for an async body. */
  collectsAsync: boolean;
  /** Among concurrent tests, nothing says whose a call is. */
  isConcurrent?(): boolean;
  state(): { testPath?: string; snapshotState?: unknown };
}

type Declare = (name: string, body: () => void | Promise<void>) => unknown;
export type TestFunction = Declare & { skip: Declare };

const file = perFile<{ runner?: Runner; test?: RunningTest }>("test", () => ({}));

export function useRunner(runner: Runner): void {
  file.runner = runner;
}

/** Without mcprig/vitest or mcprig/jest, the runner's globals serve. */
export function findRunner(): Runner | undefined {
  const [describe, test, expect] = ["describe", "test", "expect"].map((name) =>
    Reflect.get(globalThis, name),
  );
  if (file.runner || !describe?.skip) return file.runner;
  return { describe, test, collectsAsync: false, state: () => expect?.getState?.() ?? {} };
}

export function requireRunner(user: string): Runner {
  const runner = findRunner();
  if (!runner) throw new UsageError(`${user}() needs a runner. Import it from mcprig/vitest or mcprig/jest.`);
  return runner;
}

export function runningTest(): RunningTest | undefined {
  return file.runner?.isConcurrent?.() ? undefined : file.test;
}

export function beginTest(test: RunningTest | undefined): void {
  file.test = test;
}

export async function endTest(): Promise<void> {
  const { pending = [], unread } = file.test ?? {};
  file.test = undefined;
  const errors = [
    ...(unread?.values() ?? []),
    ...(await Promise.all([...pending].map((each) => each.abandon()))),
  ];
  await verifyServers().catch((error: Error) => errors.unshift(error));
  const [first, ...others] = errors;
  if (!first || others.length === 0) return first && Promise.reject(first);
  const messages = new Set(errors.map((each) => each.message));
  throw at(first, new McprigError([...messages].join("\n\n")));
}

/** Throws for what no call has answered for, such as a crash after the last answer. */
export async function verifyServers(): Promise<void> {
  await runningEngine()?.request("files/verify");
}

/** The test fails with `message` unless it reads a property of what this gives. */
export function mustBeRead<T extends object>(value: T, message: string): T {
  const unread = runningTest()?.unread;
  if (!unread) return value;
  unread.set(value, new UsageError(message));
  return new Proxy(value, {
    get(target, key) {
      if (Object.hasOwn(target, key)) unread.delete(value);
      return Reflect.get(target, key);
    },
  });
}
