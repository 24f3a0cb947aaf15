// Which program is mcprig's command line here.
import { existsSync } from "node:fs";
import type { Command } from "./installer.js";
import { ensureInstalled } from "./setup.js";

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
  const command = (existsSync(named) ? [named] : named.split(/\s+/)) as Command;
  return { command, env, name: `the program in MCPRIG (${named})` };
}
