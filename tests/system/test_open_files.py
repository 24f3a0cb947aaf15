"""The limit on open files is raised as far as the system lets it."""

import sys

import pytest

from mcprig.system.open_files import allow_open_files
from tests.support import mcprig, write_spec
from tests.systems import posix_only

pytestmark = posix_only("a limit on open files")


@pytest.mark.parametrize(("wanted", "allowed"), [(100, 100), (5000, 5000), (30_000, 10_240)])
def test_an_unlimited_limit_may_still_have_a_ceiling(wanted, allowed, monkeypatch):
    limits = [256, -1]  # as on macOS

    def set_limit(_, new):
        if new[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")
        limits[:] = new

    monkeypatch.setattr("resource.getrlimit", lambda _: tuple(limits))
    monkeypatch.setattr("resource.setrlimit", set_limit)

    assert allow_open_files(wanted) == allowed
    assert limits == [max(256, allowed), -1]


def test_a_run_has_room_for_its_servers_under_a_low_limit():
    specs = [write_spec("- {name: a, list: tools}", name=f"{each}.mcprig.yaml") for each in range(8)]
    lower = "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (24, r.getrlimit(r.RLIMIT_NOFILE)[1]))"
    program = [sys.executable, "-c", f"{lower}; import mcprig.cli; mcprig.cli.main()"]

    ran = mcprig("run", "--jobs", 8, *specs, program=program)

    assert ran.code == 0, ran.out + ran.err
