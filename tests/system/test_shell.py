"""A printed command gives its program the same words, in each real shell."""

import json
import os
import random
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from mcprig.system import shell
from mcprig.system.shell import Shell
from tests.published.install import conda
from tests.support import ON_PATH, mcprig, stdio
from tests.systems import IS_WINDOWS, not_under_wine, posix_only, windows_only

ECHO = [sys.executable, "-S", "echo.py"]
NAMED = [
    *('{"a": "x & y", "b": [1, 2]}', '{"q":"say \\"hi\\""}', "", " ", "a b\\", "C:\\My Files\\", '"', "50%"),
    *("%PATH%", "a^b", "hi!", "$HOME", "`a`", "a,b", "@a", "--", "-a.b", "-a:b", "1kb", "010", "it's", "#a"),
    *("\u2018a\u2019", "\u201ca\u201d", "\u2013a", "a;b", "(a)", "a|b", ">a", "~", "get_*", "é 日本", "a=b"),
]
PIECES = [*"ab \"\\&|<>^%!$`',;@()#={}*-", "%PATH%", "é"]


def random_words(seed, count=60):
    choose = random.Random(seed)
    words = ("".join(choose.choices(PIECES, k=choose.randint(0, 7))) for _ in range(count))
    return [word for word in words if word != "--%"]  # which nothing can quote for PowerShell


@pytest.fixture(autouse=True)
def _echo(folder, monkeypatch):
    Path("echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    monkeypatch.setenv("KEY_FOR_IT", "k 1")


def assert_arrive(words, dialect, run):
    start = "& " * (dialect in (Shell.POWERSHELL, Shell.PWSH)) + shell.join(ECHO, dialect)
    header = shell.quote_with_variables(["Bearer ", ""], ["KEY_FOR_IT"], dialect)
    line = f"{start} {header} {shell.join(words, dialect)} {shell.comment('the end', dialect)}"
    assert json.loads(run(line)) == ["Bearer k 1", *words], line


def in_own_shell(line):
    return subprocess.run(line, shell=True, stdout=subprocess.PIPE).stdout


def in_powershell(program, first=""):
    def run(line):
        encoded = b64encode(f"{first}{line}".encode("utf-16-le")).decode()
        words = [program, "-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]
        return subprocess.run(words, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout

    return run


@posix_only("sh")
def test_in_sh():
    assert_arrive([*NAMED, "a\nb", *random_words(1, 300)], Shell.SH, in_own_shell)


@windows_only("cmd")
@pytest.mark.parametrize("seed", range(5))
def test_in_cmd(seed):
    words = random_words(seed) if seed else NAMED
    assert_arrive([word.replace("PATH", "UNSET") for word in words], Shell.CMD, in_own_shell)


@windows_only("cmd")
@not_under_wine("cmd expands variables again once it has removed the carets")
def test_cmd_expands_no_variable():
    assert_arrive(["%PATH%", "a%PATH:a=b%"], Shell.CMD, in_own_shell)


@pytest.mark.parametrize("is_installed", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_in_powershell_7(is_installed):
    if is_installed != IS_WINDOWS or (is_installed and not shutil.which("pwsh")):
        pytest.skip("Windows tries the PowerShell that it has, and other systems conda-forge's")
    program = shutil.which("pwsh") if is_installed else conda("pwsh", "powershell=7.6.6")
    assert_arrive([*NAMED, "a\nb", *random_words(2, 200)], Shell.PWSH, in_powershell(program))
    # It can hand over arguments as 5.1 does, but counts a quote after a backslash in another way.
    words = [word for word in (*NAMED, *random_words(3, 200)) if '\\"' not in word]
    older = in_powershell(program, "$PSNativeCommandArgumentPassing = 'Legacy'; ")
    assert_arrive(words, Shell.POWERSHELL, older)


@windows_only("Windows PowerShell")
@not_under_wine("powershell.exe is a stub")
def test_in_windows_powershell():
    assert_arrive([*NAMED, *random_words(4, 200)], Shell.POWERSHELL, in_powershell("powershell"))


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        ("C:\\a\\b.py", "C:\\a\\b.py"),
        ("a b\\", '"a b\\\\"'),
        ('{"a":1}', '"{\\"a\\":1}"'),
        ('{"a":"x&y"}', '^"{\\^"a\\^":\\^"x^&y\\^"}^"'),
        ("%A%", '^"%^A%^"'),
        ("a\nb", '^"a^\n\nb^"'),
    ],
)
def test_what_cmd_is_given(word, quoted):
    assert shell.quote(word, Shell.CMD) == quoted


@pytest.mark.parametrize(
    ("parents", "found"),
    [
        ([["mcprig.exe"], ["C:\\Windows\\System32\\CMD.EXE"], ["pwsh.exe"]], Shell.CMD),
        ([["cmd.exe", "/d", "/s", "/c", "mcprig"], ["node.exe"], [], ["C:\\x\\pwsh.exe"]], Shell.PWSH),
        ([["uv.exe", "run"], ["powershell"]], Shell.POWERSHELL),
        ([["C:\\Program Files\\Git\\usr\\bin\\bash.exe"]], Shell.SH),
        ([["explorer.exe"]], None),
    ],
)
def test_the_users_shell_is_the_nearest_that_takes_typing(parents, found):
    assert shell.nearest_shell(parents) is found


def test_a_reproduce_line_shows_its_finding_again(monkeypatch):
    monkeypatch.setenv("MCPRIG_SHELL", "cmd" if IS_WINDOWS else "sh")
    Path("R&D 100%").mkdir()
    server = ["--cwd", "R&D 100%", *stdio("legacy", "breaks_its_output_schema")]
    first = mcprig("check", "--json", *server).findings()[0]
    line = first["reproduce"].replace(" call ", " call --json ", 1)
    again = subprocess.run(line, shell=True, stdout=subprocess.PIPE, env=os.environ | ON_PATH)

    assert "--args" in line
    assert first["rule"] in [each["rule"] for each in json.loads(again.stdout)["findings"]]


@windows_only("several kinds of shell")
def test_the_shell_is_found_among_the_parents(monkeypatch):
    monkeypatch.delenv("MCPRIG_SHELL")
    Path("which.py").write_text("from mcprig.system import shell; print('it is', shell.users_shell())")
    monkeypatch.setenv("MSYSTEM", "MINGW64")  # which decides only where no parent is a shell
    typed = f"{shell.join([sys.executable, 'which.py'], Shell.CMD)}\r\nexit\r\n"

    assert b"it is cmd" in subprocess.run(["cmd", "/d"], input=typed.encode(), capture_output=True).stdout
