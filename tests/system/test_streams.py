"""No code page, closed pipe or null device crashes a command."""

import os
import subprocess
import sys

import pytest

from tests.support import MCPRIG, mcprig, write_spec
from tests.systems import windows_only


@pytest.fixture(autouse=True)
def _spec(folder):
    write_spec("- {name: 日本 é, call: add, with: {a: 1, b: 2}, expect: {text: ✓}}")


def test_output_is_utf_8_with_lf():
    printed = mcprig("run").out
    assert "日本 é" in printed
    assert "\r" not in printed


def test_what_a_chosen_encoding_lacks_is_escaped_and_json_stays_utf_8():
    env = {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run([*MCPRIG, "run"], capture_output=True, env=os.environ | env)

    assert ran.returncode == 1
    assert b"\\u65e5\\u672c \xe9" in ran.stdout
    assert mcprig("show", "--json", env=env).by_name() == {"日本 é": "failed"}


def test_a_reader_that_has_gone_is_no_crash():
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run([*MCPRIG, "rules"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (ran.returncode, ran.stderr) == (3, b"")


def test_the_null_device_takes_output_and_reports():
    words = [*MCPRIG, "run", "--junit", os.devnull, "--html", os.devnull]
    ran = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    assert (ran.returncode, ran.stderr) == (1, b"")
    assert sorted(os.listdir()) == [".mcprig", "mcprig.yaml"]  # noqa: PTH208


@windows_only("a null device that claims to be a terminal")
def test_a_console_gets_escape_codes_and_the_null_device_does_not():
    asks = "print([is_terminal(open(name, 'wb', 0)) for name in ('CONOUT$', 'NUL')])"
    words = [sys.executable, "-c", f"from mcprig.system.streams import is_terminal; {asks}"]
    ran = subprocess.run(words, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)

    assert ran.stdout.strip() == b"[True, False]", ran.stderr
