// Installs the engine's wheel into the user's cache, once for each build of the package.
import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, writeSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { EngineError } from "../errors.js";
import { findInstaller } from "./installer.js";
import { withLock } from "./lock.js";
import { type Command, hasPython, launch, onceNotInUse, pythonIn, SYSTEM, usersCache } from "./system.js";

const PAYLOAD = join(__dirname, "..", "python");
// With this file in its environment, the engine installs its other extras when they are first needed.
const PINS = "mcprig-constraints.txt";
const STEP_TIMEOUT = 900_000;
const PROGRESS_INTERVAL = 10_000;

function say(text: string): void {
  try {
    writeSync(2, `mcprig: ${text}\n`); // a thread's process.stderr would wait for the blocked main thread
  } catch {
    // A full or closed stderr must not end the installation.
  }
}

function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.MCPRIG_CACHE || join(usersCache(env), "mcprig"));
}

/** The Python that has the engine. */
export async function ensureInstalled(env: NodeJS.ProcessEnv): Promise<string> {
  const { wheel, digest } = JSON.parse(readFileSync(join(PAYLOAD, "manifest.json"), "utf8"));
  const home = join(cacheFolder(env), `engine-${SYSTEM}-${digest.slice(0, 12)}`);
  if (hasPython(home)) return pythonIn(home);
  try {
    mkdirSync(dirname(home), { recursive: true });
    await withLock(`${home}.lock`, async (scratch) => {
      if (!hasPython(home)) await install(join(PAYLOAD, wheel), join(scratch, "engine"), home, env);
    });
  } catch (error) {
    if (error instanceof EngineError) throw error;
    const cause = (error as Error).message;
    throw new EngineError(`mcprig cannot set up its engine: ${cause}. MCPRIG_CACHE can name another folder.`);
  }
  return pythonIn(home);
}

/** It is built in `staging`, so `home` never holds half an installation. */
async function install(wheel: string, staging: string, home: string, env: NodeJS.ProcessEnv): Promise<void> {
  const installer = findInstaller(env);
  const began = performance.now();
  const elapsed = () => `${Math.round((performance.now() - began) / 1000)} s`;
  say(`setting up its engine with ${installer.name}, once, in ${home}`);
  const progress = setInterval(() => say(`still installing, after ${elapsed()}`), PROGRESS_INTERVAL);
  try {
    await run(installer.makeEnvironment(staging), dirname(staging), env);
    copyFileSync(join(PAYLOAD, "constraints.txt"), join(staging, PINS));
    await run([...installer.install(staging), "--constraint", PINS, `${wheel}[evals]`], staging, env);
  } finally {
    clearInterval(progress);
  }
  if (hasPython(home)) return; // this process was stopped for so long that another took over
  await onceNotInUse(() => rmSync(home, { recursive: true, force: true }));
  await onceNotInUse(() => renameSync(staging, home));
  say(`ready, after ${elapsed()}`);
}

async function run(command: Command, cwd: string, env: NodeJS.ProcessEnv): Promise<void> {
  const [program, words, options] = launch(command, env);
  try {
    await promisify(execFile)(program, words, { ...options, cwd, timeout: STEP_TIMEOUT, windowsHide: true });
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string };
    const said = (stderr?.trim() || message).split("\n").slice(-15).join("\n");
    throw new EngineError(`mcprig could not install its engine. Check the network, and run again.\n${said}`);
  }
}
