"""An npm package whose bin starts the sound server."""

import json
from pathlib import Path

from tests.support import command, need

KEY = "sk-made-up-7f3a9c21XyZ"
LAUNCHER = """#!/usr/bin/env node
if (process.argv[2] !== "--serve" || !process.env.API_KEY) throw new Error("it needs --serve and API_KEY");
const [program, ...words] = %s;
require("node:child_process").spawn(program, words, { stdio: "inherit" }).on("exit", process.exit);
"""


def write_package():
    need("npm")
    Path("notes").mkdir()
    Path("notes/package.json").write_text(
        json.dumps({"name": "mcprig-test-notes", "version": "1.0.0", "bin": "cli.js"})
    )
    Path("notes/cli.js").write_text(LAUNCHER % json.dumps(command("legacy")))
