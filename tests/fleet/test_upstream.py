"""Stubs and cassettes on a worker."""

import pytest

from tests.upstream.support import real_api, run, sending, stub, write


@pytest.mark.slow
def test_a_worker_replays_and_reports_as_a_local_run_does(fleet):
    with real_api() as api:
        tests = {
            "recorded": sending(f"{api.url}/users/1", {"data": {"name": "user 1"}}),
            "stubbed": sending("/a", {"requests": ["GET /a"]}, [stub("GET /a", json={})]),
        }
        write(tests, {"cassette": True})
        assert run("--upstream", "record").code == 0
    write(tests | {"unmatched": sending("/b")}, {"cassette": True})
    fleet.add_workers()
    remote, local = fleet.run("--store", "shared"), run()

    assert remote.by_name() == local.by_name()
    assert [remote.by_name()[name] for name in tests] == ["passed", "passed"]
    assert [each["rule"] for each in remote.findings()] == ["upstream-unmatched"]
    assert remote.json["upstream"] == local.json["upstream"]
    assert fleet.run("--store", "shared", "--upstream", "record").code == 2
