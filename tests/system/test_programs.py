"""A program is found as its user expects, and gets its arguments and variables as they were written."""

import asyncio
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.target import Command
from mcprig.sandbox.environment import locate
from mcprig.sandbox.helper import HelperProcess
from mcprig.system.programs import describe_status, is_crash
from mcprig.system.windows.batch_files import through_cmd
from tests.support import command, mcprig, need
from tests.systems import IS_WINDOWS, IS_WINE, windows_only

batch_files = windows_only("batch files")
AWKWARD = [
    *("two words", "", 'say "hi"', '"', '{"a": "b & c"}', "a&echo>injected", '"&echo>injected&"', "a|b<c>d"),
    *(
        "^",
        "!OS!",
        "(a)",
        "a,b;c=d",
        "C:\\a b\\",
        "C:\\a\\",
        'a\\"b',
        "\\\\host\\share",
        "é 世界",
        "/?",
        "\t",
    ),
]
PERCENTS = ["50%", "%PATH%", "%OS% and %OS", "a%20b%20c", "%%", "%1", "%*", "%MCPRIG_COMMAND%"]


def output_of(*argv, **options):
    async def run():
        helper = await HelperProcess.start(Command(argv=tuple(map(str, argv)), **options))
        assert await helper.finish(60)
        assert helper.process.status == 0, helper.tail()
        return helper.stdout

    return json.loads(asyncio.run(run()))


@pytest.fixture
def launcher():
    """A batch file that passes its arguments to another, as a version manager's npx does."""
    folder = Path("Program Files (x86)").absolute()
    folder.mkdir()
    (folder / "show.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    (folder / "inner.bat").write_text(f'@"{sys.executable}" -S "%~dp0show.py" %*\n')
    (folder / "outer.cmd").write_text('@"%~dp0inner.bat" %*\n')
    (folder / "outer").write_text("#!/bin/sh\n")  # npm puts one beside each
    return folder / "outer"


@batch_files
def test_a_batch_file_gets_each_argument_whole(launcher):
    rng = random.Random(1)
    made_up = ["".join(rng.choices('a "\\&|<>^()!,;=', k=rng.randrange(8))) for _ in range(25)]

    for words in (AWKWARD, made_up):
        assert output_of(launcher, *words) == words
    assert not Path("injected").exists()


@batch_files
def test_a_batch_file_gets_percent_signs_as_they_are(launcher):
    if IS_WINE and b"%OS%" not in subprocess.check_output(
        "cmd /c echo %ONCE%", env=os.environ | {"ONCE": "%OS%"}
    ):
        pytest.skip("this Wine's cmd expands the value of a variable again, which Windows' does not")

    assert output_of(launcher, *PERCENTS) == PERCENTS


@batch_files
def test_a_server_starts_through_npx():
    need("node")
    Path("node_modules/.bin").mkdir(parents=True)
    Path("node_modules/.bin/local").touch()
    Path("node_modules/.bin/local.cmd").write_text(f"@{subprocess.list2cmdline(command())} %*\n")

    finished = mcprig("call", "add", "a=1", "b=2", "--json", "--", "npx", "local")

    assert finished.code == 0, finished.out + finished.err
    assert finished.json["result"]["structuredContent"] == {"sum": 3}


@pytest.mark.parametrize(
    ("word", "cause"), [("a\nb", "line break"), ("a\r", "line break"), ("a" * 8182, "8,191")]
)
def test_what_cmd_would_cut_short_is_refused(word, cause):
    assert through_cmd(["npx.cmd", "a" * 8181], "cmd")
    with pytest.raises(ValueError, match=cause):
        through_cmd(["npx.cmd", word], "cmd")


def test_cmd_sees_nothing_special_outside_quotes():
    words, variables = through_cmd(["C:\\a&b\\npx.cmd", *AWKWARD, *PERCENTS], "cmd")
    (line,) = variables.values()

    assert subprocess.list2cmdline(words) == "cmd /d /e:on /v:off /c %MCPRIG_COMMAND%"
    assert not set("".join(line.split('"')[::2])) & set("&|<>^()%!,;=\t")


@windows_only("suffixes for programs")
def test_only_what_windows_can_start_is_found(launcher):
    for name in ("node.js", "node", "outer.bat"):  # the working folder is not on PATH
        Path(name).touch()
    env = {"Path": f'"{launcher.parent}";{os.environ["PATH"]}'}

    assert locate(Command(argv=("outer",), env=env)) == f"{launcher}.cmd"
    assert locate(Command(argv=("./outer",))) == str(Path("outer.bat").absolute())
    with pytest.raises(UsageError, match=r"not executable\. Name its interpreter first\.$"):
        locate(Command(argv=(".\\node.js",)))
    with pytest.raises(UsageError, match=r"write \./outer"):
        locate(Command(argv=("outer",)))


@windows_only("variables whose case does not count")
def test_a_variable_replaces_ours_whatever_its_case():
    show = "import json, os; print(json.dumps(os.environ['TEMP']))"

    assert output_of(sys.executable, "-c", show, env={"Temp": "C:\\own"}) == "C:\\own"


@pytest.mark.parametrize(("asked", "there"), [("python", "python3"), ("python3", "python")])
def test_a_python_of_the_other_name_is_pointed_out(asked, there, folder):
    shutil.copy(sys.executable, there + ".exe" * IS_WINDOWS)

    with pytest.raises(UsageError, match=f"command not found: {asked}. This machine has {there}"):
        locate(Command(argv=(asked,), env={"PATH": str(folder)}))


@pytest.mark.parametrize(
    ("system", "status", "words", "crashed"),
    [
        ("win32", 0xC0000005, "status 0xC0000005 (an access violation)", True),
        ("win32", 9009, "status 9009 (a program was not found)", True),
        ("win32", 200, "status 200", True),
        ("win32", 0xC000013A, "(Ctrl-C)", False),
        ("darwin", -15, "killed by SIGTERM", False),
        ("darwin", 1, "status 1", True),
    ],
)
def test_an_exit_status_is_read_as_its_system_means_it(system, status, words, crashed, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", system)
        described, was_crash = describe_status(status), is_crash(status)

    assert described.endswith(words)
    assert was_crash == crashed
