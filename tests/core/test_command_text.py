"""A command's text has the same words on every system."""

import shlex

import pytest
from hypothesis import given, strategies as st

from mcprig.core.command_text import split_command


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"python .\server.py ..\data src\main.py", ["python", r".\server.py", r"..\data", r"src\main.py"]),
        (r"C:\Tools\node.exe \\host\share\x", [r"C:\Tools\node.exe", r"\\host\share\x"]),
        (r'"C:\Program Files (x86)\a.exe" "\\h\s$\a b"', [r"C:\Program Files (x86)\a.exe", r"\\h\s$\a b"]),
        (r'a "C:\My Files\" "D:\" --to="out dir\" b', ["a", "C:\\My Files\\", "D:\\", "--to=out dir\\", "b"]),
        (r"a C:\ .\ --root=D:\x\ src\app\ b", ["a", "C:\\", ".\\", "--root=D:\\x\\", "src\\app\\", "b"]),
        (
            r"a node_modules\@a\[id].js out\${name} b" "\\",
            ["a", r"node_modules\@a\[id].js", r"out\${name}", "b\\"],
        ),
    ],
)
def test_a_windows_path_survives(text, words):
    assert split_command(text) == words


@pytest.mark.parametrize(
    "text",
    [
        r"cat my\ file\ \(1\).txt it\'s a\\b",
        r"""sh -c 'echo "a\b"' '' "" a'b c'"d e" """,
        r'python -c "print(\"a\nb\".split(\" \"))"',
        r'echo "a 5\" disk" "say \"hi\" now" "a\\" "x:\"y\""',
        r'echo "5\" by 6\"" x',
        r"find . -name \*.py -exec rm {} \; \$HOME",
        "a\n\tb  # c",
    ],
)
def test_quotes_and_escapes_mean_what_they_do_in_sh(text):
    assert split_command(text) == shlex.split(text)


@given(st.lists(st.text("ab \\\"'.:C$")))
def test_any_words_can_be_written(words):
    assert split_command(shlex.join(words)) == words


@pytest.mark.parametrize("text", ["a 'b", 'a "b', r'a "C:\b', r'a "f(\"'])
def test_an_open_quote_is_refused(text):
    with pytest.raises(ValueError, match="not closed"):
        split_command(text)
