"""Each rule on both sides of its limits, and under the exceptions that its page promises."""

import pytest
from msgspec.structs import replace

from mcprig.core.catalog import ListKind
from mcprig.core.credentials import PrivateValueName
from mcprig.core.evidence import (
    Connected,
    Frame,
    FrameFlaw,
    LimitExceeded,
    ListEnd,
    Listing,
    NoResponseReason,
    NotOpened,
    OpenFailure,
    ProcessEnded,
    Stderr,
    StderrDropped,
    StopMethod,
    StrayReason,
)
from mcprig.core.intents import Intent
from mcprig.core.limits import Limits
from mcprig.core.protocol import ACKNOWLEDGED, META_CAPABILITIES, META_SERVER, META_SUBSCRIPTION
from mcprig.core.secrets import Redactor
from mcprig.core.target import TransportKind
from mcprig.planning.registry import load_registry
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState
from tests.rules.records import HTTP, LEGACY, MODERN, asked, found, frame, grader, levels, listed, opened

CRASH = ProcessEnded(0, StopMethod.ITSELF, "exited with status 1", 1)
NEEDS_ROOTS = {"inputRequests": {"a": {"method": "roots/list"}, "b": {"method": "other"}}}


def saying(text):
    return {"content": [{"type": "text", "text": text}]}


def tool(**members):
    return {"name": "t", "description": "Does.", "inputSchema": {"type": "object"}} | members


def taking(**properties):
    return tool(inputSchema={"type": "object", "properties": properties})


@pytest.mark.parametrize(
    ("rule", "intent", "answer", "level"),
    [
        ("unknown-method", Intent.UNKNOWN_METHOD, {"code": -32602}, "info"),
        ("unknown-method", Intent.UNKNOWN_METHOD, {"status": 399}, "error"),
        ("unknown-method", Intent.UNKNOWN_METHOD, {"status": 400}, "warning"),
        ("unknown-method", Intent.UNKNOWN_METHOD, {"status": 499}, "warning"),
        ("unknown-method", Intent.UNKNOWN_METHOD, {"status": 500}, "error"),
        ("parse-error", Intent.BROKEN_JSON, {"status": 400}, "info"),
        ("parse-error", Intent.BROKEN_JSON, {"failure": NoResponseReason.IGNORED}, "info"),
        ("invalid-request", Intent.INVALID_REQUEST, {"status": 499}, "info"),
        ("invalid-request", Intent.INVALID_REQUEST, {"status": 500}, "warning"),
        ("invalid-params", Intent.MISSING_PARAMS, {"code": -32603}, "info"),
        ("log-level", Intent.BAD_LOG_LEVEL, {"code": -32603}, "info"),
        ("unknown-tool", Intent.UNKNOWN_NAME, {"code": 0}, "info"),
        ("unknown-tool", Intent.UNKNOWN_NAME, {"result": {"isError": True}}, "info"),
        ("unknown-tool", Intent.UNKNOWN_NAME, {"code": 1}, "warning"),
        ("unknown-resource", Intent.UNKNOWN_NAME, {"method": "resources/read", "code": -32601}, ""),
        ("unknown-resource", Intent.UNKNOWN_NAME, {"method": "resources/read", "code": 0}, "info"),
        ("prompt-errors", Intent.UNKNOWN_NAME, {"method": "prompts/get", "code": -32603}, "info"),
        ("http-origin", Intent.FOREIGN_ORIGIN, {"status": 400}, "warning"),
        ("response-id", Intent.ODD_ID, {"failure": NoResponseReason.GARBLED}, ""),
        ("ping", None, {"method": "ping", "status": 404, "code": -32001}, ""),
        ("ping", None, {"method": "ping", "status": 404, "code": -32601}, "error"),
        ("ping", None, {"method": "ping", "failure": NoResponseReason.TIMEOUT}, "error"),
        ("http-notification-202", None, {"method": "notifications/initialized", "status": 204}, "warning"),
        ("server-reachable", None, {"status": 503}, "error"),
        ("server-reachable", Intent.BROKEN_JSON, {"status": 503}, ""),
        ("server-reachable", Intent.BROKEN_JSON, {"status": 429}, "error"),
        ("server-reachable", None, {"status": 403}, ""),
        ("access-granted", None, {"status": 403}, "error"),
        ("access-granted", Intent.BROKEN_JSON, {"status": 403}, ""),
        ("request-answered", None, {"status": 500, "failure": NoResponseReason.HTTP_STATUS}, "error"),
        ("request-answered", Intent.SURVEY, {"failure": NoResponseReason.TIMEOUT}, "error"),
        ("request-answered", Intent.COVERAGE, {"failure": NoResponseReason.TIMEOUT}, ""),
        (
            "request-answered",
            Intent.HEARTBEAT,
            {"method": "ping", "failure": NoResponseReason.TIMEOUT},
            "error",
        ),
        ("server-stays-up", None, {"failure": NoResponseReason.CLOSED}, "error"),
        ("message-schema", Intent.SURVEY, {"method": "tools/list", "result": {}}, ""),
        ("completion-valid", None, {"method": "completion/complete", "code": -32601}, ""),
        ("log-level", Intent.LOG_LEVEL, {"code": -32601}, "warning"),
        ("http-session", Intent.NO_SESSION, {"status": 200}, "warning"),
        ("http-get", Intent.OPEN_STREAM, {"status": 200}, "warning"),
        ("server-reachable", Intent.HEARTBEAT, {"status": 503}, "error"),
        ("server-reachable", Intent.HEARTBEAT, {"failure": NoResponseReason.UNREACHABLE}, "error"),
        ("content-valid", None, {"result": saying("Invalid tools/call result") | {"isError": True}}, "error"),
        ("content-valid", None, {"result": {"content": [{"type": "image", "text": ""}]}}, "error"),
        ("text-printable", None, {"result": saying("\x1b[0m")}, "warning"),
        ("text-printable", None, {"method": "tools/list", "result": {"tools": "\x1b"}}, "warning"),
        ("declared-capabilities-work", None, {"method": "resources/subscribe", "code": -32601}, ""),
    ],
)
def test_the_level_follows_the_answer(rule, intent, answer, level):
    assert levels(rule, asked(intent=intent, **answer), transport=HTTP) == level


