// Builds dist/: the compiled source, the engine's wheel with the pins of what it needs, and the manual.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const home = fileURLToPath(new URL("..", import.meta.url));
const repository = join(home, "..");
const payload = join(home, "dist", "python");

// `npm pack` prints the tarball's name on stdout, so nothing else may.
function run(program, words, options) {
  const { status } = spawnSync(program, words, { ...options, cwd: home, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(1); // it has said why
}

const compiler = join(home, "node_modules", "typescript", "bin", "tsc");
if (!existsSync(compiler)) {
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--no-dry-run", "--no-json"];
  run(process.execPath, [process.env.npm_execpath, "install", "--prefix", home, ...flags]);
}
rmSync(join(home, "dist"), { recursive: true, force: true });
run(process.execPath, [compiler]);
copyFileSync(join(home, "dist", "properties.d.ts"), join(home, "dist", "properties.d.mts"));

const { findInstaller } = await import("../dist/engine/installer.js");
const { launch } = await import("../dist/engine/system.js");
try {
  run(...launch(findInstaller(process.env).buildWheel(repository, payload), process.env));
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
copyFileSync(join(repository, "constraints.txt"), join(payload, "constraints.txt"));
cpSync(join(repository, "docs"), join(home, "dist", "docs"), { recursive: true });
copyFileSync(join(repository, "LICENSE"), join(home, "dist", "LICENSE"));

const wheel = readdirSync(payload).find((name) => name.endsWith(".whl"));
const hash = createHash("sha256");
for (const name of [wheel, "constraints.txt"]) hash.update(readFileSync(join(payload, name)));
writeFileSync(join(payload, "manifest.json"), JSON.stringify({ wheel, digest: hash.digest("hex") }));
