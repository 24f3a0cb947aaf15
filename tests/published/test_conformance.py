"""The official conformance suite's required client scenarios."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.published.install import npm, offline
from tests.support import quick_if

REQUIRED = {
    "2025-11-25": ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"],
    "2026-07-28": [
        "tools_call",
        "request-metadata",
        "sep-2322-client-request-state",
        "http-standard-headers",
        "http-custom-headers",
        "http-invalid-tool-headers",
        "json-schema-ref-no-deref",
    ],
}
OAUTH = """
    metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd scope-from-www-authenticate
    scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit
    token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none pre-registration
"""
NEWER_OAUTH = """
    resource-mismatch offline-access-scope offline-access-not-supported authorization-server-migration
    iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized
    metadata-issuer-mismatch
"""
REQUIRED["2025-11-25"] += [f"auth/{name}" for name in OAUTH.split()]
REQUIRED["2026-07-28"] += [f"auth/{name}" for name in (OAUTH + NEWER_OAUTH).split()]
QUICK_OAUTH = (
    "auth/metadata-default",
    "auth/scope-step-up",
    "auth/authorization-server-migration",
    "auth/iss-wrong-issuer",
)
DRIVER = shlex.join([sys.executable, str(Path(__file__).with_name("conformance_driver.py"))])


def conformance(*words):
    commands = npm("node@22.23.3", "@modelcontextprotocol/conformance@0.2.0-alpha.12")
    env = os.environ | {"PATH": f"{commands}{os.pathsep}{os.environ['PATH']}"}
    # Its mock servers listen on every interface.
    return subprocess.run(
        [*offline(), commands / "conformance", *words], env=env, capture_output=True, text=True
    )


@pytest.mark.parametrize("revision", REQUIRED)
def test_no_required_scenario_is_left_out(revision):
    listing = conformance("list", "--requirements", revision).stdout
    section = listing.partition("Client scenarios")[2].partition("never scored")[0]
    assert set(re.findall(r"- (\S+)", section)) == set(REQUIRED[revision])


@pytest.mark.parametrize(
    ("revision", "scenario"),
    [
        quick_if(
            revision == max(REQUIRED) and (not name.startswith("auth/") or name in QUICK_OAUTH),
            revision,
            name,
        )
        for revision in REQUIRED
        for name in REQUIRED[revision]
    ],
)
def test_the_client_passes(revision, scenario, folder):
    run = conformance(
        "client", "--command", DRIVER, "--scenario", scenario, "--spec-version", revision, "-o", "out"
    )

    assert run.returncode == 0, run.stdout + run.stderr
    (results,) = folder.glob("out/**/checks.json")
    statuses = {check["status"] for check in json.loads(results.read_text())}
    assert "SUCCESS" in statuses
    assert "FAILURE" not in statuses