@pytest.mark.parametrize(
    ("rule", "intent", "answer", "level"),
    [
        ("reserved-error-codes", None, {"code": -32100}, ""),
        ("reserved-error-codes", None, {"code": -32099}, "warning"),
        ("reserved-error-codes", None, {"code": -32023}, "warning"),
        ("reserved-error-codes", None, {"code": -32019}, ""),
        ("meta-required", Intent.MISSING_META, {"code": -32601}, "info"),
        ("meta-required", Intent.MISSING_META, {"code": -32602, "status": 200}, "warning"),
        ("unsupported-version", Intent.UNKNOWN_REVISION, {"result": {}}, "error"),
        ("http-header-mismatch", Intent.VERSION_MISMATCH, {"code": -32022, "status": 400}, "info"),
        ("http-header-mismatch", Intent.HEADER_MISMATCH, {"code": -32022, "status": 400}, "warning"),
        ("input-required-valid", None, {"result": {"resultType": "input_required", "requestState": ""}}, ""),
        (
            "subscription-ack",
            None,
            {"method": "subscriptions/listen", "failure": NoResponseReason.CANCELLED},
            "",
        ),
        ("result-type", Intent.MISSING_META, {"result": {}}, ""),
        ("server-info", None, {"result": {"_meta": {META_SERVER: {"name": "s"}}}}, "warning"),
        ("server-info", None, {"result": {"_meta": {META_SERVER: {"name": "s", "version": ""}}}}, ""),
        ("client-capabilities-respected", None, {"result": NEEDS_ROOTS}, "error"),
        (
            "client-capabilities-respected",
            None,
            {"result": NEEDS_ROOTS, "_meta": {META_CAPABILITIES: {"roots": {}}}},
            "",
        ),
    ],
)
def test_the_level_follows_the_answer_of_a_stateless_server(rule, intent, answer, level):
    assert levels(rule, asked(intent=intent, **answer), transport=HTTP, revision=MODERN) == level


@pytest.mark.parametrize("status", [401, 403, 407, 429, 502, 503, 504])
def test_the_server_is_not_blamed_for_what_a_gateway_answers(status):
    exchange = asked(status=status, failure=NoResponseReason.HTTP_STATUS)
    findings = grader(transport=HTTP).grade([exchange, NotOpened(OpenFailure.REFUSED, exchange, "no")])
    assert [finding.blame for finding in findings] == ["environment"]


