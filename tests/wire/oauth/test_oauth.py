"""Logging in, client credentials and refreshing, against a real flow on loopback."""

import asyncio
import json
import os
import shlex
import stat
import sys
from pathlib import Path

import aiohttp
import pytest

from mcprig.system.logins import CONFIG_VARIABLE
from mcprig.wire.auth import AuthFailed
from mcprig.wire.oauth.callback import LoginCallback
from tests.servers.authority import SECRET, protect
from tests.servers.over_http import serving
from tests.servers.sound import text
from tests.servers.variants import build
from tests.support import mcprig, named, write_spec
from tests.systems import IS_WINDOWS

# BROWSER is a list like PATH, so it cannot have the semicolon that parts those on Windows.
BROWSER = shlex.join([sys.executable, "-c", "__import__('urllib.request').request.urlopen('%s')"])
WITHOUT_THE_SDK = [
    sys.executable,
    "-c",
    "import sys; sys.modules['mcp'] = None; import mcprig.cli as c; c.main()",
]
ADDS = "".join(f"- {{name: t{number}, call: add, with: {{a: 1, b: 2}}}}\n" for number in range(4))
CREDENTIALS = ("--client-id", "ci", "--client-secret-env", "SECRET")


@pytest.fixture
def remote():
    server = build("both")
    state = protect(server)
    server.tool("whoami", lambda request: text(sorted(state.tokens)), annotations={})
    with serving(server, "/mcp") as state.url:
        yield state


def login(url, *flags, **env):
    return mcprig("login", "--json", "--wait", 20, *flags, url, env={"BROWSER": BROWSER} | env)


def kept():
    return list(Path(os.environ[CONFIG_VARIABLE]).glob("mcprig/logins/*.json"))


def test_a_login_is_kept_privately_and_is_used_and_refreshed_without_the_sdk(remote):
    refused = mcprig("check", remote.url)
    assert refused.code == 3
    assert "mcprig login" in refused.out

    run = login(remote.url)
    assert run.code == 0, run.err
    assert run.json["can_refresh"] is True, run.err
    (path,) = kept()
    assert IS_WINDOWS or stat.S_IMODE(path.stat().st_mode) == 0o600  # there, APPDATA is the user's alone

    write_spec(ADDS, None, head=f"server: {remote.url}\n")
    remote.uses_left = 2
    assert mcprig("run", program=WITHOUT_THE_SDK).code == 0
    assert mcprig("check", remote.url, program=WITHOUT_THE_SDK).code == 0
    assert [grant["grant_type"] for grant in remote.grants] == ["authorization_code", "refresh_token"]
    assert {grant["resource"] for grant in remote.grants} == {remote.url}

    assert mcprig("logout", remote.url).code == 0
    assert kept() == []
    assert mcprig("check", remote.url).code == 3


def test_a_token_is_renewed_before_it_expires(remote):
    remote.lifetime = 0
    login(remote.url)
    assert mcprig("inspect", remote.url).code == 0
    assert remote.grants[1]["grant_type"] == "refresh_token"


@pytest.mark.parametrize(
    "method", ["client_secret_post", pytest.param("client_secret_basic", marks=pytest.mark.slow)]
)
def test_a_registered_secret_is_sent_as_the_metadata_says(remote, method):
    remote.secret_method, remote.lifetime = method, 0
    run = login(remote.url)
    assert run.code == 0, run.out
    assert mcprig("inspect", remote.url).code == 0
    assert remote.grants[1]["grant_type"] == "refresh_token"


def test_a_login_that_cannot_be_refreshed_is_no_verdict(remote):
    login(remote.url)
    remote.tokens.clear()
    remote.refresh.clear()
    run = mcprig("check", remote.url)
    assert run.code == 3
    assert "invalid_grant" in run.out
    assert "mcprig login" in run.out


def test_no_token_is_printed_or_stored(remote):
    write_spec("- {name: leaks, call: whoami}", None, head=f"server: {remote.url}\n")
    run = mcprig("run", "--json", *CREDENTIALS, remote.url, env={"SECRET": SECRET})

    assert [finding["rule"] for finding in run.findings()] == ["secrets-kept"]
    stored = b"".join(path.read_bytes() for path in Path(".mcprig").iterdir())
    assert "access-token" not in run.out
    assert b"access-token" not in stored
    assert SECRET not in run.out


