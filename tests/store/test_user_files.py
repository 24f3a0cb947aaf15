"""Changing a user's file loses nothing of it."""

import codecs
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.specs.discover import read_spec
from mcprig.specs.saving import change_spec
from mcprig.store.user_files import NotSaved, change_file, create_file, overwrite_file, replace_file
from mcprig.system import files
from tests.systems import IS_WINDOWS, not_under_wine, windows_only

FILE, BESIDE = Path("mcprig.yaml"), Path("mcprig.yaml.new")
SPEC = "# Ours, café\nserver: node a.js\ntests:\n  - {name: a, call: a}  # the first\n"


def add(name, path=FILE):
    test = {"name": name, "call": name}
    change_spec(path, lambda spec: spec.with_tests([test]) if spec else {"tests": [test]}, "New.")


def names(path=FILE):
    return [case.name for case in read_spec(path).tests]


@pytest.fixture(autouse=True)
def _spec(folder):
    FILE.write_bytes(SPEC.encode())


def test_what_an_editor_saves_during_a_change_stays():
    def change(old):
        if b"typed" not in old:
            FILE.write_bytes(old + b"# typed\n")
        return old + b"# ours\n"

    change_file(FILE, change)

    assert FILE.read_text(encoding="utf-8") == SPEC + "# typed\n# ours\n"
    assert list(Path().iterdir()) == [FILE]


def test_writers_side_by_side_lose_none_of_each_others_tests():
    added = [f"t{number}" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, added))

    assert sorted(names()) == sorted(["a", *added])


@pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=not_under_wine("no link is made")), os.link])
def test_links_the_mode_and_the_owner_stay(link):
    FILE.chmod(0o640)
    if not IS_WINDOWS and os.geteuid() == 0:
        os.chown(FILE, 1234, 4321)
    before = FILE.stat()
    link(FILE, other := Path("other.rig.yaml"))
    add("b", other)

    after = FILE.stat()
    assert names() == ["a", "b"]
    assert other.samefile(FILE) is True
    assert other.is_symlink() == (link is os.symlink)
    assert after.st_mode == before.st_mode
    assert after.st_uid == before.st_uid
    assert after.st_gid == before.st_gid


@pytest.mark.parametrize(
    ("mark", "encoding", "line_end"),
    [
        (b"", "utf-8", "\r\n"),
        (codecs.BOM_UTF8, "utf-8", "\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
    ],
)
def test_the_encoding_and_the_line_ends_stay(mark, encoding, line_end):
    FILE.write_bytes(old := mark + SPEC.replace("\n", line_end).encode(encoding))
    add("b")

    assert FILE.read_bytes().startswith(old)
    assert names() == ["a", "b"]
    assert FILE.read_bytes().endswith(line_end.encode(encoding))


def test_a_read_only_file_is_left_and_no_earlier_refusal_is_overwritten():
    FILE.chmod(0o400)
    for name in ("b", "c"):
        with pytest.raises(NotSaved, match=r"read-only.*mcprig\.yaml\.new"):
            add(name)

    assert FILE.read_text(encoding="utf-8") == SPEC
    assert names(BESIDE) == ["a", "b"]
    assert names(Path("mcprig.yaml.new2")) == ["a", "c"]
    assert stat.S_IMODE(BESIDE.stat().st_mode) == (0o666 if IS_WINDOWS else 0o600)


def test_a_spec_that_is_half_typed_is_left_and_the_new_tests_go_beside_it():
    FILE.write_text(broken := "tests: [{name: a, ")
    with pytest.raises(NotSaved):
        add("b")

    assert FILE.read_text() == broken
    assert names(BESIDE) == ["b"]


def test_a_change_that_would_break_the_spec_is_refused():
    with pytest.raises(UsageError, match="'a'"):
        add("a")

    assert FILE.read_text(encoding="utf-8") == SPEC


@pytest.mark.parametrize(
    "write", [lambda: create_file(FILE, "ours"), lambda: replace_file(FILE, b"ours", b"as it was")]
)
def test_a_file_that_the_writer_has_not_seen_is_not_replaced(write):
    with pytest.raises(NotSaved, match="meanwhile"):
        write()

    assert FILE.read_text(encoding="utf-8") == SPEC
    assert BESIDE.read_text() == "ours"


def test_a_file_that_an_editor_has_open_is_changed():
    with FILE.open("rb"):
        add("b")

    assert names() == ["a", "b"]
    assert list(Path().iterdir()) == [FILE]


@windows_only("files that a program keeps others from writing")
def test_a_file_that_is_held_is_left_and_the_new_version_goes_beside_it():
    import _winapi

    share_read = 1
    held = _winapi.CreateFile(str(FILE), _winapi.GENERIC_READ, share_read, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        with pytest.raises(NotSaved, match="another program has it open"):
            add("b")
    finally:
        _winapi.CloseHandle(held)

    assert (names(), names(BESIDE)) == (["a"], ["a", "b"])


@windows_only("files that cannot be replaced while they are open")
def test_a_replacement_waits_for_a_scanner_to_close_the_file():
    Path("new").write_text("new")
    scanner, tries = FILE.open("rb"), []

    def replace():
        tries.append(scanner.closed)
        try:
            Path("new").replace(FILE)
        finally:
            scanner.close()

    files.patiently(replace)
    assert (tries, FILE.read_text()) == ([False, True], "new")


@windows_only("a limit of 260 characters")
def test_a_path_that_cannot_be_written_is_said_to_be_long():
    with pytest.raises(UsageError, match=r"Its path has \d+ characters"):
        overwrite_file(Path("a" * 300), "")