@pytest.mark.parametrize(
    ("answer", "is_pinned", "rule"),
    [
        *(({"status": status}, True, "server-reachable") for status in (300, 399, 404, 405, 410)),
        ({"status": 400}, False, "initialize-result"),
        ({"status": 400}, True, "revision-spoken"),
        ({"status": 404, "code": -32601}, True, "revision-spoken"),
        ({"status": 499}, True, "revision-spoken"),
        ({"status": 500}, True, "initialize-result"),
        ({"code": -32603}, True, "initialize-result"),
    ],
)
def test_a_refusal_to_open_is_put_down_to_the_address_the_pin_or_the_server(answer, is_pinned, rule):
    refusal = NotOpened(OpenFailure.REFUSED, replace(asked("initialize", **answer), revision=LEGACY), "no")
    findings = Grader(ServerRuleState(Redactor({}), Limits()), is_pinned=is_pinned).grade(
        [Connected(0, HTTP), refusal]
    )
    assert [(finding.rule, finding.protocol) for finding in findings] == [(rule, None)]


@pytest.mark.parametrize(
    ("rule", "definition", "level"),
    [
        ("host-tool-name", tool(name="a" * 46), ""),
        ("host-tool-name", tool(name="a" * 47), "warning"),
        ("host-text-size", tool(description="é" * 4096), ""),
        ("host-text-size", tool(description="é" * 4096 + "."), "warning"),
        ("host-schema-shape", taking(**{"a" * 64: {}}), ""),
        ("host-schema-shape", taking(**{"a" * 65: {}}), "warning"),
        ("host-schema-shape", taking(é={}), "warning"),
        ("host-schema-shape", taking(a={"type": "array", "prefixItems": [{}]}), "info"),
        ("schema-consistent", taking(a={"type": "integer", "default": None}), "info"),
        ("schema-consistent", taking(a={"properties": {}, "required": ["b"], "allOf": [{}]}), ""),
        ("schema-consistent", taking(a={"anyOf": [{"properties": {}, "required": ["b"]}]}), ""),
        (
            "schema-consistent",
            taking(a={"not": {"properties": {"b": {"properties": {}, "required": ["c"]}}}}),
            "warning",
        ),
        ("output-schema-valid", tool(outputSchema={"type": "array"}), "error"),
        ("app-metadata", tool(_meta={"ui": {"resourceUri": "ui://a", "visibility": ["app"]}}), ""),
        ("app-metadata", tool(_meta={"ui": {"resourceUri": "ui://a"}, "ui/resourceUri": "ui://a"}), ""),
        ("app-metadata", tool(_meta={"ui/resourceUri": "ui://a"}), "warning"),
        ("app-metadata", tool(_meta={"ui": {"visibility": []}}), "warning"),
        ("app-metadata", tool(_meta={"ui": {"visibility": ["user"]}}), "error"),
        ("app-metadata", tool(_meta={"ui": {"csp": {}}}), "warning"),
    ],
)
def test_the_level_follows_the_definition(rule, definition, level):
    assert levels(rule, listed(definition)) == level


@pytest.mark.parametrize(("hosts", "level"), [((), ""), (("cursor",), "error")])
def test_a_limit_that_only_third_parties_report_applies_to_a_named_host(hosts, level):
    tools = listed(*(tool(name=f"t{number}") for number in range(41)))
    assert levels("host-tool-count", tools, hosts=hosts) == level


@pytest.mark.parametrize(("hosts", "level"), [((), ""), (("codex",), ""), (("openai",), "error")])
def test_a_name_that_breaks_the_format_is_told_again_only_for_a_named_host(hosts, level):
    assert levels("host-tool-name", listed(tool(name="a b")), hosts=hosts) == level


@pytest.mark.parametrize(
    ("kind", "code", "level", "needs_repair"),
    [
        (ListKind.TOOLS, -32603, "error", True),
        (ListKind.RESOURCES, -32603, "warning", True),
        (ListKind.RESOURCES, -32601, "error", False),
        (ListKind.TEMPLATES, -32601, "warning", False),
    ],
)
def test_a_list_that_fails_on_its_last_page_matters_by_its_kind(kind, code, level, needs_repair):
    pages = [asked(kind.method, {}), asked(kind.method, {}), asked(kind.method, code=code)]
    records = Stderr(0, "boom"), Listing(kind, [], pages, ListEnd.FAILED)
    (finding,) = found("declared-capabilities-work", *records, declares=[kind.capability])
    assert finding.level == level
    assert ("Repair" in finding.fix) == needs_repair
    assert bool(finding.stderr) == needs_repair


