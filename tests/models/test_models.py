"""Providers: what goes wrong with them, what they cost, and their keys."""

import json
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from mcprig.core.evals import ModelEntry
from mcprig.models.dialects import DIALECTS
from mcprig.models.providers import access_for, detected_model
from tests.engine.evals.support import SEARCH, entry, errors, expects, judging, part, run, verdict, write
from tests.support import MCPRIG, command

KEY = "sk-test-4f9aZq71"
CALLS = expects(calls=["search"])


@pytest.mark.parametrize("api", [{"api": "chat"}, {"provider": "anthropic"}], ids=str)
def test_a_providers_trouble_is_the_environments_and_stays_out_of_the_pass_rate(scripted, api):
    troubles = {
        "limited": {"status": 429},
        "broken": {"status": 500},
        "cut": {"say": "A long answer", "cut": True},
        "full": {"status": 400, "say": "maximum context length exceeded"},
    }
    model = scripted(*(part(name, move) for name, move in troubles.items()), part("fine", SEARCH))
    write(model, dict.fromkeys([*troubles, "fine"], CALLS), models={"m": entry(model, **api)})
    finished = run()

    assert finished.code == 3
    assert errors(finished) == {("model-answers", "environment")}
    assert {key: finished.json["models"][0][key] for key in ("pass_rate", "undecided")} == {
        "pass_rate": 1,
        "undecided": 4,
    }


@pytest.mark.parametrize(("status", "says"), [(401, "key was refused"), (404, "unknown")])
def test_a_wrong_key_or_model_is_tried_once(scripted, status, says):
    write(model := scripted(part(".", {"status": status})), {"t": CALLS})
    finished = run("--runs", 5, "--concurrency", 1, "--retries", 3)
    assert finished.code == 3
    assert len(model.requests) == 1
    assert says in finished.findings()[0]["message"]


def test_a_busy_provider_is_tried_again_unless_it_asks_for_too_long_a_wait(scripted):
    model = scripted(
        part("later", {"status": 429, "retry_after": 600}),
        part(".", {"status": 429, "retry_after": 0.05}, times=2),
        part(".", SEARCH),
    )
    write(model, {"soon": CALLS, "later": CALLS})
    assert run("--retries", 2).by_name() == {"soon": "passed", "later": "error"}
    assert len(model.requests) == 5


def test_a_refused_schema_is_the_servers_fault(scripted):
    write(
        scripted(part(".", {"status": 400, "say": "Invalid schema for function 'get_order'"})), {"t": CALLS}
    )
    finished = run()
    assert finished.code == 1
    assert errors(finished) == {("provider-accepts-tools", "server")}
    assert finished.findings()[0]["subject"] == "get_order"


def test_with_no_key_there_is_no_verdict_and_no_evals_runs_the_rest(scripted):
    write(scripted(), {"asks": CALLS, "calls": SEARCH}, matrix=None)
    assert run().code == 3
    assert run("--models", "anthropic").code == 3
    finished = run("--no-evals")
    assert finished.code == 0
    assert finished.by_name() == {"asks": "skipped", "calls": "passed"}


def test_the_cost_cap_holds_with_calls_in_flight_and_the_judge(scripted):
    model = scripted(judging(verdict(1, "count")), part(".", SEARCH), latency=0.02)
    write(model, {"t": expects(rubric="Counts.")})
    assert "needs a price" in run("--max-cost", 1).json["message"]
    flags = ("--runs", 40, "--concurrency", 8, "--price", "1000,1000", "--max-output-tokens", 100)
    finished = run(*flags, "--max-cost", 10)

    assert finished.code == 3
    assert finished.json["summary"]["passed"] > 0
    assert 5 < finished.json["usage"]["cost"] <= 10
    assert sum(len(json.dumps(each, separators=(",", ":"))) // 4 for each in model.requests) < 10_000
    resumed = run("--resume", "last", "--max-cost", 1000)
    assert resumed.code == 0
    assert resumed.json["summary"]["passed"] == 40


def test_a_dry_run_estimates_and_calls_no_model(scripted):
    write(model := scripted(), {"t": CALLS})
    estimate = run("--dry-run", "--runs", 3, "--models", "m,anthropic").json
    assert estimate["trials"] == 6
    assert model.requests == []
    assert [each["usage"]["cost"] is None for each in estimate["models"]] == [True, False]


SHOWS_ITS_VARIABLES = """import os, subprocess, sys
print(*map("=".join, os.environ.items()), file=open("env.txt", "w", encoding="utf-8"), flush=True)
subprocess.run(sys.argv[1:], stdin=sys.stdin, stdout=sys.stdout)"""


def test_a_key_reaches_neither_the_server_nor_any_output(scripted, folder):
    model = scripted(part("refused", {"status": 400, "say": f"Bad {KEY}"}), part(".", SEARCH, f"It is {KEY}"))
    server = {
        "command": [sys.executable, "-S", "-c", SHOWS_ITS_VARIABLES, *command("legacy", "shop")],
        "inherit_env": True,
    }
    write(
        model,
        {"refused": CALLS, "t": expects(mentions="x")},
        server=server,
        models={"m": entry(model, api_key="${env:MINE}")},
    )
    finished = run("--record", "--html", "a.html", env={"MINE": KEY, "OPENAI_API_KEY": KEY + "2"})

    assert "PATH=" in Path("env.txt").read_text("utf-8")
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert finished.code == 1
    assert not (any(b"4f9a" in each for each in (*written, finished.out.encode())))


def test_the_provider_is_detected_and_its_key_goes_nowhere_else(monkeypatch):
    assert detected_model() is None
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert detected_model().startswith("anthropic:claude")
    assert access_for("a", ModelEntry(provider="anthropic")).api_key == KEY
    assert access_for("a", ModelEntry(provider="anthropic", base_url="http://127.0.0.1:1")).api_key is None


def test_cached_tokens_count_as_input_in_every_api():
    replies = {
        "chat": {
            "choices": [{"message": {"content": "a"}}],
            "usage": {
                "prompt_tokens": 10,
                "completion_tokens": 2,
                "prompt_tokens_details": {"cached_tokens": 6},
            },
        },
        "responses": {
            "output": [],
            "usage": {"input_tokens": 10, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 6}},
        },
        "messages": {
            "content": [],
            "usage": {"input_tokens": 4, "output_tokens": 2, "cache_read_input_tokens": 6},
        },
    }
    for api, reply in replies.items():
        usage = DIALECTS[api].completion(reply).usage
        assert usage.input_tokens == 10
        assert usage.cache_read_tokens == 6
        assert usage.cache_write_tokens is None


def test_the_scripted_model_is_served_by_a_command():
    Path("script.json").write_text(json.dumps({"replies": [part(".", "Hello.")]}))
    with subprocess.Popen(
        [*MCPRIG, "scripted-model", "script.json"], stdout=subprocess.PIPE, text=True
    ) as served:
        try:
            client = openai.OpenAI(base_url=served.stdout.readline().strip(), api_key="none")
            assert client.responses.create(model="m", input="Hi").output_text == "Hello."
        finally:
            served.terminate()
