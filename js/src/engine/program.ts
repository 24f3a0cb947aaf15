// Which program is mcprig's command line here.
import { ensureInstalled } from "./setup.js";
import { type Command, isProgramFile } from "./system.js";

export interface Program {
  command: Command;
  env: NodeJS.ProcessEnv;
  /** How messages name it. */
  name: string;
}

export async function findProgram(given: NodeJS.ProcessEnv): Promise<Program> {
  // The program starts without it: under npx, `mcprig` is this package, which would start itself for ever.
  const { MCPRIG, ...env } = given;
  const named = MCPRIG?.trim();
  if (!named) {
    return { command: [await ensureInstalled(env), "-I", "-m", "mcprig"], env, name: "mcprig's engine" };
  }
  const command = (isProgramFile(named) ? [named] : wordsOf(named)) as Command;
  return { command, env, name: `the program in MCPRIG (${named})` };
}

/** Quotes keep a path with spaces whole. A backslash is an ordinary character. */
function wordsOf(line: string): string[] {
  return [...line.matchAll(/"([^"]+)"|'([^']+)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
}