@pytest.mark.parametrize(("size", "level"), [(100, ""), (101, "error")])
def test_a_completion_has_at_most_100_values(size, level):
    answer = asked("completion/complete", {"completion": {"values": ["a"] * size}})
    assert levels("completion-valid", answer) == level


@pytest.mark.parametrize(("code", "level"), [(-32601, "error"), (-32603, "warning")])
def test_a_declared_completion_that_fails_is_an_error_only_if_it_is_missing(code, level):
    assert (
        levels("completion-valid", asked("completion/complete", code=code), declares=["completions"]) == level
    )


@pytest.mark.parametrize(
    ("revision", "method", "level"),
    [
        ("2025-03-26", "sampling/createMessage", "warning"),
        ("2025-06-18", "sampling/createMessage", "error"),
        ("2025-06-18", "roots/list", "warning"),
        (MODERN, "roots/list", ""),
    ],
)
def test_an_undeclared_request_is_an_error_from_2025_06_18(revision, method, level):
    assert levels("client-capabilities-respected", frame(id=9, method=method), revision=revision) == level


@pytest.mark.parametrize(
    ("revision", "block", "level"),
    [
        ("2025-03-26", {"type": "audio", "data": "AA", "mimeType": "audio/wav"}, ""),
        ("2024-11-05", {"type": "audio", "data": "AA", "mimeType": "audio/wav"}, "warning"),
        (LEGACY, {"type": "image", "data": "AAAA\nAAA", "mimeType": "image/png"}, ""),
        (LEGACY, {"type": "image", "data": "AAAA!!!!", "mimeType": "image/png"}, "error"),
        (LEGACY, {"type": "text", "text": 1}, "error"),
        (LEGACY, {"type": "text", "text": "", "annotations": 1}, "error"),
        (LEGACY, {"type": "resource", "resource": {"uri": "a:b"}}, "error"),
    ],
)
def test_each_block_is_judged_whatever_comes_before_it(revision, block, level):
    content = [{"type": "text", "text": ""}, {"type": "odd"}, block]
    assert levels("content-valid", asked(result={"content": content}), revision=revision).split() == [
        "error",
        *level.split(),
    ]


@pytest.mark.parametrize(
    ("rule", "result", "level"),
    [
        ("structured-content-mirrored", {"structuredContent": {"result": 1}}, "info"),
        ("structured-content-mirrored", {"structuredContent": {"a": 1}, "isError": True}, ""),
        ("structured-content-conforms", {"structuredContent": {"on": "soon"}}, "warning"),
        ("structured-content-conforms", {"structuredContent": {"on": 1}, "isError": True}, "warning"),
        ("structured-content-conforms", {"resultType": "input_required"}, ""),
        ("structured-content-conforms", {"isError": True}, ""),
    ],
)
def test_the_level_follows_the_result(rule, result, level):
    schema = {"type": "object", "properties": {"on": {"type": "string", "format": "date"}}}
    assert levels(rule, listed(tool(outputSchema=schema)), asked(result=result, name="t")) == level


@pytest.mark.parametrize(
    ("raw", "flaw", "says"),
    [
        (b'{"jsonrpc":', FrameFlaw.UNTERMINATED, "has no newline after it"),
        (b"ready", FrameFlaw.UNTERMINATED, "not a JSON-RPC message"),
        (b'{"jsonrpc": NaN}', FrameFlaw.NOT_JSON, "not valid JSON"),
        (b"{ready}", FrameFlaw.NOT_JSON, "not a JSON-RPC message"),
        (b'got {"jsonrpc"}', FrameFlaw.NOT_JSON, "not a JSON-RPC message"),
    ],
)
def test_a_broken_message_is_told_from_a_log_line(raw, flaw, says):
    (finding,) = found("stdout-clean", Frame(0, False, raw, flaw=flaw))
    assert says in finding.message


@pytest.mark.parametrize(("status", "envelope", "stray"), [(399, "error", "error"), (400, "warning", "info")])
def test_the_body_of_an_http_error_is_held_to_less(status, envelope, stray):
    body = frame(status=status, stray=StrayReason.UNKNOWN_ID, id="x", error={})
    assert levels("envelope-valid", body) == envelope
    assert levels("response-id", body) == stray


@pytest.mark.parametrize(("status", "level"), [(299, "error"), (300, "")])
def test_an_error_page_need_not_be_a_message(status, level):
    assert levels("envelope-valid", Frame(0, False, b"<p>", flaw=FrameFlaw.NOT_JSON, status=status)) == level


