"""A program that was written against a release keeps working."""

import re
import shlex

import pytest

from tests.contract.surface import every_command, flags_of, frozen, surface
from tests.support import mcprig


def test_nothing_public_has_gone():
    assert frozen() - surface() == set()


def test_nothing_is_public_by_accident():
    assert surface() - frozen() == set(), "if these are meant to be public, run make docs"


def test_each_help_has_an_example_with_real_flags():
    commands = dict(every_command())
    for path, command in commands.items():
        lines = re.findall(r".* mcprig (.*)", command.help.partition("Example")[2])
        examples = [
            ("mcprig", *shlex.split(line.partition(" -- ")[0].partition(" #")[0])) for line in lines if line
        ]
        assert examples, path
        for words in examples:
            own = max((each for each in commands if words[: len(each)] == each), key=len)
            assert {word for word in words if word.startswith("--")} <= flags_of(commands[own]), words


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion(shell):
    words = {"COMP_WORDS": "mcprig check --tools r", "COMP_CWORD": "r" if shell == "fish" else "3"}

    assert "_MCPRIG_COMPLETE" in mcprig(env={"_MCPRIG_COMPLETE": f"{shell}_source"}).out
    assert "read-only" in mcprig(env=words | {"_MCPRIG_COMPLETE": f"{shell}_complete"}).out
