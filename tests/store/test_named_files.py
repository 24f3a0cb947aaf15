"""What one system stores, another can check out and use."""

import shutil
import sys
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import example, given, strategies as st

from mcprig.core.file_names import file_name, folded, is_legal_name
from mcprig.store.named_files import named_file, workbench_file
from tests.support import ON_PATH, ROOT, mcprig
from tests.systems import posix_only

NAMES = st.text('aAé\u0301eßK\u212a .:?*/\\"-_') | st.sampled_from(["con", "NUL", "com1", "aux.a", "a" * 300])


@given(NAMES, NAMES)
@example("é", "e\u0301")
@example("Adds", "adds")
def test_two_names_never_share_a_file_and_each_is_legal(one, other):
    assert (folded(file_name(one)) == folded(file_name(other))) == (one == other)
    assert is_legal_name(f"{file_name(one)}.json")
    assert len(file_name(one)) <= 67


@pytest.mark.parametrize("name", ["con", "prn", "aux", "nul", "com1", "lpt9"])
def test_no_file_is_named_as_a_device(name):
    assert PureWindowsPath(f"{name}.json").is_reserved()
    assert not PureWindowsPath(named_file("", name, ".json")).is_reserved()


@posix_only("files that are named as its devices")
def test_files_that_were_stored_under_such_names_are_still_found():
    for name in ("aux.json", "a:b.json"):
        Path(name).touch()

    assert named_file("", "aux", ".json") == Path("aux.json")
    assert workbench_file(Path(), "a:b", []) == Path("a:b.json")


def test_workbenchs_name_is_kept_unless_it_is_illegal_or_taken():
    first = workbench_file(Path(), "Adds two", [])
    second = workbench_file(Path(), "adds two", [first])
    first.touch()

    assert first == Path("Adds two.json")
    assert folded(second.name) != folded(first.name)
    assert workbench_file(Path(), "adds two", []) == second
    assert workbench_file(Path(), "group/a", []) == Path("group/a.json")
    assert is_legal_name(workbench_file(Path(), "tools: a?", []).name)


def checked_out_with_crlf(sample, folder):
    shutil.copytree(ROOT / "tests/contract" / sample, folder, dirs_exist_ok=True)
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def test_a_snapshot_from_linux_passes_with_crlf_and_an_update_leaves_it(folder):
    checked_out_with_crlf("format_1", folder)
    shutil.copy(ROOT / "examples/notes_server.py", "server.py")
    before = {path: path.read_bytes() for path in Path("__snapshots__").rglob("*.json")}

    for flags in ([], ["--update-snapshots"]):
        ran = mcprig("run", "mcprig.yaml::snapshot", "--json", *flags, env=ON_PATH | {"CI": "true"})
        assert ran.by_name() == {"snapshot": "passed"}
    assert {path: path.read_bytes() for path in Path("__snapshots__").rglob("*.json")} == before


def test_a_cassette_from_linux_replays_with_crlf(folder):
    checked_out_with_crlf("cassette_1", folder)
    env = {"PYTHON": sys.executable, "SERVER": str(ROOT / "tests/servers/over_stdio.py")}

    assert mcprig("run", "spec.yaml", "--json", env=env).by_name() == {"gets a user": "passed"}