@pytest.mark.parametrize(("status", "level"), [(399, "error"), (400, "")])
def test_a_notification_may_be_refused_with_an_http_error(status, level):
    assert levels("notification-unanswered", frame(status=status, stray=StrayReason.NO_ID, error={})) == level


@pytest.mark.parametrize(("revision", "level"), [("2025-03-26", ""), ("2025-06-18", "error")])
def test_only_one_revision_allows_a_batch(revision, level):
    assert levels("envelope-valid", replace(frame(id=1, result={}), batched=True), revision=revision) == level


@pytest.mark.parametrize(
    ("secret", "record", "level"),
    [
        ("placeholder", asked(result={"a": "placeholder"}), "warning"),
        ("placeholder", asked("tools/list", {"a": "placeholder"}), ""),
        ("placeholder", asked("tools/list", {"KEY": "placeholder"}), "warning"),
        ("placeholder", Stderr(0, "placeholder"), ""),
        ("Placeholdername", asked(result={"a": "Placeholdername"}), "warning"),
        ("placeholdernames", asked(result={"a": "placeholdernames"}), "error"),
        ("pLaceholder", asked(result={"a": "pLaceholder"}), "error"),
        ("placeholder1", asked(result={"a": "placeholder1"}, a="placeholder1"), ""),
    ],
)
def test_a_secret_that_is_a_plain_word_or_was_asked_for_may_be_chance(secret, record, level):
    assert levels("secrets-kept", record, secrets={secret: "KEY"}) == level


def test_a_value_that_may_come_back_does_not_hide_a_secret_beside_it():
    secrets = {
        "private-1": PrivateValueName("P"),
        "placeholder": "WORD",
        "echoed-123": "ECHO",
        "secret-123": "KEY",
    }
    answer = asked("tools/list", {"a": list(secrets)}, a="echoed-123")
    assert [finding.message for finding in found("secrets-kept", answer, secrets=secrets)] == [
        "the secret from KEY came back in the response to tools/list"
    ]


@pytest.mark.parametrize(
    ("waited", "hosts", "level"),
    [(10, (), ""), (10.1, (), "warning"), (30, ("codex",), "warning"), (30.1, ("codex",), "error")],
)
def test_a_start_may_take_10_seconds(waited, hosts, level):
    assert levels("starts-in-time", opened(waited=waited), hosts=hosts) == level


@pytest.mark.parametrize(
    ("requests", "notifications", "level"),
    [(1, 1000, ""), (1, 1001, "warning"), (11, 1100, ""), (11, 1101, "warning")],
)
def test_a_flood_is_over_1000_notifications_and_over_100_a_request(requests, notifications, level):
    records = [frame(True, id=1, method="ping")] * requests + [frame(method="a")] * notifications
    assert levels("within-limits", *records) == level


@pytest.mark.parametrize(
    ("transport", "records", "rules"),
    [
        (TransportKind.STDIO, [asked(failure=NoResponseReason.TIMEOUT), CRASH], ["server-stays-up"]),
        (TransportKind.STDIO, [LimitExceeded("too much", "--max"), CRASH], ["within-limits"]),
        (TransportKind.STDIO, [ProcessEnded(0, StopMethod.SIGKILL, "was killed", grace=4.9)], []),
        (
            TransportKind.STDIO,
            [ProcessEnded(0, StopMethod.SIGKILL, "was killed", grace=5)],
            ["exits-on-eof"],
        ),
        (TransportKind.IN_PROCESS, [ProcessEnded(0, StopMethod.EOF, "raised", 1)], ["server-stays-up"]),
        (TransportKind.IN_PROCESS, [ProcessEnded(0, StopMethod.EOF, "ended", 0)], []),
        (HTTP, [asked(failure=NoResponseReason.CLOSED), CRASH], ["server-stays-up"]),
        (
            HTTP,
            [
                asked(failure=NoResponseReason.CUT),
                asked("ping", intent=Intent.HEARTBEAT, failure=NoResponseReason.CLOSED),
            ],
            ["request-answered"],
        ),
        (
            HTTP,
            [
                frame(True, intent=Intent.NOISE),
                asked("ping", intent=Intent.HEARTBEAT, failure=NoResponseReason.CLOSED),
            ],
            ["survives-bad-input"],
        ),
        (
            HTTP,
            [
                frame(True, intent=Intent.NOISE),
                asked(intent=Intent.HEARTBEAT, failure=NoResponseReason.UNREACHABLE),
            ],
            ["survives-bad-input"],
        ),
    ],
)
def test_an_end_is_reported_once(transport, records, rules):
    assert [finding.rule for finding in grader(transport=transport).grade(records)] == rules


