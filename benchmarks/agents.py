"""What mcprig adds to an agent CLI's own run, and what its proxy adds to a call."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from measure import MCPRIG, TRIVIAL

import mcprig
from mcprig.agents.clis.adapter import CliContext
from mcprig.agents.naming import cli_named
from mcprig.sandbox.installs import find_node

ROUNDS, TRIALS, CALLS = 5, 5, 2000
SCRIPT = [{"steps": [{"call": "add", "with": {"a": 1, "b": 2}}, {"say": "${result}"}]}]
PROMPT = "What is 1 + 2?"


def own_run(name: str, model: str, server: str) -> float:
    """The same command line and settings, with no sandbox, proxy or gateway."""
    cli = cli_named(name)
    modules, node = (
        asyncio.run(cli.install(print)) / "node_modules",
        find_node(cli.adapter.oldest_node).program,
    )
    with tempfile.TemporaryDirectory() as home:
        places = {"home": home, "modules": str(modules), "installed": modules, "node": str(node)}
        access = {"gateway": model.removesuffix("/v1"), "key": "k", "model": "m", "api": cli.adapter.apis[-1]}
        turn = {"system": None, "session": str(uuid.uuid4()), "earlier": None, "max_tokens": 4096}
        tools = {"servers": {"sut": server}, "has_tool_search": False, "has_own_tools": True}
        invocation = cli.adapter.invoke(CliContext(**places, **access, **turn, **tools))
        for file, content in invocation.files.items():
            Path(home, file).parent.mkdir(parents=True, exist_ok=True)
            Path(home, file).write_text(content)
        env, began = {"HOME": home, "PATH": os.defpath} | invocation.env, time.perf_counter()
        done = subprocess.run(
            invocation.argv, input=PROMPT, env=env, cwd=home, capture_output=True, text=True
        )
        assert "add" in done.stdout, done.stderr
        return time.perf_counter() - began


def our_trial(name: str, model: str, server: str) -> float:
    """A trial's share of a run, without mcprig's own start."""
    api = cli_named(name).adapter.apis[-1]
    entry = {"base_url": model, "model": "m"} | (
        {"provider": "anthropic"} if api == "messages" else {"api": api}
    )
    test = {"name": "sum", "ask": PROMPT, "expect": {"calls": ["add"]}}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "models": {"m": entry}, "tests": [test]}))
    flags = f"run --json --models m --concurrency 1 --runs {TRIALS} --agents {name}"
    return json.loads(subprocess.check_output([*MCPRIG, *flags.split()]))["duration_ms"] / 1000 / TRIALS


def one_call(client: mcprig.Client) -> float:
    return client.call("add", a=1, b=2).duration


with tempfile.TemporaryDirectory() as folder:
    over_http = [sys.executable, str(Path(__file__).absolute().with_name("trivial_http.py"))]
    os.chdir(folder)
    with (
        subprocess.Popen(over_http, stdout=subprocess.PIPE, text=True) as http,
        mcprig.ScriptedModel(SCRIPT) as scripted,
    ):
        try:
            url = http.stdout.readline().strip()
            for agent in ("claude-code", "codex", "pi"):
                pairs = [
                    (own_run(agent, scripted.url, url), our_trial(agent, scripted.url, url))
                    for _ in range(ROUNDS)
                ]
                own, ours = map(statistics.median, zip(*pairs, strict=True))
                print(f"{agent}: {own:.2f} s alone, {ours:.2f} s as a trial: {ours - own:+.2f} s", flush=True)
        finally:
            http.terminate()
    with (
        mcprig.connect(TRIVIAL) as direct,
        mcprig.connect([*MCPRIG, "record", "--no-spec", "--", *TRIVIAL]) as proxy,
    ):
        pairs = [(one_call(direct), one_call(proxy)) for _ in range(CALLS)]
        plain, proxied = (statistics.median(each) * 1000 for each in zip(*pairs, strict=True))
        print(f"a call: {plain:.2f} ms direct, {proxied:.2f} ms through the proxy: {proxied - plain:+.2f} ms")
