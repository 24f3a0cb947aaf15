"""A CLI that cannot do its part, and plans that cannot run."""

import asyncio
import os
import socket
import subprocess
from contextlib import suppress

import aiohttp
import psutil
import pytest

from mcprig.agents.proxy_server import ProxyServer
from mcprig.models.gateway import ModelGateway
from tests.agents.support import BROKEN, broken_cli, install, write_for_clis
from tests.engine.evals.every_outcome import PRICE, WAITS, waiting_after_the_order
from tests.engine.evals.support import ORDER, entry, errors, expects, part, run, trial, write
from tests.support import MCPRIG, mcprig, processes_in, wait_until
from tests.systems import INTERRUPTIBLE, interrupt, linux_only

NEVER = {"Buy nothing": expects(never=["place_order"])}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("console.error('last words'); process.exit(7)", "7"),
        ("console.error('last words'); setInterval(() => {}, 1000)", "did not end within 3 s"),
        ("console.log('last words')", "without asking its model"),
    ],
)
def test_a_broken_cli_is_an_error_with_its_last_output(scripted, folder, script, says):
    write_for_clis(scripted(part(".", "Fine.")), NEVER)
    finished = run("--agents", BROKEN, "--models", "responses", "--agent-timeout", 3, env=broken_cli(script))

    (finding,) = finished.findings("agent-runs")
    assert finished.code == 3
    assert errors(finished) == {("agent-runs", "environment")}
    assert says in finding["message"]
    assert "last words" in finding["stderr"]
    assert processes_in(folder) == []


def test_a_missing_cli_says_how_to_get_it(scripted):
    write_for_clis(scripted(part(".", "Fine.")), NEVER)
    finished = run("--agents", "codex@0.0.2", "--models", "responses", env=broken_cli(""))

    assert finished.code == 3
    assert "mcprig setup codex@0.0.2" in finished.findings("agent-runs")[0]["fix"]


def test_cancelling_ends_the_whole_tree_in_the_sandbox(scripted):
    write_for_clis(scripted(part(".", "Fine.")), NEVER)
    env = os.environ | broken_cli("require('child_process').spawn('sleep', ['600'], {detached: true})")
    words = [*MCPRIG, "run", "--agents", BROKEN, "--models", "responses"]
    with subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL, **INTERRUPTIBLE) as process:

        def tree_with_its_sleeper():
            with suppress(psutil.NoSuchProcess):
                tree = psutil.Process(process.pid).children(recursive=True)
                return any(each.name() == "sleep" for each in tree) and tree

        try:
            tree = wait_until(tree_with_its_sleeper)
        finally:
            interrupt(process)

    assert process.returncode == 130
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in tree))


def test_a_key_is_for_one_model_and_ends_with_its_trial():
    async def statuses():
        gateway = ModelGateway(None, "chat", "m", lambda passage: False)
        proxy, listener = ProxyServer(bytes, gateway), socket.create_server(("127.0.0.1", 0))
        await proxy.open(listener, f"http://127.0.0.1:{listener.getsockname()[1]}")
        async with aiohttp.ClientSession() as http:

            async def post(key, model):
                url = f"{proxy.url}/v1/chat/completions"
                async with http.post(url, json={"model": model}, headers={"x-api-key": key}) as response:
                    return response.status

            found = [
                await post(gateway.key, "m"),
                await post(gateway.key, "dearer"),
                await post("guess", "m"),
            ]
            gateway.revoke()
            found.append(await post(gateway.key, "m"))
        await proxy.close()
        return found

    assert asyncio.run(statuses()) == [400, 403, 401, 401]  # the first is let in, and has no turns left


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--agents", "codex"], "codex speaks only the responses API"),
        (["--agents", "claud-code"], "claude-code"),
        (["--agents", "pi+search"], "no switch for tool search"),
        (["--agents", "pi", "--replay"], "built-in agent"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(scripted, flags, says):
    write(model := scripted(part(".", "Fine.")), NEVER, models={"m": entry(model, api="chat")})
    finished = run(*flags, "--no-sandbox")

    assert finished.code == 2, finished.out
    assert says in finished.json["message"], finished.out


@linux_only("bubblewrap")
def test_a_blocked_sandbox_is_refused_with_the_fix(scripted, folder):
    (blocked := folder / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1"
    )
    blocked.chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "OPENAI_API_KEY": "sk-made-up-key"}
    write_for_clis(scripted(part(".", "Fine.")), NEVER)
    refused, checkup = run("--agents", "pi", env=env), mcprig("doctor", "--json", env=env)

    parts = {each["name"]: each for each in checkup.json["parts"]}
    assert refused.code == 2
    assert parts["sandbox"]["usable"] is False
    assert parts["model"]["usable"] is True
    assert all(
        "apparmor_restrict_unprivileged_userns=0" in each for each in (refused.out, parts["sandbox"]["fix"])
    )
    assert "--no-sandbox" in refused.out
    assert "sk-made-up-key" not in checkup.out


@pytest.mark.slow
@pytest.mark.parametrize("ending", [interrupt, subprocess.Popen.kill])
def test_a_cli_that_is_cut_short_keeps_its_calls_and_its_cost(scripted, ending):
    install("codex")
    model = scripted(part(".", ORDER, WAITS))
    models = {"m": entry(model, api="responses", retries=1, price=PRICE)}
    write(model, {"order": expects(calls=["place_order"])}, models=models, tools={"mode": "run"})
    with waiting_after_the_order("--agents", "codex") as process:
        ending(process)
        process.communicate()
    shown = trial("order")

    (turn, *_) = shown["report"]["transcript"]["rounds"][0]["turns"]
    assert [(call["name"], call["fate"]) for call in turn["calls"]] == [("place_order", "ran")]
    assert shown["result"]["usage"]["cost"] > 0
    assert mcprig("show", "--json").json["summary"]["stopped"] == 1
