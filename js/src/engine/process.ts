// The engine's process, from the handshake to its end.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EngineError } from "../errors.js";
import type { Program } from "./program.js";
import { launch } from "./system.js";

const BRIDGE_VERSION = 3;
const VERSION: string = require("../../package.json").version.replace("-dev.", ".dev");
const START_TIMEOUT = 120_000; // uvx may have to download it
const STDERR_KEPT = 3000;

export class EngineProcess {
  /** Rejects if it is no engine that this package can use. */
  readonly ready: Promise<void>;
  /** Says how it ended. */
  readonly ended: Promise<string>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #name: string;

  constructor({ command, env, name }: Program, onLine: (line: string) => void) {
    this.#name = name;
    const [program, words, options] = launch([...command, "bridge"], env);
    this.#child = spawn(program, words, { ...options, windowsHide: true });
    this.#child.stdin.on("error", () => {}); // `ended` says why
    this.ended = this.#end();
    const first = new Promise<string>((resolve) => {
      let receive = (line: string) => {
        receive = onLine;
        resolve(line);
      };
      let start = "";
      this.#child.stdout.setEncoding("utf8").on("data", (text: string) => {
        const lines = text.split("\n");
        lines[0] = start + lines[0];
        start = lines.pop() ?? "";
        for (const line of lines) receive(line);
      });
    });
    this.ready = this.#shakeHands(first);
  }

  write(line: string): void {
    this.#child.stdin.write(`${line}\n`);
  }

  /** It stops its servers, and exits. */
  stop(): void {
    this.#child.stdin.end();
  }

  kill(): void {
    this.stop();
    this.#child.kill("SIGKILL");
  }

  #end(): Promise<string> {
    let stderr = "";
    this.#child.stderr.setEncoding("utf8").on("data", (text) => {
      stderr = (stderr + text).slice(-STDERR_KEPT);
    });
    return new Promise((resolve) => {
      this.#child.on("error", (error) => resolve(`${this.#name} cannot be started: ${error.message}`));
      this.#child.on("close", (status, signal) => {
        const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
        const isOlder = stderr.includes("No such command 'bridge'");
        resolve(isOlder ? this.#mismatch("an older mcprig") : `${this.#name} ${how}\n${stderr}`.trim());
      });
    });
  }

  async #shakeHands(first: Promise<string>): Promise<void> {
    this.write(JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize" }));
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<string>((resolve) => {
      timer = setTimeout(resolve, START_TIMEOUT, `${this.#name} did not answer in ${START_TIMEOUT / 1000} s`);
    });
    const problem = await Promise.race([first.then((line) => this.#problemWith(line)), this.ended, silence]);
    clearTimeout(timer);
    if (problem) {
      this.kill();
      throw new EngineError(problem);
    }
  }

  #problemWith(answer: string): string | undefined {
    try {
      const { bridge, version } = JSON.parse(answer).result;
      if (bridge === BRIDGE_VERSION && version === VERSION) return undefined;
      return this.#mismatch(`mcprig ${version} with bridge ${bridge}`);
    } catch {
      return `${this.#name} does not answer as mcprig does. It wrote: ${JSON.stringify(answer.slice(0, 200))}`;
    }
  }

  #mismatch(found: string): string {
    const needed = `mcprig ${VERSION} with bridge ${BRIDGE_VERSION}`;
    return `${this.#name} is ${found}, and this package needs ${needed}. Unset MCPRIG to use its own engine.`;
  }
}
