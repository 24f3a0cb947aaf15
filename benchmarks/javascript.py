"""The npm package beside the official SDK's own client, in Vitest and in Jest."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import TRIVIAL, medians

ROOT = Path(__file__).absolute().parents[1]
PACKAGES = ("vitest@4.1.12", "jest@30.5.2", "@modelcontextprotocol/client@2.6.0")
SERVER = json.dumps({"command": TRIVIAL[0], "args": TRIVIAL[1:]})
CALLS = 5000
# Each side's imports, how it connects, and one call with its assertion.
SIDES = {
    "ours": (
        {"mcprig": "connect", "mcprig/RUNNER": ""},
        f"await connect({SERVER})",
        'expect(await client.call("add", { a, b: 1 })).toHaveToolText(String(a + 1));',
    ),
    "theirs": (
        {
            "@modelcontextprotocol/client": "Client",
            "@modelcontextprotocol/client/stdio": "StdioClientTransport",
        },
        f'new Client({{ name: "a", version: "1" }});await client.connect(new StdioClientTransport({SERVER}))',
        'const result = await client.callTool({ name: "add", arguments: { a, b: 1 } });'
        "expect(result.content[0].text).toBe(String(a + 1));",
    ),
}
RUNNERS = {
    "vitest": (["node_modules/vitest/vitest.mjs", "run", "--globals"], 'import {{ {} }} from "{}";'),
    "jest": (["node_modules/jest/bin/jest.js"], 'const {{ {} }} = require("{}");'),
}


def command_for(runner: str, side: str, calls: int) -> list[str]:
    """Its file notes the milliseconds that one call took, in a file of the side's name."""
    (words, statement), (modules, connecting, call) = RUNNERS[runner], SIDES[side]
    imports = {**modules, "node:fs": "appendFileSync"}
    lines = [statement.format(name, module.replace("RUNNER", runner)) for module, name in imports.items()]
    file = Path(f"{runner}-{side}-{calls}.test.js")
    file.write_text(
        "\n".join(lines)
        + f"""
        test("adds", async () => {{
          const client = {connecting};
          const began = performance.now();
          for (let a = 0; a < {calls}; a++) {{ {call} }}
          appendFileSync("{file.stem}.ms", `${{(performance.now() - began) / {calls}}}\\n`);
          await client.close();
        }}, 60_000);
        """
    )
    return ["node", *words, file.name]


def show(what: str, taken: dict[str, float], unit: str) -> None:
    ours, theirs = taken["ours"], taken["theirs"]
    print(f"{what}: {ours:.2f} {unit}, against {theirs:.2f}: {ours - theirs:+.2f}, {ours / theirs:.2f} times")


def compare(runner: str) -> None:
    one_test = medians({side: command_for(runner, side, 1) for side in SIDES}, rounds=15)
    show(f"{runner}, a file with one test", one_test, "s")
    medians({side: command_for(runner, side, CALLS) for side in SIDES}, rounds=5)
    noted = {side: Path(f"{runner}-{side}-{CALLS}.test.ms").read_text().split() for side in SIDES}
    one_call = {side: statistics.median(map(float, times)) for side, times in noted.items()}
    show(f"{runner}, a call with its matcher", one_call, "ms")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    os.environ.pop("MCPRIG", None)
    os.environ["MCPRIG_CACHE"] = f"{scratch}/.cache"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # it has uv
    Path("package.json").write_text("{}")
    subprocess.run(["npm", "pack", "--silent", ROOT / "js"], check=True)
    subprocess.run(["npm", "install", "--silent", *Path().glob("*.tgz"), *PACKAGES], check=True)
    subprocess.run(["node_modules/.bin/mcprig", "--version"], check=True)
    for name in RUNNERS:
        compare(name)
