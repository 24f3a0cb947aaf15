"""The stand-in, through the tools of `serve`."""

import pytest

from tests.serve.support import served
from tests.support import command
from tests.upstream.support import stub


def stdio(variant):
    program, *args = command("legacy", variant)
    return {"command": program, "args": args}


@pytest.mark.asyncio
async def test_stubs_answer_a_call_and_a_deep_check_fails_the_api():
    async with served("--toolset", "bench") as call:
        stubs = [stub("GET /users/7", json={"name": "Ada"})]
        called = await call(
            "call_tool", tool="get_user", arguments={"id": "7"}, stubs=stubs, **stdio("wraps_an_api")
        )
        checked = await call("check_server", deep=True, timeoutMs=3000, **stdio("accepts_any_certificate"))
        refusal = await call.refusal("check_server", stubs=[{"reply": {}}], **stdio("wraps_an_api"))

    assert "Ada" in str(called["result"])
    assert "GET https://api.example.com/users/7" in str(called["requests"])
    assert [each["rule"] for each in checked["findings"]] == ["upstream-tls-verified"]
    assert "request" in refusal
