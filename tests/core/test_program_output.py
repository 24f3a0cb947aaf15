"""The line that says why a program failed, in the output of each common runtime."""

import pytest

from mcprig.core.text import last_lines, reason_in

START = "starting\nWARN could not read settings.json, using the defaults\n"
NODE_STACK = "    at load (node:internal/modules/cjs/loader:1207:15)\n" * 14
JAVA_STACK = "\tat com.acme.Main.main(Main.java:9)\n" * 40
DOTNET_STACK = "   at Acme.Program.Main() in /src/Program.cs:line 9\n" * 20
GO_STACK = "goroutine 1 [running]:\n" + "main.load(0x0)\n\t/src/main.go:9 +0x1d\n" * 12
PYTHON_STACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    raise Error("failed")\n'


@pytest.mark.parametrize(
    ("before", "reason", "after"),
    [
        (
            "node:internal/modules/esm/resolve:283\n    throw new ERR_MODULE_NOT_FOUND(\n          ^\n",
            "Error [ERR_MODULE_NOT_FOUND]: Cannot find module '/a.js'",
            NODE_STACK + "  code: 'ERR_MODULE_NOT_FOUND'\n}\n\nNode.js v20.1.0\n",
        ),
        ("", "Error: Cannot find module 'zod'", "Require stack:\n- /a.js\n" + NODE_STACK),
        ("", "Fatal error in main(): TypeError: a is not a function", NODE_STACK),
        (
            "npm error code E404\n",
            "npm error 404 Not Found - GET a",
            "npm error A complete log of this run: b\n",
        ),
        (PYTHON_STACK, "KeyError: 'API_KEY'", ""),
        (PYTHON_STACK + "KeyError: 'a'\n" + PYTHON_STACK, "acme.BadSettings: no a", ""),
        (PYTHON_STACK, "pydantic_core.ValidationError: 1 validation error", "key\n  Field required\n"),
        ("  | ExceptionGroup: unhandled errors (1 sub-exception)\n    | ", "OSError: in use", "    +-----\n"),
        ("", "python: can't open file '/a.py': [Errno 2] No such file or directory", ""),
        (PYTHON_STACK + "KeyError: 'a'\n", "API_KEY is required", ""),
        ("", "Error: no key", NODE_STACK + "error Command failed with exit code 1.\n"),
        ("", "panic: assignment to entry in nil map", GO_STACK + "exit status 2\n"),
        ("", "2026/01/02 10:00:00 GITHUB_TOKEN not set", ""),
        (
            "thread 'main' (7) panicked at src/main.rs:2:5:\n",
            "no home",
            "note: run with `RUST_BACKTRACE=1`\n",
        ),
        ("", "Error: Os { code: 2, kind: NotFound }", ""),
        ("", 'Exception in thread "main" java.lang.IllegalStateException: no key', JAVA_STACK),
        (
            'Exception in thread "main" java.lang.RuntimeException: wrapped\n' + JAVA_STACK,
            "Caused by: java.net.BindException: in use",
            JAVA_STACK + "\t... 3 more\n",
        ),
        ("", "Unhandled exception. System.IO.FileNotFoundException: no a.json", DOTNET_STACK),
        ("", "start.sh: line 3: node: command not found", ""),
        ("", "start.sh: line 3: TOKEN: unbound variable", ""),
    ],
)
def test_the_reason_is_found_and_stays_in_sight(before, reason, after):
    output = f"{START}{before}{reason}\n{after}"

    assert reason_in(output) == reason
    assert reason in last_lines(output)
    assert len(last_lines(output).splitlines()) <= 12


@pytest.mark.parametrize("output", ["", "listening\n", "Error: retrying\n" + "served a request\n" * 7])
def test_there_is_no_reason_in_output_that_goes_on_as_usual(output):
    assert reason_in(output) is None


def test_a_routine_line_of_a_log_is_no_reason():
    logged = "[01/02/26 10:00:00] {:8} Tool 'find' failed: 'No such note'      server.py:542\n"
    assert reason_in(logged.format("INFO")) is None
    assert "No such note" in reason_in(logged.format("ERROR"))
    assert reason_in("ERROR: DEBUG must be 0 or 1\n")
