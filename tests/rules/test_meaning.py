"""The edges of the rules about what a result means, and of hosts' limits."""

import re

import pytest
from msgspec.structs import fields

from mcprig.agents.clis import ADAPTERS
from mcprig.core.evidence import Connected, NoResponseReason, NotOpened, OpenFailure, SessionRenewed, Stderr
from mcprig.core.hosts import HOSTS, HostLimits
from mcprig.core.intents import Intent
from mcprig.core.target import TransportKind
from tests.rules.records import asked, found, frame, levels, listed, opened
from tests.servers.catalog import tool
from tests.servers.sound import text


def answered(result, **arguments):
    exchange = asked(result=result, name="a", arguments=arguments)
    exchange.request.raw += str(arguments).encode()  # as it is sent, in UTF-8
    return exchange


@pytest.mark.parametrize(
    "said",
    [
        "Error: no such page",
        "❌ Error fetching the page: 503",
        "TypeError: fetch failed",
        "Failed to list the spaces",
        "Wiki API error: 401",
        '{"ok": false, "error": "not_authed", "took": 3}',
        '{"error": "unauthorized", "status": 401}',
        '{"success": false, "message": "no"}',
    ],
)
def test_a_failure_needs_is_error_unless_it_is_an_echo(said):
    assert levels("tool-failure-clear", answered(text(said))) == "warning"
    assert levels("tool-failure-clear", answered(text(said, isError=True))) == ""
    assert levels("tool-failure-clear", answered(text(said), words=said)) == ""
    assert levels("tool-failure-clear", answered(text(said), level="ERROR")) == ""


@pytest.mark.parametrize(
    "said",
    [
        "Errors: 0",
        "Standard error: 0.5",
        "Error handling in Go",
        "No error occurred",
        "Error: the first line of a log\n" + "and more\n" * 200,
        '{"error": null, "message": "done"}',
        '{"valid": false, "error": "line 3"}',
        '{"status": 404}',
        '{"errors": ["line 3"]}',
    ],
)
def test_a_result_may_be_about_errors(said):
    assert levels("tool-failure-clear", answered(text(said))) == ""


@pytest.mark.parametrize("result", [text(" ", isError=True), {"content": [], "isError": True}])
def test_a_failure_says_why(result):
    assert levels("tool-failure-clear", answered(result)) == "warning"


@pytest.mark.parametrize(
    ("value", "given", "level"),
    [(2**53, 1, ""), (-(2**53) - 1, 1, "warning"), (2**62, 2**31, ""), (1e20, 1, "")],
)
def test_an_integer_is_safe_up_to_where_javascript_rounds(value, given, level):
    assert levels("integers-safe", answered(text("", structuredContent={"a": [value]}), n=given)) == level


@pytest.mark.parametrize(
    ("echo", "level"),
    [
        *((echo, "warning") for echo in ("naÃ¯ve", "na├»ve", "na?ve", "na??ve", "na\ufffd\ufffdve")),
        *(
            (echo, "")
            for echo in ("naïve", "naive", "na%C3%AFve", "na\\u00efve", "naïve is naÃ¯ve in Latin-1")
        ),
    ],
)
def test_an_echo_may_be_encoded_but_not_garbled(echo, level):
    assert levels("text-intact", answered(text(echo), word="naïve")) == level


@pytest.mark.parametrize(
    ("declares", "records", "level"),
    [
        ((), [opened()], "warning"),
        (("tools",), [listed()], "warning"),
        (("tools",), [listed(tool("a"))], ""),
        (("tools", "prompts"), [listed()], ""),
    ],
)
def test_a_server_offers_nothing_only_if_all_that_it_declares_is_empty(declares, records, level):
    assert levels("offers-something", *records, declares=declares) == level


def taking(**schema):
    return listed(tool("a", inputSchema={"type": "object"} | schema))


@pytest.mark.parametrize(
    ("rule", "schema", "hosts", "level"),
    [
        ("schema-consistent", {"properties": {"a": {"type": "string", "enum": [1]}}}, (), "warning"),
        ("schema-consistent", {"properties": {"a": {"type": "string", "const": 1}}}, (), "warning"),
        ("schema-consistent", {"properties": {"a": {"type": "number", "enum": [1]}}}, (), ""),
        ("host-schema-shape", {"properties": {"a": {"enum": [1]}}}, (), "info"),
        ("host-schema-shape", {"properties": {"a": {"enum": [1]}}}, ("gemini",), "error"),
        ("host-schema-shape", {"properties": {"a": {"enum": ["b", ""]}}}, (), "warning"),
        ("host-schema-shape", {"properties": {"a": {"enum": ["b", None]}}}, ("gemini",), ""),
        ("host-schema-shape", {"properties": {}, "anyOf": [{}]}, ("openai",), "error"),
        ("host-schema-shape", {"properties": {}, "not": {"required": ["a"]}}, ("openai",), "error"),
        ("host-schema-shape", {"not": {"required": ["a"]}}, ("anthropic",), "warning"),
    ],
)
def test_the_level_follows_the_schema_and_the_host(rule, schema, hosts, level):
    assert levels(rule, taking(**schema), hosts=hosts) == level


