"""The `reproduce` line of a finding shows that finding again."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from mcprig.system import shell
from tests.published.install import offline
from tests.servers.faults_upstream import DOCUMENT
from tests.servers.variants import FAULTS, load
from tests.support import MCPRIG, Finished, mcprig, named
from tests.systems import IS_WINDOWS

load()
COMMANDS = {
    "check": ("check",),
    "fuzz": ("fuzz", "--seed", 1, "--timeout", 1, "--tools", "run"),
    "sandbox": ("check", "--sandbox"),
    "deep": ("check", "--deep", "--timeout", 2),
    "deep fuzz": ("fuzz", "--deep", "--timeout", 2, "--examples", 5),
    "browser": ("check", "--apps"),
    "no browser": ("check", "--apps"),
}
QUICK = ("crashes_on_a_look_after_a_wipe", "refuses_an_enum_member", "refuses_meta_in_a_call_that_writes")
# A line names a variable or a header, and the user has its value.
GIVEN = {"API_KEY": "sk-live-4f9a/Zq+71", "AUTHORIZATION": "right-token-1"}


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in FAULTS]
)
def test_the_line_of_each_faulty_server_shows_its_finding_again(name, request, monkeypatch):
    fault = FAULTS[name]
    monkeypatch.setenv("MCPRIG_SHELL", "cmd" if IS_WINDOWS else "sh")
    if fault.by == "sandbox":
        offline()
        Path("data.txt").write_text("mine")
    elif fault.by.startswith("deep"):
        offline()
        Path("api.json").write_text(json.dumps(DOCUMENT))
    elif fault.by == "browser":
        request.getfixturevalue("browser")
    elif fault.by == "no browser":
        monkeypatch.setenv("MCPRIG_BROWSER", "none")
    with named(fault.over, fault.eras, name) as server:
        findings = mcprig(*COMMANDS[fault.by], "--json", *fault.flags, *server).findings(fault.rule)
        line = findings[0]["reproduce"].removeprefix("mcprig ").replace(" ", " --json ", 1)
        typed = f"{shell.join(MCPRIG)} {line}"
        ran = subprocess.run(typed, shell=True, stdout=subprocess.PIPE, env=os.environ | GIVEN)
        again = Finished(ran.returncode, ran.stdout.decode(), "", 0)

    told = [(each["level"], each["subject"]) for each in again.findings(fault.rule)]
    assert (findings[0]["level"], findings[0]["subject"]) in told, line
