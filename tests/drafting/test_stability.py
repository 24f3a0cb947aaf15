import json
import time
from pathlib import Path

import pytest

from mcprig.core.target import Command, Server
from mcprig.drafting.stability import StableExpectations
from mcprig.matchers import Observed

TODAY = time.strftime("%Y-%m-%d")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("released 2004-01-05: fine", {"text": "released 2004-01-05: fine"}),
        (f"all systems fine on {TODAY}", {"text": {"contains": "all systems fine on"}}),
        ({"age": 30, "year": 1984, "seen": TODAY}, {"data": {"age": 30, "year": 1984}}),
        (
            {"id": 1, "file": time.strftime("log-%Y%m%d"), "week": time.strftime("%G-W%V")},
            {"data": {"id": 1}},
        ),
        ({"id": 1, "nextCursor": "b2Zmc2V0"}, {"data": {"id": 1}}),
        ({"id": 1, "year": time.gmtime().tm_year, "elapsed_ms": 3}, {"data": {"id": 1}}),
    ],
)
def test_only_what_will_hold_next_week_is_expected(answer, expected):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    observed = Observed("tools/call", {"content": [{"type": "text", "text": text}]})
    assert StableExpectations([]).expectation([observed, observed]) == expected


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("tools/call", {"content": [{"type": "json", "json": 1}]}),
        ("prompts/get", {"messages": [{"role": "system", "content": {"type": "text", "text": "Hello"}}]}),
    ],
)
def test_what_a_spec_cannot_say_is_not_expected(method, result):
    observed = Observed(method, result)
    assert not {"content", "messages"} & StableExpectations([]).expectation([observed, observed]).keys()


def test_what_another_machine_would_answer_otherwise_is_not_expected():
    stable = StableExpectations.for_server(Server(target=Command(argv=("a",)), label="a", words=""))
    file = Path("a.txt").absolute()

    for text in (str(file), file.as_posix(), file.as_uri(), json.dumps(str(file)), "one\r\ntwo"):
        assert not stable.is_stable_text([text, text]), text
    assert stable.is_stable_text(["one\ntwo", "one\ntwo"])
