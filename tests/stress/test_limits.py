"""What is just at a limit passes, and what is one past it is refused with its cause."""

from itertools import count

import pytest

from mcprig.schemas.validate import Schema
from tests.servers.over_http import serving
from tests.servers.sound import NeedsInput, text
from tests.servers.variants import build
from tests.support import mcprig


def nests(depth):
    value = 1
    for _ in range(depth - 3):  # the message, its result and the content are three
        value = [value]
    return lambda request: text("", structuredContent={"a": value})


def asks_again(rounds):
    calls = count()

    def run(request):
        if next(calls) < rounds:
            raise NeedsInput({})
        return text("done")

    return run


@pytest.mark.parametrize(
    ("tool", "most", "code", "says"),
    [(nests, 200, 1, "nested more than 200 deep"), (asks_again, 16, 3, "after 16 rounds")],
)
def test_a_reply(tool, most, code, says):
    server = build("modern")
    server.tool("at", tool(most))
    server.tool("past", tool(most + 1))
    with serving(server) as url:
        at, past = (mcprig("call", name, url) for name in ("at", "past"))
    assert at.code == 0
    assert past.code == code
    assert says in past.out + past.err


@pytest.mark.parametrize(("references", "is_refused"), [(200, False), (201, True)])
def test_a_chain_of_references(references, is_refused):
    links = {str(at): {"$ref": f"#/$defs/{at + 1}"} for at in range(1, references)} | {str(references): {}}
    assert bool(Schema({"$ref": "#/$defs/1", "$defs": links}).problem) == is_refused
