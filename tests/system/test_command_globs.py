import pytest

from mcprig.system.command_globs import matches_argument, matches_program


@pytest.mark.parametrize(
    ("given", "glob", "on_windows", "on_linux"),
    [
        ("NODE.EXE", "node", True, False),
        ("npx.cmd", "npx", True, False),
        ("node.cmd", "node.exe", False, False),
        (r".\node.exe", "node", False, False),
        (r"c:\Tools\server.exe", "C:/tools/*", True, False),
        (r"C:\tools\..\Windows\cmd.exe", r"C:\tools\*", False, False),
        (r"D:\tools\server.exe", r"C:\tools\*", False, False),
    ],
)
def test_a_program(given, glob, on_windows, on_linux):
    assert [matches_program(given, glob, system) for system in ("win32", "linux")] == [on_windows, on_linux]


@pytest.mark.parametrize(
    ("given", "glob", "is_allowed"),
    [(r"dist\a.js", "dist/*.js", True), (r"dist\.. \a.js", "dist/*.js", False), ("-E", "-e", False)],
)
def test_an_argument_on_windows(given, glob, is_allowed):
    assert matches_argument(given, glob, "win32") == is_allowed
