import { UsageError } from "./errors.js";
import { perFile } from "./per-file.js";

type Declare = (name: string, body: () => void | Promise<void>) => unknown;
type TestFunction = Declare & { skip: Declare };

/** What this package needs of a test runner. */
export interface Runner {
  describe: TestFunction;
  test: TestFunction;
  /** Whether `describe` waits for an async body. */
  collectsAsync: boolean;
  /** Tells the test whose code is asking from those that run beside it. */
  currentKey?(): unknown;
  state(): { testPath?: string; snapshotState?: unknown };
}

const file = perFile<{ runner?: Runner }>("runner", () => ({}));

export function useRunner(runner: Runner): void {
  file.runner = runner;
}

/** Without mcprig/vitest or mcprig/jest, the runner's globals serve. */
export function findRunner(): Runner | undefined {
  if (file.runner) return file.runner;
  const [describe, test, expect] = ["describe", "test", "expect"].map((name) =>
    Reflect.get(globalThis, name),
  );
  return describe?.skip && { describe, test, collectsAsync: false, state: () => expect?.getState?.() ?? {} };
}

export function requireRunner(caller: string): Runner {
  const runner = findRunner();
  if (!runner)
    throw new UsageError(`${caller}() needs a runner. Import it from mcprig/vitest or mcprig/jest.`);
  return runner;
}
