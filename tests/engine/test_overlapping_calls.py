"""Of calls that overlap, each answers for its own evidence, and for nothing else."""

import asyncio

import pytest

from mcprig import ServerFault, ToolResult, connect, expect
from tests.support import command, named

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


def test_a_crash_is_not_laid_at_the_call_that_was_sent_last():
    outcomes = call_together("fatal", "good")

    assert list(map(type, outcomes)) == [ServerFault, ServerFault]
    assert {(each.rule, each.subject) for fault in outcomes for each in fault.findings} == {
        ("server-stays-up", None)
    }


def test_a_call_has_only_its_own_progress():
    quiet, progressing = call_together("good", "progressing")

    expect(progressing).to_meet(progress=True)
    assert quiet.notifications == []
