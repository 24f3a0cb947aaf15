"""The client does the same things in every revision and on every transport."""

import asyncio
import json
from contextlib import ExitStack
from itertools import count

import pytest

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange, Frame, FrameFlaw, Stderr
from mcprig.core.protocol import REVISIONS
from mcprig.core.target import Command, Endpoint
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.errors import ErrorResponse, InputUnavailable, NoAnswer
from mcprig.wire.opening import OpenOptions, connect
from mcprig.wire.recorder import Recorder
from tests.servers.over_http import serving
from tests.servers.variants import build
from tests.support import command
from tests.wire.requests import call_tool, complete, get_prompt, read_resource

WAYS = [("stdio", "legacy"), ("stdio", "modern"), ("http", "legacy"), ("http", "modern"), ("sse", "legacy")]
everywhere = pytest.mark.parametrize(("over", "eras"), WAYS)


def using(over, eras, work, *variants, **options):
    """What `work` returns, given a client of a test server."""

    async def run(target):
        async with await connect(target, **options) as client:
            return await work(client)

    with ExitStack() as stack:
        if over == "stdio":
            return asyncio.run(run(Command(argv=tuple(command(eras, "interactive", *variants)))))
        url = stack.enter_context(
            serving(build(eras, "interactive", *variants), "/sse" if over == "sse" else "/mcp")
        )
        return asyncio.run(run(Endpoint(url=url)))


async def identity(client):
    return client.identity


def text_of(result):
    return result["content"][0]["text"]


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize("revision", REVISIONS)
def test_finds_the_only_revision_that_a_server_speaks(over, revision):
    found = using(over, revision, identity)
    assert found.protocol == revision
    assert found.transport == over
    assert found.name == "sound"


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_pinned_revision_is_spoken(revision):
    assert using("stdio", "both", identity, options=OpenOptions(revision=revision)).protocol == revision


def test_falls_back_to_http_and_sse():
    assert using("sse", "legacy", identity).transport == "sse"


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize(
    ("eras", "variant", "revision"),
    [("legacy", "silent_before_initialize", "2025-11-25"), ("both", "slow_to_discover", "2026-07-28")],
)
def test_silence_is_told_from_slowness(over, eras, variant, revision):
    async def work(client):
        return client.identity.protocol, text_of(await call_tool(client, "echo"))

    assert using(over, eras, work, variant) == (revision, "{}")


@everywhere
def test_lists_reads_prompts_and_completes(over, eras):
    async def work(client):
        resources = await client.list_all(ListKind.RESOURCES)  # two pages, joined by an empty cursor
        assert [resource["name"] for resource in resources] == ["1", "2", "logo"]
        assert (await client.list_all(ListKind.TEMPLATES))[0]["uriTemplate"] == "note://{id}"
        assert (await read_resource(client, "note://1"))["contents"][0]["text"] == "Buy milk."
        assert (await get_prompt(client, "greet", {"who": "Zoë"}))["messages"][0]["content"][
            "text"
        ] == "Hello, Zoë."
        assert (await complete(client, {"type": "ref/prompt", "name": "greet"}, "who"))["completion"][
            "values"
        ] == ["Ada"]
        with pytest.raises(ErrorResponse) as refusal:
            await call_tool(client, "名前")
        assert refusal.value.code == -32602

    using(over, eras, work)


@everywhere
def test_concurrent_calls_get_their_own_results_and_progress(over, eras):
    async def add(client, number):
        steps = []
        result = await call_tool(
            client, "add", {"a": number, "b": 1}, on_progress=lambda p: steps.append(p["progress"])
        )
        return result["structuredContent"]["sum"], steps

    async def work(client):
        return await asyncio.gather(*(add(client, number) for number in range(20)))

    assert using(over, eras, work) == [(number + 1, [1, 2]) for number in range(20)]


@everywhere
def test_log_messages_come_once_asked_for(over, eras):
    async def work(client):
        logged = []
        client.peer.listeners.append(
            lambda frame: "data" in frame.params and logged.append(frame.params["data"])
        )
        await call_tool(client, "add", {"a": 1, "b": 1})
        await client.set_log_level("debug")
        await call_tool(client, "add", {"a": 1, "b": 1})
        return logged

    assert using(over, eras, work) == ["adding"]


@everywhere
def test_a_subscription_delivers_updates(over, eras):
    async def work(client):
        updates = asyncio.Queue()
        client.peer.listeners.append(
            lambda frame: frame.method.endswith("/updated") and updates.put_nowait(frame.message)
        )
        subscription = await client.subscribe({"resourceSubscriptions": ["note://1"]})
        await call_tool(client, "touch")
        update = await updates.get()
        await subscription.close()
        ended = [record for record in client.connection.recorder.take() if isinstance(record, Exchange)]
        assert ("subscriptions/listen" if eras == "modern" else "resources/unsubscribe") in [
            exchange.method for exchange in ended
        ]
        return update["params"]["uri"], None if updates.empty() else updates.get_nowait()

    assert using(over, eras, work) == ("note://1", None)