def test_client_credentials_need_no_sdk_and_are_renewed_in_mid_run(remote):
    auth = {"client_id": "ci", "client_secret": "${env:SECRET}", "scopes": ["notes:write"]}
    refusals = "- {name: refused, auth: none, call: add}\n"
    refusals += "- {name: 401, auth: none, call: add, expect: {error: {code: 401}}}"
    write_spec(ADDS + refusals, None, head=f"server: {json.dumps({'url': remote.url, 'auth': auth})}\n")
    remote.uses_left = 2

    run = mcprig("run", program=WITHOUT_THE_SDK, env={"SECRET": SECRET})
    assert run.code == 0, run.out
    assert "6 passed" in run.out, run.out
    assert [(grant["grant_type"], grant["scope"]) for grant in remote.grants] == [
        ("client_credentials", "notes:write")
    ] * 2
    wrong = mcprig("run", env={"SECRET": "not-the-secret"})
    assert wrong.code == 3
    assert "invalid_grant" in wrong.out


def test_auth_none_fails_on_a_server_that_lets_anyone_in():
    with named("http", "both") as (url,):
        write_spec("- {name: refused, auth: none, call: add}", None, head=f"server: {url}\n")
        run = mcprig("run")
    assert run.code == 1
    assert "expected HTTP 401 or 403" in run.out


def test_a_redirect_that_lacks_the_state_is_refused_and_named():
    async def come_back_without_it():
        async with LoginCallback(0, lambda url: None, timeout=0) as callback:
            async with aiohttp.request("GET", f"{callback.uri}?code=abc") as page:
                assert page.status == 400
            await callback.consent("http://127.0.0.1/authorize?state=ours")

    with pytest.raises(AuthFailed, match="authorization server must copy"):
        asyncio.run(come_back_without_it())


def test_a_login_that_does_not_come_about_says_why(remote):
    remote.consents = False
    run = login(remote.url)
    assert run.code == 3
    assert "access_denied" in run.json["reason"]
    assert kept() == []
    assert "nobody logged in" in login(remote.url, "--no-open", "--wait", 0.2).json["reason"]
    with named("http", "both") as (url,):
        assert "asks for no login" in login(url).json["reason"]
    bare = mcprig("login", remote.url, program=WITHOUT_THE_SDK)
    assert bare.code == 2
    assert '".[oauth]"' in bare.err


@pytest.mark.parametrize("declared", [{}, {"code_challenge_methods_supported": ["plain"]}])
def test_a_login_is_refused_unless_pkce_is_declared(remote, declared):
    remote.pkce = declared
    assert "PKCE" in login(remote.url).json["reason"]
    assert remote.codes == {}
    assert remote.grants == kept() == []


def test_tokens_can_be_kept_in_the_keyring(remote, folder):
    Path("ring.py").write_text(
        "import pathlib, keyring.backend\n"
        "FILE = pathlib.Path('ring.txt')\n"
        "class Ring(keyring.backend.KeyringBackend):\n"
        "    priority = 1\n"
        "    def get_password(self, *_): return FILE.read_text() if FILE.exists() else None\n"
        "    def set_password(self, service, name, password): FILE.write_text(password)\n"
        "    def delete_password(self, *_): FILE.unlink()\n"
    )
    env = {"PYTHON_KEYRING_BACKEND": "ring.Ring", "PYTHONPATH": str(folder)}
    assert login(remote.url, "--keyring", **env).code == 0
    assert "access-token" in Path("ring.txt").read_text()
    assert "access-token" not in kept()[0].read_text()
    assert mcprig("inspect", remote.url, env=env).code == 0
    assert mcprig("logout", remote.url, env=env).code == 0
    assert not (Path("ring.txt").exists())


@pytest.mark.parametrize("guarded", [b"", pytest.param(b"tools/list", marks=pytest.mark.slow)])
def test_a_token_that_the_server_refuses_is_told_from_a_failed_login(guarded):
    server = build("both")
    unguarded = server.on_http
    state = protect(server)
    guard = server.on_http
    challenge = 'Bearer error="invalid_token", error_description="wrong audience"'

    def on_http(http):
        if http.path == "/mcp" and guarded not in http.body:
            return unguarded and unguarded(http)
        if http.path == "/mcp" and "Authorization" in http.headers:
            return http.reply(401, WWW_Authenticate=challenge)
        return guard(http)

    server.on_http = on_http
    with serving(server) as url:
        run = login(url)

    assert run.code == 3
    assert "gave a token, but with it" in run.json["reason"]
    assert "wrong audience" in run.json["reason"]
    assert len(state.grants) == 1  # the user is asked once
    assert kept() == []


@pytest.mark.slow
def test_an_authorization_server_without_registration_needs_a_client_id(remote):
    remote.endpoints.remove("registration")
    reason = login(remote.url).json["reason"]

    assert "does not let clients register" in reason
    assert "--client-id" in reason
    assert login(remote.url, "--client-id", "mine").code == 0
