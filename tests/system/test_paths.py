"""A spec, and what mcprig writes, is the same on every system."""

import shutil
import sys
from pathlib import Path

import pytest

from mcprig.core.target import ServerFlags
from mcprig.planning.servers import name_server
from mcprig.planning.spec_servers import is_server_of
from mcprig.specs.discover import parse_spec
from mcprig.specs.source import SpecSource
from mcprig.system.paths import local_command, portable_command, relative_path
from tests.support import ON_PATH, PROGRAMS, ROOT, mcprig, write_spec
from tests.systems import IS_WINDOWS, windows_only

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}"


def test_a_spec_that_was_written_on_windows_runs():
    Path("my src/data").mkdir(parents=True)
    shutil.copy(ROOT / "examples/notes_server.py", "my src/server.py")
    Path("my src/seed.py").write_text("print('seeded')")
    Path("mcprig.yaml").write_text(
        r"""
        server: {command: 'python "..\..\my src\server.py"', cwd: my src\data}
        tests:
          - {name: lists, list: tools}
          - name: seeds
            steps: [{exec: 'python ".\my src\seed.py"', expect: {text: seeded}}, {list: tools}]
        """
    )

    assert mcprig("run", "--json", env=ON_PATH).by_name() == {"lists": "passed", "seeds": "passed"}


def test_only_a_path_gets_slashes():
    Path("data/a").mkdir(parents=True)
    others = [r"\d+", r"a\b", r".\d", r"C:\data\a", r"\\host\a.js", r"x\.py", r"a\n.js|b", r"data\."]
    others += [r"Say hi\nand read main.py", r"test_\w.py"]
    Path("my src").mkdir()
    assert portable_command(["a", r"my src\dist\a.js"], "") == ("a", "my src/dist/a.js")
    paths = [r".\data\a", r"--root=data\a", r"build\index.js"]

    assert portable_command(["a", *others], "") == ("a", *others)
    assert portable_command(["a", *paths], "") == ("a", "./data/a", "--root=data/a", "build/index.js")
    assert portable_command(["cmd", "/c", r"data\a"], "") == ("cmd", "/c", r"data\a")


@pytest.mark.parametrize("program", [".venv/bin/python", r".venv\Scripts\python.exe", ".venv/Scripts/python"])
def test_a_virtual_environments_program_is_found_in_either_layout(program):
    own = Path(".venv", PROGRAMS, "python.exe" if IS_WINDOWS else "python")
    own.parent.mkdir(parents=True)
    own.touch()
    Path(".venv/pyvenv.cfg").touch()

    assert Path(local_command([program], "")[0]) == own


def test_a_specs_server_is_known_when_it_is_typed_with_backslashes():
    write_spec(ADDS, server=None, head=f"server: {{command: ['{sys.executable}', src/a.py]}}\n")
    spec = parse_spec(SpecSource(Path("mcprig.yaml")))
    typed = [name_server(ServerFlags(command=(sys.executable, each))) for each in (r"src\a.py", r"src\b.py")]

    assert [is_server_of(spec, each) for each in typed] == [True, False]


def test_the_shell_that_is_advised_is_this_systems():
    write_spec("- {name: pipes, steps: [{exec: a | b}, {list: tools}]}")

    assert ("[cmd, /c, " if IS_WINDOWS else "[sh, -c, ") in mcprig("run").err


def test_a_generated_spec_has_slashes():
    Path("src").mkdir()
    shutil.copy(ROOT / "examples/notes_server.py", script := Path("src/server.py"))
    spec = Path("specs/a.rig.yaml")
    assert mcprig("generate", "-o", spec, "--", "python", script, env=ON_PATH).code == 0

    assert b"command: python src/server.py" in spec.read_bytes()
    assert b"\r" not in spec.read_bytes()


def test_wildcards_name_specs_and_reports_but_reach_a_server_as_they_are():
    for name in ("a", "b"):
        write_spec(ADDS, name=f"specs/{name}.rig.yaml")
    for shard in (1, 2):
        ran = mcprig("run", Path("specs/*.rig.yaml"), "--json", "--shard", f"{shard}/2")
        Path(f"shard-{shard}.json").write_text(ran.out, encoding="utf-16")  # as Windows PowerShell's > does

    ids = list(mcprig("merge", "shard-*.json", "--json").verdicts())
    assert ids == ["specs/a.rig.yaml::adds", "specs/b.rig.yaml::adds"]
    assert "none-*.yaml" in mcprig("run", "none-*.yaml").err
    echo = [sys.executable, "-c", "import sys; sys.exit(f'got {sys.argv[1:]}')", "shard-*"]
    assert "got ['shard-*']" in mcprig("check", "--", *echo).out


@windows_only("drives")
def test_a_path_on_another_drive_stays_whole():
    assert relative_path("Q:\\a\\b.yaml", "C:\\c") == "Q:/a/b.yaml"
    assert relative_path("C:\\a\\b.yaml", "C:\\c") == "../a/b.yaml"


@windows_only("names of variables without case")
def test_a_variable_is_found_in_any_case():
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}, expect: {text: '${env:the_Sum}'}}")
    assert "is not set" not in (ran := mcprig("run", env={"THE_SUM": "3"})).err
    assert ran.code != 2


@windows_only("names that no file can have")
def test_a_report_that_windows_cannot_hold_is_refused_before_the_run():
    write_spec(ADDS)
    assert "Windows allows no name like 'at 10:30.xml'" in mcprig("run", "--junit", "at 10:30.xml").err
    assert "cannot be written there" in mcprig("run", "--junit", "Q:/a.xml").err