@pytest.mark.parametrize(
    ("blocks", "declared", "host", "level"),
    [
        ([40_000], None, "gemini-cli", ""),
        ([40_001], None, "gemini-cli", "error"),
        ([40_001, 1], None, "gemini-cli", ""),
        ([50_000, 1], None, "claude-code", "error"),
        ([200_000, 1], 300_000, "claude-code", ""),
        ([500_000, 1], 10**9, "claude-code", "error"),
        ([200_000], 300_000, "claude-code", ""),
        ([200_000], 300_000, "gemini-cli", "error"),
    ],
)
def test_a_result_is_as_long_as_the_host_takes_or_the_tool_declares(blocks, declared, host, level):
    tools = listed(tool("a", _meta={"anthropic/maxResultSizeChars": declared}))
    result = {"content": [{"type": "text", "text": "a" * size} for size in blocks]}
    assert levels("host-text-size", tools, answered(result), hosts=(host,)) == level


@pytest.mark.parametrize(
    ("block", "data", "level"),
    [
        ({"type": "resource", "resource": {"uri": "a:b", "text": "a" * 50_001}}, None, "error"),
        ({"type": "resource", "resource": {"uri": "a:b", "blob": "a" * 60_000}}, None, ""),
        ({"type": "text", "text": "a"}, {"a": "a" * 50_000}, "error"),
        ({"type": "text", "text": "a" * 30_000}, {"a": "a" * 30_000}, ""),
        ({"type": "text", "text": "a" * 60_000}, {"a": 1}, "warning"),
    ],
    ids=["embedded", "binary", "structured", "mirrored", "replaced"],
)
def test_a_result_is_measured_as_the_host_shows_it(block, data, level):
    result = {"content": [block]} | ({"structuredContent": data} if data else {})
    assert levels("host-text-size", listed(tool("a")), answered(result), hosts=("claude-code",)) == level


@pytest.mark.parametrize("name", HOSTS)
def test_each_limit_has_a_dated_source_and_a_program_is_the_pinned_one(name):
    host, about_the_host = HOSTS[name], ("title", "sources", "by_default")
    limits = {each.name for each in fields(HostLimits) if getattr(host, each.name)}.difference(about_the_host)

    assert limits == {limit for source in host.sources for limit in source.limits.split()}
    for source in host.sources:
        assert re.fullmatch(r"\d{4}-\d\d", source.month)
        if not source.where.startswith("https://"):
            assert source.where == f"{ADAPTERS[name].package} {ADAPTERS[name].version}"


@pytest.mark.parametrize(("earlier", "level"), [("look", "error"), ("switch_mode", "warning")])
def test_a_listed_tool_may_be_withdrawn_by_one_that_writes(earlier, level):
    tools = listed(tool("a"), tool("look"), tool("switch_mode", annotations={}))
    calls = asked(result=text("done"), name=earlier), answered(text("Tool a not found", isError=True))
    assert levels("declared-capabilities-work", tools, *calls) == level


@pytest.mark.parametrize(
    ("is_sandboxed", "said", "blame"),
    [
        (True, "Error: getaddrinfo EAI_AGAIN db", "environment"),
        (True, "OSError: [Errno 30] Read-only file system", "environment"),
        (True, "KeyError: 'a'", "server"),
        (False, "OSError: [Errno 30] Read-only file system", "server"),
    ],
)
def test_a_start_that_the_sandbox_prevents_is_not_the_servers_fault(is_sandboxed, said, blame):
    records = (
        Connected(0, TransportKind.STDIO, is_sandboxed=is_sandboxed),
        Stderr(0, said),
        NotOpened(OpenFailure.NO_ANSWER, asked(failure=NoResponseReason.CLOSED), "gone"),
    )
    (finding,) = found("server-starts", *records)
    assert (finding.blame, finding.message.endswith(said)) == (blame, True)


@pytest.mark.parametrize(("earlier_ends", "level"), [(0, "warning"), (1, "")])
def test_odd_input_is_blamed_for_an_ended_session_only_if_none_ended_before(earlier_ends, level):
    earlier = [SessionRenewed(frame(True, method="ping"))] * earlier_ends
    odd = frame(True, intent=Intent.UNKNOWN_METHOD, method="a")
    ended = SessionRenewed(frame(True, intent=Intent.HEARTBEAT, method="ping"))
    assert levels("survives-bad-input", *earlier, odd, ended) == level


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("[object Object]", "warning"),
        ("Found: [object Promise] rows", "warning"),
        ('"<coroutine object get at 0x7f6f875d50c0>"', "warning"),
        ("It is <coroutine object Api.get at 0x7f6f875d50c0> degrees", "warning"),
        ("Title: [object Object] is shown in the toast", ""),
        ('Why does it print "[object Promise]"?', ""),
    ],
)
def test_a_value_that_was_not_awaited_is_found_in_every_kind_of_result(said, expected):
    message = {"role": "user", "content": {"type": "text", "text": said}}
    for exchange in (
        answered(text(said)),
        asked("resources/read", {"contents": [{"uri": "a://b", "text": said}]}, uri="a://b"),
        asked("prompts/get", {"messages": [message]}, name="a"),
    ):
        assert levels("result-has-data", exchange) == expected
