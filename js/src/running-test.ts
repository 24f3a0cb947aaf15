// The test that is running, if mcprig/vitest or mcprig/jest is there to say. It fails for what it leaves undone.
import { runningEngine } from "./engine/engine.js";
import { at, McprigError, NoVerdict, UsageError } from "./errors.js";
import { perFile } from "./per-file.js";
import { findRunner } from "./runner.js";

/** Asked as the test ends, for the error that it is to fail with. */
export type Unfinished = () => Error | Promise<Error>;

export class RunningTest {
  readonly unfinished = new Set<Unfinished>();
  snapshots = 0;
  /** Another test has run beside it. */
  hasOverlapped = false;

  constructor(
    readonly name: string,
    readonly expectsFailure = false,
  ) {}
}

const running = perFile("tests", () => new Map<unknown, RunningTest>());

/** Of concurrent tests, only Jest 30 can say which one is asking. */
export function runningTest(): RunningTest | undefined {
  const runner = findRunner();
  if (runner?.currentKey) return running.get(runner.currentKey());
  const [only] = running.values();
  return only?.hasOverlapped ? undefined : only;
}

export function beginTest(key: unknown, test: RunningTest): void {
  running.set(key, test);
  if (running.size === 1) return;
  for (const each of running.values()) each.hasOverlapped = true;
}

export async function endTest(key: unknown): Promise<void> {
  const test = running.get(key);
  if (!test) return;
  const errors = await Promise.all([...test.unfinished].map((explain) => explain()));
  running.delete(key);
  // Beside another test, a server's fault may be that one's. It is left for `close`, or for the file's end.
  if (!test.hasOverlapped) await verifyServers().catch((error: Error) => errors.unshift(error));
  const [first, ...others] = errors;
  if (!first) return;
  if (others.length === 0) throw first;
  throw at(first, new McprigError([...new Set(errors.map((each) => each.message))].join("\n\n")));
}

export async function endFile(): Promise<void> {
  runningEngine()?.stopWaiting(); // a hook that has timed out may have left a request
  await verifyServers();
}

/** Throws for what no call has answered for, such as a crash after the last answer. */
async function verifyServers(): Promise<void> {
  await runningEngine()?.request("files/verify");
}

/** The test fails as it ends, unless the function that this gives has been called. */
export function failUnlessCleared(explain: Unfinished): () => void {
  const unfinished = runningTest()?.unfinished.add(explain);
  return () => unfinished?.delete(explain);
}

export function mustBeAwaited<T>(what: string, work: Promise<T>): Promise<T> {
  const message = `${what} had not finished when the test ended. Either an \`await\` is missing, or the test timed out.`;
  const error = new NoVerdict(message, [], "inconclusive");
  const clear = failUnlessCleared(() => {
    awaited.catch(() => {}); // nobody is left to hear of it
    return at(error, error);
  });
  const awaited = work.finally(clear);
  return awaited;
}

const SAYS_NOTHING = new Set(["name", "total", "skipped", "duration", "usage", "explanation"]);

/** For an outcome that holds its failures, and throws none. The test fails unless it looks at them. */
export function mustBeRead<T extends { pass: boolean }>(outcome: T, message: string): T {
  if (outcome.pass) return outcome;
  const error = new UsageError(message);
  const clear = failUnlessCleared(() => error);
  return new Proxy(outcome, {
    get(target, key) {
      if (Object.hasOwn(target, key) && !SAYS_NOTHING.has(String(key))) clear();
      return Reflect.get(target, key);
    },
  });
}

/** For `await using`. If the test has failed too, throwing would hide both errors in a SuppressedError. */
export function disposer(close: () => Promise<void>): () => Promise<void> {
  return () => {
    const test = runningTest();
    return test ? close().catch((error) => void test.unfinished.add(() => error)) : close();
  };
}