@pytest.mark.parametrize(("values", "level"), [((1, 2), ""), ((1, 1), "warning"), ((1, None, "0"), "")])
def test_progress_must_rise(values, level):
    call = frame(True, id=1, method="tools/call", params={"_meta": {"progressToken": "a"}})
    reports = [
        frame(method="notifications/progress", params={"progressToken": "a", "progress": value})
        for value in values
    ]
    assert levels("progress-valid", call, *reports) == level


def test_an_error_after_malformed_input_is_only_a_warning():
    assert levels("envelope-valid", frame(True, intent=Intent.NOISE), frame(id=1)) == "warning"


def test_one_cause_is_told_at_most_five_times_in_a_trial():
    lines = [Frame(0, False, b"log %d" % number, flaw=FrameFlaw.NOT_JSON) for number in range(9)]
    assert len(found("stdout-clean", *lines)) == 5


def test_a_level_that_is_reported_once_is_not_repeated_in_a_later_trial():
    records = [Frame(0, False, b"", flaw=FrameFlaw.BLANK), Frame(0, False, b"log", flaw=FrameFlaw.NOT_JSON)]
    once = grader(reported_once=("warning",))
    told = [[finding.level for finding in once.grade(records)] for _ in range(2)]
    assert told == [["warning", "error"], ["error"]]


@pytest.mark.parametrize(
    ("rule", "revision", "link"),
    [
        ("stdout-clean", None, f"{MODERN}/basic/transports/stdio"),
        ("stdout-clean", "2024-11-05", f"{LEGACY}/basic/transports#stdio"),
        ("ping", None, f"{LEGACY}/basic/utilities/ping"),
        ("batch-accepted", "2025-03-26", "2025-03-26/basic#batching"),
    ],
)
def test_a_link_goes_to_the_newest_edition_of_its_era_that_has_the_rule(rule, revision, link):
    assert (
        load_registry().rules[rule].spec_url(revision)
        == f"https://modelcontextprotocol.io/specification/{link}"
    )


def test_a_declared_subscription_must_be_served():
    opening = opened()
    opening.identity.capabilities = {"resources": {"subscribe": True}}
    records = Connected(0, HTTP), opening, asked("resources/subscribe", code=-32601)
    assert levels("declared-capabilities-work", *records) == "warning"


@pytest.mark.parametrize(("size", "level"), [(4096, ""), (4097, "warning")])
def test_instructions_fit_in_4096_characters(size, level):
    opening = opened()
    opening.identity.instructions = "a" * size
    assert levels("host-text-size", opening) == level


def test_only_tools_count_against_the_limit_on_tools():
    prompts = listed(*({"name": f"p{number}"} for number in range(200)), kind=ListKind.PROMPTS)
    assert levels("host-tool-count", prompts) == ""


@pytest.mark.parametrize(("hosts", "level"), [((), ""), (("vscode",), "error")])
def test_a_schema_is_held_to_draft_7_only_for_a_host_that_needs_it(hosts, level):
    assert levels("host-schema-shape", listed(taking(a={"additionalItems": 1})), hosts=hosts) == level


@pytest.mark.parametrize(
    ("said", "served", "gettable"),
    [
        ("Unknown prompt: review", "error", ""),
        ("MCP error -32602: Prompt review not found", "error", ""),
        ("Invalid input: expected number, received string at n", "", "warning"),
        ("Invalid input: expected number, received NaN at n", "", ""),
        ("Unknown prompt: example", "", ""),
    ],
)
def test_a_prompt_that_no_values_could_get_is_told_from_one_that_refuses_ours(said, served, gettable):
    prompts = listed({"name": "review"}, kind=ListKind.PROMPTS)
    exchange = asked("prompts/get", code=-32602, name="review", arguments={"n": "example"})
    exchange.error["message"] = said
    assert levels("declared-capabilities-work", prompts, exchange) == served
    assert levels("prompt-gettable", prompts, exchange) == gettable


@pytest.mark.parametrize(("uri", "level"), [("a b", "error"), ("a b:c", "error"), ("note://a b", "warning")])
def test_a_uri_that_only_lacks_encoding_is_a_warning(uri, level):
    assert levels("resource-uris-valid", listed({"uri": uri}, kind=ListKind.RESOURCES)) == level


