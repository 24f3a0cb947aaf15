// A lock among processes. It is a folder, whose owner touches it for as long as it lives.
import { mkdirSync, mkdtempSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onceNotInUse } from "./system.js";

const TOUCH_INTERVAL = 1000;
const STALE_AFTER = 15_000;
const POLL_INTERVAL = 100;
const WHOLE = { recursive: true, force: true, maxRetries: 5 };

function tryToTake(lock: string): boolean {
  try {
    mkdirSync(lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  const touched = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
  try {
    if (Math.abs(Date.now() - touched) > STALE_AFTER) rmSync(lock, WHOLE);
  } catch (error) {
    // The installer of an owner that was killed may still be writing there.
    if ((error as NodeJS.ErrnoException).code !== "ENOTEMPTY") throw error;
  }
  return false;
}

/** `work` gets a folder inside the lock, so what a killed owner leaves is removed by the next. */
export async function withLock(lock: string, work: (scratch: string) => Promise<void>): Promise<void> {
  while (!(await onceNotInUse(() => tryToTake(lock)))) await sleep(POLL_INTERVAL);
  const scratch = mkdtempSync(join(lock, "owner-"));
  const isOurs = () => statSync(scratch, { throwIfNoEntry: false }) !== undefined;
  const touching = setInterval(() => isOurs() && utimesSync(lock, new Date(), new Date()), TOUCH_INTERVAL);
  try {
    await work(scratch);
  } finally {
    clearInterval(touching);
    if (isOurs()) rmSync(lock, WHOLE);
  }
}
