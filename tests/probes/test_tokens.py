"""`check` against servers that ask for a token. tests/rules/test_faults.py has the faults themselves."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.servers.authority import SECRET, protect
from tests.servers.over_http import serving
from tests.servers.variants import build
from tests.support import ROOT, mcprig, named, processes_in, quick_if

TOKENS = {"TOKEN": "right-token-1", "OTHER": "right-token-2"}
OWN, BOTH = ("--bearer-env", "TOKEN"), ("--bearer-env", "TOKEN", "--other-bearer-env", "OTHER")
ALL_PASSED = dict.fromkeys(["authorization", "made-up token", "session without its token"], "passed")
OTHER_TRIAL = "session with the other token"


def check(*words, **env):
    return mcprig("check", "--json", "--strict", "--probe", "authorization", *words, env=TOKENS | env)


def trials(run):
    return {each["name"]: each for each in run.json["results"] if each["id"].startswith("authorization/")}


def verdicts(run):
    return {name: trial["verdict"] for name, trial in trials(run).items()}


@pytest.mark.parametrize(
    "name",
    [
        "keeps_each_session_to_its_user",
        quick_if(False, "guards_only_calls"),
        quick_if(False, "answers_every_delete_and_ends_nothing"),
    ],
)
def test_a_sound_server_passes_each_trial(name):
    has_two_users = name == "keeps_each_session_to_its_user"
    with named("http", "both", name) as server:
        run = check(*(BOTH if has_two_users else OWN), *server)

    assert (run.code, run.findings()) == (0, [])
    assert verdicts(run) == ALL_PASSED | ({OTHER_TRIAL: "passed"} if has_two_users else {})


def test_a_session_that_another_user_can_use_is_found_and_neither_token_is_shown():
    with named("http", "legacy", "lets_users_share_sessions") as server:
        run = check(*BOTH, *server)
        (finding,) = run.findings()
        again = mcprig("check", "-v", *shlex.split(finding["reproduce"])[2:], env=TOKENS)

    assert (finding["rule"], finding["level"]) == ("session-needs-token", "error")
    assert "the token of OTHER" in finding["message"]
    assert "right-token" not in run.out + again.out + again.err
    assert finding["message"] in again.out


def test_another_token_that_the_server_refuses_altogether_shows_nothing():
    with named("http", "legacy", "needs_token") as server:
        run = check(*BOTH, *server)

    assert (run.code, trials(run)[OTHER_TRIAL]["verdict"]) == (0, "skipped")
    assert "opens no session of its own" in trials(run)[OTHER_TRIAL]["reason"]
    assert "--other-bearer-env showed nothing" in run.json["notes"][0]


@pytest.mark.parametrize(
    ("name", "server", "says"),
    [
        ("TOKEN", (*OWN, "http://127.0.0.1:9/mcp"), "holds the first one's"),
        quick_if(False, "UNSET", (*OWN, "http://127.0.0.1:9/mcp"), "UNSET is not set"),
        quick_if(False, "EMPTY", (*OWN, "http://127.0.0.1:9/mcp"), "is empty"),
        quick_if(False, "OTHER", ("--", "true"), "only to a server named by a URL"),
    ],
)
def test_another_token_that_cannot_be_used_is_a_usage_error(name, server, says):
    run = check("--other-bearer-env", name, *server, EMPTY="")
    assert run.code == 2
    assert says in run.json["message"]


def test_a_server_that_mcprig_starts_is_tried_too_and_with_no_token_of_the_users(folder):
    command = [sys.executable, str(ROOT / "tests/servers/over_a_port.py"), "${port}", "takes_any_token"]
    server = {"command": command, "url": "http://127.0.0.1:${port}/mcp"}
    Path("server.rig.yaml").write_text(json.dumps({"server": server}))
    run = check("--spec", "server.rig.yaml")

    assert {each["rule"] for each in run.findings()} == {"access-granted", "token-verified"}
    assert "no token was given" in trials(run)["session without its token"]["reason"]
    assert processes_in(folder) == []


def test_it_takes_few_requests_sends_no_credentials_for_metadata_and_leaves_no_session():
    server = build("both", "needs_token")
    with serving(server) as url:
        assert check(*OWN, "--header", "X-Tenant: acme", url).code == 0

    lookups = [http for http in server.seen if "/.well-known/" in http.path]
    assert [http.command for http in lookups] == ["GET", "GET"]
    assert not any(name in http.headers for http in lookups for name in ("Authorization", "X-Tenant"))
    assert len(server.seen) < 50
    assert server.seen[0].server.sessions == {}


def test_a_tool_that_may_not_run_is_not_called_with_any_token():
    server = build("legacy", "takes_any_token_for_a_call")
    with serving(server) as url:
        check(*OWN, "--deny-tool", "add", url)

    assert "tools/call" not in {http.method for http in server.seen}


@pytest.mark.slow
def test_client_credentials_are_the_users_own_and_no_client_is_registered():
    protect(server := build("both"))
    with serving(server) as url:
        run = check("--client-id", "ci", "--client-secret-env", "SECRET", url, SECRET=SECRET)

    assert (run.findings(), verdicts(run)) == ([], ALL_PASSED)
    assert not any("registration" in http.path for http in server.seen)


@pytest.mark.slow
def test_an_authorization_server_on_another_origin_is_found_at_its_last_address_behind_a_redirect():
    server, login = build("legacy", "needs_token"), build("legacy")

    def answer(http):
        if http.path == "/realm/.well-known/openid-configuration":
            http.reply(302, Location="/moved")
        elif http.path == "/moved":
            http.reply(200, {"issuer": issuer, "authorization_endpoint": issuer, "token_endpoint": issuer})

    login.on_http = answer
    with serving(login, "/realm") as issuer, serving(server) as url:
        server.metadata["authorization_servers"] = [issuer]
        run = check(*OWN, url)

    assert [http.path for http in login.seen][:2] == [
        "/.well-known/oauth-authorization-server/realm",
        "/.well-known/openid-configuration/realm",
    ]
    assert [each["level"] for each in run.findings("auth-metadata")] == ["error", "warning"]
