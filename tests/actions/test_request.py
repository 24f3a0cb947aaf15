"""inspect, call, read, prompt and rules."""

import json
import shlex

import pytest

from mcprig.core.protocol import REVISIONS
from tests.support import mcprig, stdio

SERVER = stdio("both", "interactive")


def test_inspect():
    document = mcprig("inspect", "--json", *stdio()).json

    assert document["kind"] == "catalog"
    assert document["server"]["name"] == "sound"
    assert document["server"]["protocol"] == "2026-07-28"
    assert [len(document[key]) for key in ("tools", "resources", "resource_templates", "prompts")] == [
        2,
        3,
        1,
        2,
    ]
    tokens = document["tokens"]
    assert tokens["estimated"] is True
    assert 20 < tokens["tools"]["add"] < tokens["tools"]["wipe"] < tokens["total"]
    shown = mcprig("inspect", *stdio()).out
    for expected in ("Adds numbers", "add(a, b)  read-only, ~", "(estimated)", "note://{id}", "greet(who)"):
        assert expected in shown


@pytest.mark.parametrize("spoken", [REVISIONS, ("2024-11-05", "2025-06-18"), ("2026-07-28",)])
def test_inspect_tries_every_revision(spoken):
    run = mcprig("inspect", "--json", "--revisions", *stdio(",".join(spoken)))
    assert run.code == 0
    assert run.json["revisions"] == list(spoken)


def test_inspect_shows_the_catalog_of_a_noisy_server_and_fails():
    run = mcprig("inspect", *stdio("legacy", "prints_a_banner"))
    assert run.code == 1
    assert "add(a, b)" in run.out
    assert "stdout-clean" in run.err


@pytest.mark.parametrize(
    "words", [["inspect"], ["inspect", "-v", "--trace"], ["inspect", "--json"], ["check", "-v"]]
)
def test_a_servers_escapes_never_reach_the_terminal(words):
    run = mcprig(*words, *stdio("legacy", "escapes_in_its_text"))
    assert not set(run.out + run.err) & {"\x1b", "\x07", "\x9b"}
    assert "add" in run.out


def test_call_lays_typed_words_over_json():
    run = mcprig(
        "call", "echo", "--args", '{"count": 1, "on": true}', "zip=12345", "count=2", "q=a=b", *SERVER
    )
    assert run.code == 0
    assert json.loads(run.out) == {"count": 2, "on": True, "zip": "12345", "q": "a=b"}


def test_call_as_json_with_a_trace():
    document = mcprig("call", "add", "a=1", "b=2", "--json", "--trace", "--log-level", "info", *SERVER).json

    assert document["kind"] == "call"
    assert document["verdict"] == "passed"
    assert document["result"]["structuredContent"] == {"sum": 3}
    methods = [entry["message"].get("method") for entry in document["trace"] if "message" in entry]
    assert methods[-7:-2] == ["tools/call", *["notifications/progress"] * 2, "notifications/message", None]
    assert methods[-2:] == ["server/discover", None]  # it has lived through the call


def test_the_trace_goes_to_stderr():
    run = mcprig("read", "note://1", "--trace", *SERVER)
    assert run.out == "Buy milk.\n"
    assert 'ms > {"jsonrpc":"2.0","id":1,"method":"server/discover"' in run.err


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["call", "add", "a=one"], "isError"),
        (["call", "ad"], "Did you mean 'add'?"),
        (["read", "note://9"], "no such resource"),
        (["call", "wait", "--timeout", "1"], "no answer (within 1 s)"),
    ],
)
def test_a_failed_request_exits_1(words, says):
    run = mcprig(*words, *SERVER)
    assert run.code == 1
    assert says in run.err


def test_prompt_and_binary_contents():
    assert mcprig("prompt", "greet", "who=42", *SERVER).out == "user:\n  Hello, 42.\n"
    assert mcprig("read", "note://logo", *SERVER).out == "[note://logo, 3 bytes]\n"


@pytest.mark.parametrize("eras", ["legacy", "modern"])
@pytest.mark.parametrize(
    ("method", "flags", "says"),
    [
        ("roots/list", ["--root", "."], "file://"),
        ("sampling/createMessage", ["--sampling", "Hello"], '"text": "Hello"'),
        ("elicitation/create", ["--elicit", '{"name": "Ada"}'], '"name": "Ada"'),
        ("elicitation/create", ["--elicit", "decline"], '{"action": "decline"}'),
    ],
)
def test_scripted_answers(eras, method, flags, says):
    run = mcprig("call", "ask", f"method={method}", *flags, *stdio(eras, "interactive"))
    assert run.code == 0
    assert says in run.out


@pytest.mark.parametrize("answer", ['{"name":"Ada"}', "decline"])
def test_the_command_that_a_finding_gives_has_the_same_answers(answer, folder):
    (root := folder.resolve() / "my files").mkdir()
    flags = ["--root", str(root), "--sampling", "Hi there", "--elicit", answer, "--log-level", "info"]
    call = ("call", "large", f"size={2**21}", "--max-message-mb", 1, "--json")
    (finding,) = mcprig(*call, *flags, *SERVER).findings("within-limits")
    assert shlex.join(flags) in finding["reproduce"]


def test_the_size_limit_can_be_raised():
    call = ("call", "large", f"size={33 * 2**20}", "--json")
    assert mcprig(*call, *SERVER).findings("within-limits")
    assert mcprig(*call, "--max-message-mb", "34", *SERVER).code == 0


def test_the_deepest_json_allowed_can_be_redacted_and_printed():
    flags = ("--max-depth", "400", "--env", "API_KEY=sk-12345678", "--json", "--trace")
    assert mcprig("inspect", *flags, *stdio("legacy", "nests_390_deep")).code == 0
    assert mcprig("inspect", "--json", *stdio("legacy", "nests_390_deep")).findings("within-limits")


def test_rules():
    assert "stdout-clean" in mcprig("rules").out
    assert "Write logs to stderr" in mcprig("rules", "stdout-clean").out
    assert mcprig("rules", "ping", "--json").json["rules"][0]["revisions"] == list(REVISIONS[:-1])
    assert "Did you mean 'stdout-clean'?" in mcprig("rules", "stdout-clen").err


def test_a_failure_names_the_exception_that_the_server_only_logged():
    run = mcprig("prompt", "greet", "who=Ada", *stdio("legacy", "keeps_an_exception_for_its_log"))

    assert run.code == 1
    assert "Its stderr says: NameError: name 'whom' is not defined" in run.err


@pytest.mark.parametrize("eras", ["legacy", "modern"])
def test_a_call_fails_if_the_server_dies_after_its_answer(eras):
    run = mcprig("call", "doom", "--json", *stdio(eras, "dies_after_it_has_answered"))

    assert run.code == 1
    assert [(each["rule"], each["subject"]) for each in run.findings()] == [("server-stays-up", "doom")]


def test_inspect_prints_all_that_its_json_lists():
    document, printed = mcprig("inspect", "--json", *stdio()).json, mcprig("inspect", *stdio()).out

    keys = {"tools": "name", "resources": "uri", "resource_templates": "uriTemplate", "prompts": "name"}
    for field, key in keys.items():
        assert document[field]
        assert all(f"\n  {item[key]}" in printed for item in document[field])