@pytest.mark.parametrize(
    ("rule", "exchange", "level"),
    [
        ("resource-readable", asked("resources/read", {"contents": []}, uri="a:b"), "warning"),
        ("prompt-gettable", asked("prompts/get", {"messages": []}, name="p"), "warning"),
        ("prompt-gettable", asked("prompts/get", code=-32602, name="p", arguments={"a": "1"}), ""),
        ("prompt-gettable", asked("prompts/get", code=-32602, name="other"), ""),
        ("app-resource", asked("resources/read", code=-32002, uri="ui://t"), "error"),
        ("app-resource", asked("resources/read", code=-32002, uri="ui://other"), ""),
        ("app-resource", asked("resources/read", {"contents": []}, uri="ui://other"), ""),
    ],
)
def test_only_what_is_listed_must_give_something(rule, exchange, level):
    catalog = (
        listed(tool(_meta={"ui": {"resourceUri": "ui://t"}})),
        listed({"uri": "a:b"}, kind=ListKind.RESOURCES),
        listed({"name": "p"}, kind=ListKind.PROMPTS),
    )
    assert levels(rule, *catalog, exchange) == level


@pytest.mark.parametrize(
    ("kind", "between", "later", "level"),
    [
        (ListKind.TOOLS, [], "ba", "warning"),
        (ListKind.TOOLS, [asked(result={})], "a", ""),
        (ListKind.PROMPTS, [], "ba", ""),
        (ListKind.PROMPTS, [], "a", "error"),
        (ListKind.RESOURCES, [], "a", ""),
    ],
)
def test_a_list_may_change_after_a_call_or_if_it_is_of_resources(kind, between, later, level):
    first, second = (listed(*({kind.key: name} for name in names), kind=kind) for names in ("ab", later))
    assert levels("list-stable", first, *between, second, revision=MODERN) == level


@pytest.mark.parametrize(
    ("method", "tag", "uri", "level"),
    [
        ("tools/list_changed", 1, "", ""),
        ("resources/updated", 1, "a:/b/c", ""),
        ("cancelled", 1, "", ""),
        ("resources/updated", 1, "a:/c", "error"),
        ("tools/list_changed", 2, "", "error"),
    ],
)
def test_a_subscription_carries_what_it_asked_for_under_its_own_id(method, tag, uri, level):
    wanted = {"toolsListChanged": True, "resourceSubscriptions": ["a:/b"]}
    records = (
        frame(True, id=1, method="subscriptions/listen", params={"notifications": wanted}),
        frame(method=ACKNOWLEDGED, params={"_meta": {META_SUBSCRIPTION: 1}}),
        frame(method=f"notifications/{method}", params={"_meta": {META_SUBSCRIPTION: tag}, "uri": uri}),
    )
    assert levels("subscription-ack", *records, revision=MODERN) == level


@pytest.mark.parametrize(
    ("rule", "message", "level"),
    [
        ("envelope-valid", frame(id=1, error={"code": 1}), "error"),
        ("envelope-valid", frame(id=1, error={"code": "1", "message": ""}), "error"),
        ("message-schema", frame(method="vendor/event"), ""),
        ("message-schema", frame(method=ACKNOWLEDGED, params={"notifications": {}}), "warning"),
        ("progress-valid", frame(method="notifications/progress", params={"progress": 1}), ""),
        ("progress-valid", frame(method="vendor/event", params={"progressToken": 1, "progress": 1}), ""),
    ],
)
def test_the_level_follows_the_message(rule, message, level):
    assert levels(rule, message) == level


@pytest.mark.parametrize(("declared", "level"), [({"sampling": {}}, ""), ({"roots": {}}, "error")])
def test_a_server_may_ask_for_what_initialize_declared(declared, level):
    records = asked("initialize", {}, capabilities=declared), frame(id=9, method="sampling/createMessage")
    assert levels("client-capabilities-respected", *records) == level


@pytest.mark.parametrize("data", [{"supported": [MODERN]}, {"requested": "2099-01-01"}])
def test_the_refusal_of_a_revision_needs_both_halves_of_its_data(data):
    refusal = asked(code=-32022, intent=Intent.UNKNOWN_REVISION)
    refusal.error["data"] = data
    assert levels("unsupported-version", refusal, revision=MODERN) == "error"


