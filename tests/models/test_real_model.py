"""A few trials with a small open model under llama.cpp, through each API."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.agents.support import install
from tests.support import MCPRIG, ROOT, mcprig, need


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_real_model_calls_a_tool_and_uses_its_result():
    shutil.which("llama-server") or need("micromamba")
    served = {"model": "granite", "base_url": "${env:LLAMACPP_BASE_URL}", "timeout": 600, "max_tokens": 200}
    models = {
        "chat": served,
        "responses": served | {"api": "responses"},
        "messages": served | {"provider": "anthropic"},
    }
    test = {
        "name": "lunch",
        "ask": "What does the canteen serve for lunch on Friday?",
        "expect": {"calls": [{"tool": "get_data", "with": {"query": "Friday"}}], "mentions": "risotto"},
    }
    server = {"command": [sys.executable, str(ROOT / "examples/office_server.py")]}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "models": models, "tests": [test]}))
    run = mcprig(
        "run",
        "--json",
        "--models",
        ",".join(models),
        program=[sys.executable, ROOT / "scripts/local_model.py", *MCPRIG],
    )

    assert run.code == 0, run.out + run.err
    assert run.json["summary"]["passed"] == 3, run.out + run.err
    assert not run.json["usage"]["estimated"]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_real_cli_works_with_a_real_model():
    shutil.which("llama-server") or need("micromamba")
    install("pi")
    flags = (
        "--agents pi --agent-timeout 900 --model-timeout 600 --max-output-tokens 200 --json -k parcel "
        "--tag demo"
    )
    spec = ROOT / "examples/office.evals.yaml"
    server = ["--", sys.executable, ROOT / "examples/office_server.py"]
    program = [sys.executable, ROOT / "scripts/local_model.py", *MCPRIG]
    run = mcprig("run", spec, *flags.split(), *server, program=program)

    assert run.json["summary"]["passed"] == 1, run.out + run.err
