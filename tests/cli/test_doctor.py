"""`doctor` calls usable only what runs."""

import pytest

from mcprig.actions.doctor import _model
from mcprig.models.providers import KEY_VARIABLES
from tests.support import mcprig
from tests.systems import posix_only

IS_TRIED = posix_only("a way to try a browser without opening a window")


@pytest.mark.parametrize(
    ("script", "usable", "detail"),
    [
        pytest.param("echo Chromium 140", True, "chromium", marks=IS_TRIED),
        pytest.param(
            "echo libnss3.so is missing >&2; exit 127", False, "libnss3.so is missing", marks=IS_TRIED
        ),
        (None, False, "MCPRIG_BROWSER names"),
    ],
)
def test_a_browser_is_usable_only_if_it_runs(script, usable, detail, folder):
    program = folder / "chromium"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    parts = mcprig("doctor", "--json", env={"MCPRIG_BROWSER": str(program)}).json["parts"]

    (browser,) = (part for part in parts if part["name"] == "browser")
    assert browser["usable"] is usable
    assert detail in browser["detail"]


@pytest.mark.parametrize(
    ("model", "problem"), [("opnai:gpt", "Did you mean"), ("openai:gpt", "OPENAI_API_KEY"), ("ollama:a", "")]
)
def test_a_model_is_usable_only_if_a_run_could_call_it(model, problem, monkeypatch):
    for name in (*KEY_VARIABLES, "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MCPRIG_MODEL", model)

    part = _model()

    assert part.usable is (not problem)
    assert problem in (part.fix or "")
