"""A load on a server whose API has a stand-in."""

import pytest

from tests.engine.load.support import load
from tests.engine.load.test_trouble import OVER_A_PORT
from tests.upstream.support import sending, stub, write

pytestmark = pytest.mark.slow
USER = stub("GET https://api.example.com/users/*", json={"name": "Ada"})
ADA = {"text": {"contains": "Ada"}}
OVER_HTTP = {
    "command": [*OVER_A_PORT, "${port}", "sends_what_it_is_told"],
    "url": "http://127.0.0.1:${port}/mcp",
}


@pytest.mark.parametrize("entry", [{}, OVER_HTTP], ids=["stdio", "http"])
def test_the_files_stubs_answer_and_a_tests_own_need_a_process_of_its_own(entry):
    own = [stub("GET https://api.example.com/users/2", json={"name": "Grace"})]
    tests = {
        "ada": sending("/users/1", ADA),
        "grace": sending("/users/2", {"text": {"contains": "Grace"}}, own),
    }
    write(tests, [USER], entry=entry)

    run = load("--calls", 1100)

    assert (run.code, run.json["load"]["errors"]) == (0, 0)
    assert run.by_name()["grace"] == ("skipped" if entry else "passed")


@pytest.mark.parametrize("calls", [1, 30])
@pytest.mark.parametrize("entry", [{}, OVER_HTTP], ids=["stdio", "http"])
def test_a_request_that_nothing_answers_is_not_the_servers_fault(entry, calls):
    write({"orders": sending("/orders", ADA)}, [USER], entry=entry)

    run = load("--calls", calls, "--max-errors", 1)

    assert run.code == 1
    assert [(each["rule"], each["blame"]) for each in run.findings()] == [("upstream-unmatched", "test")]
