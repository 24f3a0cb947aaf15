// What differs between Linux, macOS and Windows. No other file asks which system this is.
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, extname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { EngineError } from "../errors.js";

export type Command = [program: string, ...words: string[]];
type Env = NodeJS.ProcessEnv;
/** The arguments of `spawn` and `execFile`. */
type Launch = [program: string, words: string[], { env: Env; windowsVerbatimArguments?: boolean }];

const IS_WINDOWS = process.platform === "win32";
const BATCH_FILE = /\.(cmd|bat)$/i;
const PROGRAM_ENDINGS = [".com", ".exe", ".bat", ".cmd"];
const IN_USE = ["EPERM", "EACCES", "EBUSY"];
const IN_USE_TRIES = 50;
const IN_USE_INTERVAL = 200;

export const SYSTEM = `${process.platform}-${process.arch}`;
// On Windows, python3 is mostly the Store's stub, and python.org's installer puts only py on PATH.
export const PYTHONS = IS_WINDOWS ? ["py", "python", "python3"] : ["python3", "python"];
export const STOP_SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGHUP", IS_WINDOWS ? "SIGBREAK" : "SIGTERM"];

/** Whether a child in our terminal has had this signal too. On Windows, passing one on would kill it. */
export function reachesChildren(signal: NodeJS.Signals): boolean {
  return IS_WINDOWS || (signal === "SIGINT" && process.stdin.isTTY);
}

/** Windows ignores the case of a name, as in Path, but a copy of `process.env` does not. */
function windowsVariable(env: Env, name: string): string | undefined {
  return env[name] ?? Object.entries(env).find(([key]) => key.toUpperCase() === name)?.[1];
}

/** The same as the engine's own. */
export function usersCache(env: Env): string {
  if (IS_WINDOWS) return windowsVariable(env, "LOCALAPPDATA") || join(homedir(), "AppData", "Local");
  const usual = process.platform === "darwin" ? join("Library", "Caches") : ".cache";
  return env.XDG_CACHE_HOME || join(homedir(), usual);
}

export function pythonIn(environment: string): string {
  return join(environment, ...(IS_WINDOWS ? ["Scripts", "python.exe"] : ["bin", "python"]));
}

/** False too if the Python behind it has gone. Windows has a launcher where the others have a link. */
export function hasPython(environment: string): boolean {
  const isThere = existsSync(pythonIn(environment));
  const config = join(environment, "pyvenv.cfg");
  if (!IS_WINDOWS || !isThere) return isThere;
  const home = existsSync(config) && /^home *= *(.*)/m.exec(readFileSync(config, "utf8"))?.[1];
  return Boolean(home && existsSync(home));
}

export function isProgramFile(path: string): boolean {
  return (IS_WINDOWS ? withEndings(path) : [path]).some(isFile);
}

function withEndings(path: string): string[] {
  return PROGRAM_ENDINGS.includes(extname(path).toLowerCase())
    ? [path]
    : PROGRAM_ENDINGS.map((each) => path + each);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** On Windows, Node looks in the working folder first, and neither finds nor starts a batch file. */
export function launch([named, ...words]: Command, env: Env): Launch {
  if (!IS_WINDOWS) return [named, words, { env }];
  const folders = (windowsVariable(env, "PATH") ?? "").replaceAll('"', "").split(delimiter).filter(Boolean);
  const paths = /[\\/]/.test(named) ? [resolve(named)] : folders.map((folder) => resolve(folder, named));
  const program = paths.flatMap(withEndings).find(isFile) ?? named;
  if (!BATCH_FILE.test(program)) return [program, words, { env }];
  // cmd does not look for % in the value of a variable.
  const MCPRIG_BATCH_LINE = [program, ...words].map(quotedForCmd).join(" ");
  const flags = ["/d", "/v:off", "/s", "/c", '"%MCPRIG_BATCH_LINE%"'];
  const options = { env: { ...env, MCPRIG_BATCH_LINE }, windowsVerbatimArguments: true };
  return [windowsVariable(env, "COMSPEC") ?? "cmd.exe", flags, options];
}

/** A doubled quote keeps cmd inside the string, and is one quote to the program. */
function quotedForCmd(word: string): string {
  if (/[\r\n]/.test(word))
    throw new EngineError("a .cmd or .bat file cannot be given an argument with a line break");
  return /^[\w./:-]+$/.test(word) ? word : `"${word.replace(/(\\*)("|$)/g, "$1$1$2$2")}"`;
}

/** Windows refuses to move or replace a folder while a virus scanner, say, has something in it open. */
export async function onceNotInUse<T>(work: () => T): Promise<T> {
  for (let tries = 1; ; tries += 1) {
    try {
      return work();
    } catch (error) {
      const isInUse = IS_WINDOWS && IN_USE.includes((error as NodeJS.ErrnoException).code ?? "");
      if (!isInUse || tries === IN_USE_TRIES) throw error;
    }
    await sleep(IN_USE_INTERVAL);
  }
}
