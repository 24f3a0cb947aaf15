"""A fault is raised even if nobody waits for the call that met it."""

import asyncio

import pytest

from mcprig import ServerFault, connect
from tests.support import command, wait_until
from tests.testing.test_plugin import run_pytest

SERVER = command("legacy", "answers_two_calls_at_once")


async def start_both(server):
    """Returns once the answer has been graded, and before the task has been told of it."""
    tasks = [asyncio.create_task(server.call(tool)) for tool in ("bad", "good")]
    await asyncio.sleep(0)
    wait_until(lambda: server._session._unreceived)
    return tasks


@pytest.mark.parametrize("fate", ["cancelled", "forgotten", "awaited"])
def test_a_fault_is_raised_once_whatever_becomes_of_its_task(fate):
    tasks = []

    async def main():
        async with connect(SERVER) as server:
            tasks.extend(await start_both(server))
            bad = tasks[0]
            if fate == "cancelled":
                bad.cancel()
            await asyncio.wait(tasks)
            if fate == "awaited":
                with pytest.raises(ServerFault):
                    await bad

    if fate == "awaited":
        asyncio.run(main())
    else:
        with pytest.raises(ServerFault, match=r"(?s)Nobody waited.*structured-content-conforms"):
            asyncio.run(main())
        assert tasks[0].cancelled() or isinstance(tasks[0].exception(), ServerFault)


def test_a_call_that_outlives_its_test_is_reported_at_the_end_and_not_by_the_next():
    source = f"""
        import concurrent.futures, time
        pytestmark = pytest.mark.mcprig({SERVER})
        threads, calls = concurrent.futures.ThreadPoolExecutor(), []

        def test_starts(mcp_server):
            calls.append(threads.submit(mcp_server.call, "bad"))
            while not mcp_server._session.live._operations:
                time.sleep(0.001)

        def test_next(mcp_server):
            mcp_server.call("good")
            concurrent.futures.wait(calls)
    """
    run = run_pytest(source)
    assert run.code == 1
    assert "2 passed, 1 error" in run.out
    assert "a call of test_it.py::test_starts" in run.out
