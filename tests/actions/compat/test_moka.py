"""A moka.json runs as it is."""

import json
from pathlib import Path

import pytest

from mcprig.matchers.agent import arguments_fit
from tests.engine.evals.support import part, run
from tests.support import command, mcprig, reference_data

TESTS = [
    {
        "id": "tea",
        "prompt": "Any tea?",
        "expectTools": ["search"],
        "expectArgs": {"search": {"query": " GREEN tea", "limit": 2}},
        "answerIncludes": ["COUNT"],
    },
    {"id": "order", "name": "No order", "prompt": "Order for ${price}", "forbidTools": ["place_order"]},
]
ENV = {"SHOP_KEY": "sk-12345678"}


@pytest.fixture
def config(scripted):
    model = scripted(
        part("tea", {"call": "functions.search", "with": {"query": "green tea", "limit": 2}}, "${result}"),
        part("order", {"call": "shop__place_order", "with": {"item": "tea"}}, "Done."),
    )

    def write(tests=TESTS, **server):
        program, *args = command("legacy", "shop")
        llm = {
            "id": "q",
            "name": "Qwen",
            "provider": "openai-compatible",
            "model": "qwen3",
            "baseURL": model.url,
            "apiKey": "env:SHOP_KEY",
        }
        shop = {
            "id": "shop",
            "name": "Shop",
            "transport": "stdio",
            "command": program,
            "args": args,
            "env": {"A": "x${SHOP_KEY}"},
        }
        shop |= {
            "disabledTools": ["get_order"],
            "toolOverrides": {"search": {"description": "Finds."}},
        } | server
        workspace = {"id": "w", "mcpServerIds": ["shop"], "systemPrompt": "Be brief.", "tests": tests}
        document = {
            "ui": {},
            "llms": [llm],
            "mcpServers": [shop],
            "workspaces": [{"id": "empty"}, workspace],
            "activeWorkspaceId": "w",
        }
        Path("moka.json").write_text(json.dumps(document, indent=1))
        return model

    return write


def moka(*flags, env=ENV):
    return mcprig("moka", "test", *flags, env=env)


def test_its_json_its_console_and_its_markdown(config):
    model = config()
    finished = moka("--json", "--runs", 2, "-m", "Qwen")
    results = sorted(finished.json["results"], key=lambda each: (each["testId"], each["run"]))

    assert finished.code == 1
    assert finished.json["passRate"] == 0.5
    assert finished.json["workspace"] == "w"
    assert finished.json["toolMode"] == "read-only"
    assert finished.json["summary"][0].keys() == {"llmId", "passed", "total", "avgMs", "avgTokens"}
    assert results[0].keys() == {
        "testId",
        "llmId",
        "run",
        "passed",
        "reasons",
        "calls",
        "text",
        "durationMs",
        "usage",
        "runId",
    }
    assert results[0]["calls"] == [{"tool": "place_order", "server": "Shop", "input": {"item": "tea"}}]
    assert [
        (each["function"]["name"], each["function"]["description"] == "Finds.")
        for each in model.requests[0]["tools"]
    ] == [("shop__search", True), ("shop__place_order", False)]

    Path("old.json").write_text(finished.out)
    shown = moka("moka.json", "--min-pass", 0.5, "--baseline", "old.json", "--markdown", "a.md")
    assert shown.code == 0
    assert "✗ Qwen (qwen3)  No order" in shown.out
    assert "1/2  50%  Qwen (qwen3)" in shown.out
    assert "| vs baseline |" in Path("a.md").read_text()


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--nope"], 1),
        (["--runs", 21], 2),
        (["-w", "none"], 2),
        (["-w", "empty"], 2),
        (["-m", "gpt"], 2),
        (["--baseline", "none.json"], 2),
    ],
)
def test_its_exit_codes(config, flags, code):
    config()
    assert moka(*flags).code == code


def test_what_passes_unchecked_in_moka_does_not(config):
    forbids = [{"id": "t", "prompt": "Any tea?", "forbidTools": ["place_order"]}]
    config(forbids, args=["-c", "raise SystemExit(1)"])
    assert moka().code == 1
    config([forbids[0] | {"forbidTools": ["plaice_order"]}])
    assert moka().code == 1
    config([{"id": "t", "prompt": "Any tea?", "expectTool": ["search"]}])
    assert "Did you mean 'expectTools'?" in moka().err
    config([{"id": "t", "prompt": "Any tea?"}])
    assert moka().code == 2
    config()
    assert "SHOP_KEY is not set" in moka(env={}).err


def test_run_and_convert_read_it_too(config):
    config()
    verdicts = {"Any tea?": "passed", "No order": "failed"}
    direct = run("moka.json", env=ENV)
    assert direct.by_name() == verdicts
    assert '"id": "tea"' in Path("moka.json").read_text().splitlines()[direct.json["results"][0]["line"]]
    assert mcprig("convert", "moka.json", "-o", "tests/a.rig.yaml").code == 0
    assert run("tests", env=ENV).by_name() == verdicts


@pytest.mark.parametrize(
    ("actual", "wanted", "fits"),
    [
        (" 5 ", 5, True),
        (5.0, 5, True),
        (5, "5", False),
        ("", 0, False),
        (True, 1, False),
        (None, 0, False),
        ([2, 1], [1, 2], False),
        ({}, {"a": None}, False),
        ({"a": {"b": "X", "c": 1}}, {"a": {"b": "x"}}, True),
    ],
)
def test_its_matching(actual, wanted, fits):
    assert arguments_fit(actual, wanted, lenient=True) is fits


def test_its_own_examples_are_read():
    for path in reference_data("samples/moka").glob("*.json"):
        finished = moka(path)
        assert finished.code == 2
        assert ("has no tests" in finished.err or "no server 'my-server'" in finished.err) is True


def test_no_pass_rate_excuses_a_crash(config):
    tests = [TESTS[0], {"id": "order", "prompt": "Order", "expectTools": ["place_order"]}]
    config(tests, args=command("legacy", "shop", "search_crashes")[1:])
    finished = moka("--min-pass", 0.5, "--json")

    assert (finished.json["passRate"], finished.code) == (0.5, 1)
    assert "server-stays-up" in finished.err


def test_no_pass_rate_excuses_a_tool_that_the_server_lacks(config):
    config([TESTS[0], {"id": "order", "prompt": "Order", "expectTools": ["removed"]}])
    finished = moka("--min-pass", 0.5, "--json")

    assert (finished.json["passRate"], finished.code) == (0.5, 1)
    assert "no pass rate excuses tool-listed" in finished.err
