// The commands that uv, or else Python's own venv and pip, take for each step.
import { spawnSync } from "node:child_process";
import { EngineError } from "../errors.js";
import { type Command, launch, PYTHONS, pythonIn } from "./system.js";

export interface Installer {
  name: string;
  makeEnvironment(folder: string): Command;
  install(folder: string): Command;
  buildWheel(source: string, into: string): Command;
}

const NUMBERED_PYTHONS = [14, 13, 12, 11].map((minor) => `python3.${minor}`);
// Debian leaves ensurepip out of its Python, and a venv then has no pip.
const PATH_IF_USABLE =
  "import sys, venv, ensurepip; assert sys.version_info >= (3, 11); print(sys.executable)";

const UV: Installer = {
  name: "uv",
  makeEnvironment: (folder) => ["uv", "venv", "-q", "--no-project", "--python", ">=3.11", folder],
  install: (folder) => ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", pythonIn(folder)],
  buildWheel: (source, into) => ["uv", "build", "-q", "--wheel", "--no-create-gitignore", "-o", into, source],
};

function withPip(python: string): Installer {
  const pip = (command: string) => ["-I", "-m", "pip", command, "-q", "--disable-pip-version-check"];
  return {
    name: "Python and pip",
    makeEnvironment: (folder) => [python, "-I", "-m", "venv", folder],
    install: (folder) => [pythonIn(folder), ...pip("install")],
    buildWheel: (source, into) => [python, ...pip("wheel"), "--no-deps", "-w", into, source],
  };
}

export function findInstaller(env: NodeJS.ProcessEnv): Installer {
  const answerOf = (...command: Command) => {
    const [program, words, options] = launch(command, env);
    const { status, stdout } = spawnSync(program, words, {
      ...options,
      encoding: "utf8",
      timeout: 30_000,
      windowsHide: true,
    });
    return status === 0 && stdout.trim();
  };
  if (answerOf("uv", "--version")) return UV;
  for (const name of [...PYTHONS, ...NUMBERED_PYTHONS]) {
    // By its path, since a shim such as pyenv's may mean another Python in the cache's folder.
    const python = answerOf(name, "-I", "-X", "utf8", "-c", PATH_IF_USABLE);
    if (python) return withPip(python);
  }
  throw new EngineError(
    "mcprig needs uv (https://docs.astral.sh/uv/) or Python 3.11+ with venv on PATH. Install one, and run again.",
  );
}
