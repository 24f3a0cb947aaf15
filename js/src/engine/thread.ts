// A thread that has the engine's process, for all the files of one test worker. It reads the engine's pipe
// while a matcher blocks the main thread, and no mock or fake timer of a test reaches it.
import { parentPort } from "node:worker_threads";
import type { Attachment, FromFile, ToFile, ToThread } from "./messages.js";
import { EngineProcess } from "./process.js";
import { findProgram } from "./program.js";

const attached = new Set<Attachment>();
let current: Promise<EngineProcess> | undefined;

function post({ port, signal }: Attachment, message: ToFile): void {
  port.postMessage(message);
  Atomics.add(signal, 0, 1);
  Atomics.notify(signal, 0);
}

function detach(file: Attachment, why: string): void {
  attached.delete(file);
  post(file, { ended: why });
  file.port.close();
}

async function start(env: NodeJS.ProcessEnv): Promise<EngineProcess> {
  const engine = new EngineProcess(await findProgram(env), (line) => {
    for (const file of attached) post(file, line); // there are two at most, and each knows its own
  });
  await engine.ready;
  engine.ended.then((how) => {
    current = undefined;
    for (const file of attached) detach(file, how);
  });
  return engine;
}

async function attach(file: Attachment): Promise<void> {
  const heartbeat = setInterval(() => post(file, { isWorking: true }), 1000);
  try {
    current ??= start(file.env);
    const engine = await current;
    for (const other of attached) {
      if (!other.isSandboxed || !file.isSandboxed) continue;
      engine.write(JSON.stringify({ jsonrpc: "2.0", method: "close", params: { scope: other.scope } }));
      detach(other, "its test file has ended");
    }
    attached.add(file);
    file.port.on("message", (sent: FromFile) =>
      typeof sent === "string" ? engine.write(sent) : engine.kill(),
    );
    post(file, { ready: true });
  } catch (error) {
    current = undefined;
    detach(file, (error as Error).message);
  } finally {
    clearInterval(heartbeat);
  }
}

async function stop(stopped: Int32Array): Promise<void> {
  const engine = await current?.catch(() => undefined);
  engine?.stop();
  await engine?.ended;
  Atomics.store(stopped, 0, 1);
  Atomics.notify(stopped, 0);
}

parentPort?.on("message", (sent: ToThread) => ("stopped" in sent ? stop(sent.stopped) : attach(sent)));
