import os
from pathlib import Path

import pytest

from mcprig.system.places import can_write_in, is_inside
from tests.systems import windows_only


def test_what_is_inside(folder):
    names = ["a.yaml", "new/../a.yaml", folder / "a.yaml", "../a.yaml", folder.anchor, f"{folder}2/a.yaml"]

    assert [name for name in names if is_inside(Path(name), folder)] == names[:3]


@windows_only("drives, devices and streams")
@pytest.mark.parametrize(
    "name", [r"\\localhost\share\a.yaml", r"\\.\pipe\a", "Q:a.yaml", r"Q:\a.yaml", "NUL", "a.txt:b.rig.yaml"]
)
def test_another_drive_is_refused_without_being_touched(name, folder, monkeypatch):
    looked_at, realpath = [], os.path.realpath
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: looked_at.append(str(path)) or realpath(path))

    assert not is_inside(Path(name), folder)
    assert looked_at == [str(folder)]


@windows_only("such paths")
def test_backslashes_and_case(folder):
    assert is_inside(Path(str(folder / "a.yaml").upper()), folder)
    assert not is_inside(Path(r"a\..\..\a.yaml"), folder)


def test_asking_whether_a_folder_can_be_written_leaves_nothing(folder):
    assert (can_write_in(folder), can_write_in(folder / "absent")) == (True, False)
    assert not list(folder.iterdir())
