"""How a project's server starts."""

import json
from pathlib import Path

import pytest

from mcprig.drafting.project import detect_project


@pytest.mark.parametrize(
    ("start", "command"),
    [
        ("node --env-file=.env --no-warnings server.js", "node --env-file=.env --no-warnings server.js"),
        ("node --watch --inspect=9229 server.js", "node server.js"),
        ("tsx src/server.ts", "npx tsx src/server.ts"),
        ("make serve", "node index.js"),
    ],
)
def test_the_start_script_comes_before_main(start, command):
    Path("package.json").write_text(json.dumps({"main": "index.js", "scripts": {"start": start}}))
    assert detect_project().command == tuple(command.split())