@everywhere
def test_one_set_of_answers_serves_both_eras(over, eras):
    async def sample(params):
        return {"role": "assistant", "maxTokens": params["maxTokens"]}

    answers = ClientAnswers(
        roots={"roots": []}, sampling=sample, elicitation={"action": "accept", "content": {"name": "Ada"}}
    )

    async def work(client):
        methods = ("roots/list", "sampling/createMessage", "elicitation/create")
        return [json.loads(text_of(await call_tool(client, "ask", {"method": method}))) for method in methods]

    assert using(over, eras, work, answers=answers) == [
        {"roots": []},
        {"role": "assistant", "maxTokens": 5},
        {"action": "accept", "content": {"name": "Ada", "age": 30}},
    ]


def test_a_question_with_no_answer_is_refused_and_never_left_waiting():
    async def work(client):
        return await call_tool(client, "ask", {"method": "roots/list"})

    assert json.loads(text_of(using("stdio", "legacy", work)))["code"] == -32601
    with pytest.raises(InputUnavailable, match="roots/list"):
        using("stdio", "modern", work)


@pytest.mark.parametrize(("over", "eras"), [way for way in WAYS if way != ("http", "modern")])
@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_the_server_hears_of_an_abandoned_call(over, eras, how):
    async def work(client):
        started = asyncio.Event()
        call = call_tool(
            client, "wait", timeout=1 if how == "timeout" else None, on_progress=lambda _: started.set()
        )
        task = asyncio.create_task(call)
        await started.wait()
        if how == "cancel":
            task.cancel()
        with pytest.raises(NoAnswer if how == "timeout" else asyncio.CancelledError):
            await task
        return text_of(await call_tool(client, "was_cancelled"))

    assert using(over, eras, work) == "True"


def test_over_modern_http_a_call_is_cancelled_by_closing_its_stream():
    recorder = Recorder()

    async def work(client):
        pending = client.peer.start("tools/call", {"name": "wait", "_meta": {"progressToken": 1}})
        await client.connection.wait(pending, 0.2)
        return not client.connection.transport.deliveries

    assert using("http", "modern", work, recorder=recorder)
    assert not any(isinstance(record, Frame) and "cancelled" in record.method for record in recorder.take())


@pytest.mark.parametrize("over", ["stdio", "http", "sse"])
def test_a_message_of_31_mb_arrives_whole(over):
    async def work(client):
        return len(text_of(await call_tool(client, "large", {"size": 31 * 2**20})))

    assert using(over, "legacy", work) == 31 * 2**20


def test_malformed_frames_and_stderr_are_recorded_with_their_times():
    recorder = Recorder()
    using("stdio", "legacy", identity, "prints_a_banner", "escapes_in_its_text", recorder=recorder)

    records = recorder.take()
    frames = [record for record in records if isinstance(record, Frame)]
    assert [frame.raw for frame in frames if frame.flaw is FrameFlaw.NOT_JSON] == [b"Listening on stdio"]
    assert [frame.method for frame in frames if frame.sent] == [
        "server/discover",
        "initialize",
        "notifications/initialized",
    ]
    assert [frame.at for frame in frames] == sorted(frame.at for frame in frames)
    (stderr,) = (record for record in records if isinstance(record, Stderr))
    assert "colour on stderr" in stderr.text
    assert stderr.at > frames[0].at


def test_the_auth_hook_renews_a_refused_token():
    class Renewing:
        current = "stale"

        async def token(self):
            return self.current

        async def renew(self, refusal, used):
            assert "notes:read" in refusal.headers["www-authenticate"]
            self.current = "right-token-1"
            return True

    assert using("http", "both", identity, "needs_token", auth=Renewing()).protocol == "2026-07-28"


def test_a_session_that_ends_is_replaced_once_with_its_log_level_and_subscriptions():
    server = build("legacy", "interactive", "ends_a_session_before_its_first_call")
    numbers = count()
    server.session_id = lambda: str(next(numbers))

    async def run(url):
        async with await connect(Endpoint(url=url)) as client:
            await client.set_log_level("debug")
            await client.subscribe({"resourceSubscriptions": ["note://1"]})
            results = await asyncio.gather(*(call_tool(client, "add", {"a": a, "b": 1}) for a in range(4)))
            (session,) = server.seen[-1].server.sessions.values()
            return [result["structuredContent"]["sum"] for result in results], session

    with serving(server) as url:
        sums, session = asyncio.run(run(url))

    assert sums == [1, 2, 3, 4]
    assert (session.log_level, session.subscribed) == ("debug", {"note://1"})
    assert next(numbers) == 2


def test_a_tool_that_runs_only_as_a_task_is_called_as_one_unless_the_request_is_verbatim():
    async def work(client):
        await client.listing(ListKind.TOOLS)
        verbatim = await client.exchange("tools/call", {"name": "report"}, is_verbatim=True)
        return verbatim.code, (await call_tool(client, "report", {}))["structuredContent"]

    assert using("http", "legacy", work, "runs_a_task") == (-32601, {"pages": 3})
