"""A wrapper skips what it is told to, and passes all else on as it is."""

import json
import subprocess
import sys

import pytest

from mcprig.system.programs import find_program
from mcprig.system.wrappers import write_wrapper

ECHO = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"


@pytest.fixture
def wrapped(folder):
    (wrappers := folder / "a b 100%").mkdir()
    write_wrapper(wrappers, "tool", ["publish", "--push"], [sys.executable, "-S", "-c", ECHO])
    program = find_program("tool", str(wrappers))
    return lambda *words: subprocess.run([program, *words], capture_output=True, text=True)


def test_a_command_with_such_a_word_is_skipped(wrapped):
    ran = wrapped("build", "--push")

    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "mcprig skipped: tool --push\n")


def test_any_other_gets_its_words_and_gives_its_status(wrapped):
    words = ["run", "publish it", ">=3.11", 'a "b" & c', "%PATH%", ""]

    ran = wrapped(*words)

    assert (ran.returncode, json.loads(ran.stdout)) == (3, words)
