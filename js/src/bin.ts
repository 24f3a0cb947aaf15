#!/usr/bin/env node
// `npx mcprig`: the engine's own command line.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { findProgram } from "./engine/program.js";
import { launch, reachesChildren, STOP_SIGNALS } from "./engine/system.js";

const NO_VERDICT = 3;

function fail(message: string): never {
  console.error(message);
  process.exit(NO_VERDICT);
}

async function main(): Promise<void> {
  const { command, env, name } = await findProgram(process.env);
  const [program, words, options] = launch([...command, ...process.argv.slice(2)], env);
  const child = spawn(program, words, { ...options, stdio: "inherit" });
  child.on("error", (error) => fail(`${name} cannot be started: ${error.message}`));
  child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));
  for (const signal of STOP_SIGNALS) {
    // A terminal sends Ctrl-C to the child itself, and a second one would cost it its report.
    process.on(signal, () => reachesChildren(signal) || child.kill(signal));
  }
}

main().catch((error: Error) => fail(error.message));
