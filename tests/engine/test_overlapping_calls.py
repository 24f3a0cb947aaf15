"""Of calls that overlap, each answers for its own evidence, and for nothing else."""

import asyncio
import shlex

import pytest

from mcprig import EvalCase, Evaluator, NoVerdict, ServerFault, ToolResult, connect, expect
from tests.engine.evals.support import part
from tests.servers.over_http import serving
from tests.servers.variants import build
from tests.support import command, named, wait_until
from tests.testing.test_plugin import run_pytest

VARIANT = ("legacy", "answers_two_calls_at_once")


async def together(server, *tools):
    await server.list_tools()
    return await asyncio.gather(*map(server.call, tools), return_exceptions=True)


def call_together(*tools, target=None):
    async def main():
        async with connect(target or command(*VARIANT)) as server:
            return await together(server, *tools)

    return asyncio.run(main())


@pytest.mark.parametrize("over", ["stdio", "http", "sse"])
@pytest.mark.parametrize("tools", [("good", "bad"), ("bad", "good"), ("bad", "bad")], ids=str)
def test_the_faulty_call_raises_and_the_sound_one_does_not(over, tools):
    with named(over, *VARIANT) as words:
        outcomes = call_together(*tools, target=None if over == "stdio" else words[0])

    assert list(map(type, outcomes)) == [ToolResult if tool == "good" else ServerFault for tool in tools]
    for fault in (each for each in outcomes if isinstance(each, ServerFault)):
        assert [(each.rule, each.subject) for each in fault.findings] == [
            ("structured-content-conforms", "bad")
        ]


def test_a_fault_that_fits_either_call_fails_neither_and_is_raised_at_the_end():
    outcomes = []

    async def main():
        async with connect(command(*VARIANT)) as server:
            outcomes.extend(await together(server, "good", "noisy"))
            outcomes.append(await server.call("add", a=1, b=2))

    with pytest.raises(ServerFault, match="several calls were in flight") as raised:
        asyncio.run(main())

    assert list(map(type, outcomes)) == [ToolResult] * 3
    assert [each.rule for each in raised.value.findings] == ["stdout-clean"]


def test_a_crash_explains_each_call_in_flight_and_names_no_tool():
    for fault in call_together("fatal", "good"):
        assert isinstance(fault, ServerFault)
        assert [(each.rule, each.subject) for each in fault.findings] == [("server-stays-up", None)]


def raised_at_the_end(work, error, **options):
    """What `work` returned, and what the `with` block then raised."""
    returned = []

    async def main():
        async with connect(command("legacy", "overlaps_in_turn"), **options) as server:
            returned.extend(await work(server))

    with pytest.raises(error) as raised:
        asyncio.run(main())
    return returned, raised.value


def test_what_one_call_writes_after_its_answer_is_not_blamed_on_the_other():
    outcomes, fault = raised_at_the_end(lambda server: together(server, "hold", "write_late"), ServerFault)

    assert list(map(type, outcomes)) == [ToolResult, ToolResult]
    assert [each.rule for each in fault.findings] == ["stdout-clean"]


def test_a_later_timeout_does_not_swallow_a_fault_that_waits_for_the_end():
    async def work(server):
        await together(server, "hold", "write_late")
        return await asyncio.gather(
            server.call("hang", timeout=0.2), server.call("hold"), return_exceptions=True
        )

    (timeout, _), fault = raised_at_the_end(work, ServerFault)

    assert [each.rule for each in timeout.findings] == ["request-answered"]
    assert [each.rule for each in fault.findings] == ["stdout-clean"]


def test_a_handlers_exception_is_not_raised_by_another_call():
    outcomes, _ = raised_at_the_end(
        lambda server: together(server, "hold", "ask_then_release"),
        ZeroDivisionError,
        roots=lambda params: 1 / 0,
    )

    assert list(map(type, outcomes)) == [ToolResult, ToolResult]


def test_a_batch_is_undecided_where_a_fault_fits_several_of_its_cases(scripted):
    model = scripted(part("good", {"call": "good"}, "Done."), part("noisy", {"call": "noisy"}, "Done."))
    cases, batches = [EvalCase(name, name, {"calls": [name]}) for name in ("good", "noisy")], []

    def run():
        with connect(command(*VARIANT)) as server:
            batches.append(Evaluator(server, model).run_batch(cases, concurrency=2))

    with pytest.raises(ServerFault, match="stdout-clean"):
        run()
    assert batches[0].undecided == 2


def test_a_result_has_what_came_on_a_subscriptions_own_stream():
    server = build("modern", "interactive")
    touch, heard = server.runs["touch"], []
    # It answers only once the client has the notification, which over HTTP comes on another stream.
    server.runs["touch"] = lambda request: (touch(request), wait_until(lambda: heard[0].notifications[1:]))[0]
    with serving(server, "/mcp") as url, connect(url) as client:
        heard.append(client)
        client.subscribe("note://1")

        assert [each.method for each in client.call("touch").notifications] == [
            "notifications/resources/updated"
        ]


def test_a_call_has_only_its_own_progress():
    quiet, progressing = call_together("good", "progressing")

    expect(progressing).to_meet(progress=True)
    assert quiet.notifications == []


def test_the_progress_of_an_abandoned_call_is_not_the_next_ones():
    with connect(command(*VARIANT)) as server:
        with pytest.raises(ServerFault, match="request-answered"):
            server.call("progressing", timeout=0.2)  # it goes on when the next call comes

        assert server.call("good").notifications == []
        assert [each.method for each in server.notifications] == ["notifications/progress"]


def test_closing_the_client_under_a_call_is_not_the_servers_fault():
    async def main():
        async with connect(command("legacy", "interactive")) as server:
            call = asyncio.create_task(server.call("wait"))
            await server.wait_for_notification("progress")
        await call

    with pytest.raises(NoVerdict, match="the connection was closed"):
        asyncio.run(main())


@pytest.mark.parametrize("ending", ["pytest.skip()", "assert 1 == 2"])
def test_a_pytest_test_that_ends_early_still_answers_for_its_own_calls(ending):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor

        def test_noisy(mcp_server):
            assert all(ThreadPoolExecutor().map(mcp_server.call, ["good", "noisy"]))
            {ending}

        def test_next(mcp_server):
            assert mcp_server.call("add", a=1, b=2)
    """
    run = run_pytest(source, "--mcprig-server", shlex.join(command(*VARIANT)))

    assert run.outcomes == {"test_noisy": "failure", "test_next": "passed"}
    assert "stdout-clean" in run.out


def test_a_request_from_the_server_is_put_down_to_the_call_on_whose_stream_it_came():
    async def main(url):
        async with connect(url, strict=True) as server:
            return await together(server, "ask_then_release", "hold")

    with named("http", "legacy", "overlaps_in_turn") as (url,):
        asked, held = asyncio.run(main(url))

    assert [each.subject for each in asked.findings] == ["ask_then_release"]
    assert isinstance(held, ToolResult)