def test_a_secret_is_found_behind_any_json_escape():
    escaped = replace(frame(method="log", params={"a": "secret-123"}), raw=rb'"\u0073ecret-123"')
    (finding,) = found("secrets-kept", escaped, secrets={"secret-123": "KEY"})
    assert finding.message == "the secret from KEY came back in log"


@pytest.mark.parametrize(("heard", "ending"), [(0, "got no answer"), (2, "no answer, only 2 notifications")])
def test_a_timeout_shows_the_request_and_counts_what_came_meanwhile(heard, ending):
    others = [
        frame(at=-1, method="earlier"),
        frame(at=1, id=7, result={}),
        *[frame(at=1, method="a")] * heard,
    ]
    (finding,) = found("request-answered", *others, asked(failure=NoResponseReason.TIMEOUT, name="t"))
    assert finding.message.endswith(ending)
    assert '"name": "t"' in finding.request


@pytest.mark.parametrize(
    ("connected", "failure", "advice"),
    [
        (Connected(0, TransportKind.STDIO), NoResponseReason.CLOSED, "Run the command by hand"),
        (Connected(0, TransportKind.STDIO, is_sandboxed=True), NoResponseReason.CLOSED, "In the sandbox"),
        (Connected(0, TransportKind.IN_PROCESS), NoResponseReason.CLOSED, "Read its traceback"),
        (Connected(0, TransportKind.STDIO), NoResponseReason.TIMEOUT, "--startup-timeout"),
        (Connected(0, HTTP), NoResponseReason.TIMEOUT, "this URL"),
    ],
)
def test_the_advice_for_a_failed_start_suits_how_it_was_run(connected, failure, advice):
    silence = NotOpened(OpenFailure.NO_ANSWER, asked("initialize", failure=failure), "")
    (finding,) = found("server-starts", connected, Frame(0, False, b"log", flaw=FrameFlaw.NOT_JSON), silence)
    assert advice in finding.fix


def test_a_flood_on_stderr_counts_what_was_kept_too():
    (finding,) = found("stderr-volume", StderrDropped(4 * 2**20))
    assert finding.message.endswith("about 5 MB")


def test_a_challenge_is_told_by_its_scheme():
    denied = asked(status=401)
    denied.http.headers["www-authenticate"] = 'Bearer realm="a"'
    (finding,) = found("access-granted", denied, transport=HTTP)
    assert "asks for Bearer authorization" in finding.message


def test_a_token_with_too_little_scope_is_met_with_the_flag_for_it():
    denied = asked(status=403)
    denied.http.was_authorized = True
    denied.http.headers["www-authenticate"] = 'Bearer error="insufficient_scope", scope="admin"'
    (finding,) = found("access-granted", denied, transport=HTTP)
    assert 'scope "admin"' in finding.message
    assert "--scope" in finding.fix


def test_an_escape_in_a_notification_names_the_notification():
    (finding,) = found("text-printable", frame(method="log", params={"a": "\x1b"}))
    assert finding.message == "log has a terminal escape sequence"


def test_a_crash_is_put_down_to_an_era_probe_only_while_that_is_unanswered():
    probe = asked("server/discover", code=-32601, intent=Intent.ERA)
    noise = replace(frame(True, intent=Intent.NOISE), label="noise")
    (unanswered,) = found("survives-bad-input", probe.request, noise, CRASH)
    (answered,) = found("survives-bad-input", probe, noise, CRASH)
    assert "after server/discover" in unanswered.message
    assert "after noise" in answered.message


def test_a_response_with_no_id_does_not_excuse_a_timeout():
    assert (
        levels(
            "request-answered",
            frame(stray=StrayReason.NO_ID, error={}),
            asked(failure=NoResponseReason.TIMEOUT),
        )
        == "error"
    )


def test_a_session_that_is_dropped_after_a_good_call_is_told():
    records = asked(result={}), asked("ping", intent=Intent.HEARTBEAT, failure=NoResponseReason.CLOSED)
    assert levels("server-stays-up", *records, transport=HTTP) == "error"


def test_misfits_at_one_place_have_one_cause():
    schema = {"type": "object", "additionalProperties": {"type": "string"}}
    calls = [asked(result={"structuredContent": value}, name="t") for value in ({"a": 1}, {"a": 2}, {"b": 1})]
    first, second, other = found("structured-content-conforms", listed(tool(outputSchema=schema)), *calls)
    assert first.fingerprint == second.fingerprint != other.fingerprint
