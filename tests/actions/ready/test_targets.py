"""What a folder, a file or a server implies."""

from pathlib import Path

import pytest

from mcprig.actions.ready.targets import request_for
from mcprig.core.target import Command, Endpoint, Server
from tests.support import mcprig

SERVERS = {
    None: None,
    "url": Server(target=Endpoint(url="http://127.0.0.1:1/mcp"), label="", words=""),
    "command": Server(target=Command(argv=("node",)), label="", words=""),
}


@pytest.mark.parametrize(
    ("files", "path", "server", "targets"),
    [
        ("package.json", None, None, "package"),
        ("pyproject.toml server.json", None, None, "package registry"),
        ("server.json", ".", None, "registry"),
        ("package.json server.json", "server.json", None, "registry"),
        ("package.json other.json", "other.json", None, "registry"),
        ("package.json server.json", "package.json", None, "package registry"),
        ("package.json server.json", None, "url", "claude chatgpt"),
        ("package.json", ".", "url", "package claude chatgpt"),
        ("package.json", None, "command", "package"),
        ("", None, "command", "claude chatgpt"),
    ],
)
def test_the_targets_that_are_implied(files, path, server, targets):
    for name in files.split():
        Path(name).write_text("{}")
    assert request_for((), path and Path(path), SERVERS[server]).targets == tuple(targets.split())


def test_named_targets_come_once_and_in_order():
    assert request_for(["chatgpt", "package", "chatgpt"], None, None).targets == ("package", "chatgpt")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ((), "it has no package.json, pyproject.toml or server.json"),
        (("nowhere",), "there is no such folder or file"),
        (("node", "server.js"), "A server's command goes after --"),
        (("mcprig.yaml",), "A spec goes after --spec"),
        (("--for", "package", "--cwd", "."), "--cwd applies only to a server that you name"),
        (("--arg", "x", "http://127.0.0.1:1/mcp"), "--bin and --arg are for the packaged server"),
        (("--for", "cursor"), "'package', 'registry', 'claude', 'chatgpt'"),
    ],
)
def test_what_is_wrong_is_named(words, says):
    Path("mcprig.yaml").touch()
    run = mcprig("ready", *words)
    assert (run.code, says in run.err) == (2, True), run.err
