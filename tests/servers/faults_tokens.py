"""Servers that check tokens badly, or whose OAuth metadata leads to no login."""

import base64
import json
from contextlib import suppress
from functools import partial

from tests.servers.features import needs_token
from tests.servers.variants import fault, variant

OWN, OTHER = "Bearer right-token-1", "Bearer right-token-2"
WITH_TOKEN = ("--header", f"Authorization: {OWN}")
WITH_KEY = ("--header", "Api-Key: sk-live-4f9a/Zq+71")
token_fault = partial(fault, over="http", flags=WITH_TOKEN)


def _also_admits(server, admits):
    needs_token(server)
    server.admits = lambda http: http.headers.get("Authorization") == OWN or admits(http)


def _is_in_a_session(http):
    return http.headers.get("Mcp-Session-Id") in http.server.sessions


def _jwt_part(http, index):
    with suppress(ValueError, IndexError):
        part = http.headers.get("Authorization", "").removeprefix("Bearer ").split(".")[index]
        return json.loads(base64.urlsafe_b64decode(part + "=="))
    return {}


@token_fault("token-verified", "error", "a made-up token, though with none it gets HTTP 401", eras="both")
def takes_any_token(server):
    _also_admits(server, lambda http: "Authorization" in http.headers)


@token_fault("token-verified", "error", "of the same form as yours", flags=WITH_KEY)
def checks_only_the_prefix_of_a_key(server):
    _also_admits(server, lambda http: http.headers.get("Api-Key", "").startswith("sk-live-"))


@token_fault("token-verified", "error", "a made-up signature", eras="modern")
def reads_a_jwt_and_skips_its_signature(server):
    _also_admits(server, lambda http: _jwt_part(http, 1).get("aud") == f"http://{http.headers['Host']}/mcp")


@token_fault("token-verified", "error", "an unsigned JWT")
def takes_an_unsigned_jwt(server):
    _also_admits(server, lambda http: _jwt_part(http, 0).get("alg") == "none")


@token_fault("token-verified", "error", "tools/call of add is served", eras="both", subject="add")
def takes_any_token_for_a_call(server):
    needs_token(server)
    server.admits = lambda http: http.method != "tools/call" or "Authorization" in http.headers


@token_fault("token-verified", "warning", "Only tools/call of add refused it")
def verifies_a_token_only_for_a_call(server):
    _also_admits(server, lambda http: http.method != "tools/call" and "Authorization" in http.headers)


@token_fault("token-verified", "warning", "got no answer")
def drops_the_connection_on_a_wrong_token(server):
    _also_admits(server, lambda http: "Authorization" in http.headers and 1 / 0)


@token_fault("token-verified", "info", "HTTP 500")
def has_a_verifier_that_raises(server):
    _also_admits(server, lambda http: "Authorization" in http.headers and not http.reply(500))


@token_fault("token-verified", "error", "made-up token", flags=WITH_KEY)
def takes_any_key(server):
    needs_token(server)
    server.admits = lambda http: "Api-Key" in http.headers


@token_fault("session-needs-token", "error", "no token: tools/call of add got a normal result")
def trusts_a_session_id(server):
    _also_admits(server, lambda http: http.command == "POST" and _is_in_a_session(http))


@token_fault("session-needs-token", "error", "with a made-up token")
def verifies_a_token_only_when_a_session_opens(server):
    def admits(http):
        return http.command == "POST" and _is_in_a_session(http) and "Authorization" in http.headers

    _also_admits(server, admits)


@token_fault("session-needs-token", "error", "GET opened its event stream")
def guards_no_get(server):
    _also_admits(server, lambda http: http.command == "GET")


@token_fault("session-needs-token", "error", "GET opened its event stream")
def guards_no_get_and_allows_one_stream(server):
    streams = set()

    def admits(http):
        if http.command != "GET":
            return http.headers.get("Authorization") == OWN
        if (session := http.headers.get("Mcp-Session-Id")) in streams:
            http.reply(409)
        streams.add(session)
        return True

    needs_token(server)
    server.admits = admits


@token_fault("session-needs-token", "warning", "DELETE ended it")
def guards_no_delete(server):
    _also_admits(server, lambda http: http.command == "DELETE")


@token_fault("session-needs-token", "error", "no token", over="sse", beside=("auth-metadata",))
def guards_only_its_event_stream(server):
    _also_admits(server, lambda http: http.path.startswith("/messages"))


@variant
def lets_users_share_sessions(server):
    _also_admits(server, lambda http: http.headers.get("Authorization") == OTHER)


@variant
def keeps_each_session_to_its_user(server):
    lets_users_share_sessions(server)
    admits, users = server.admits, {}

    def is_its_user(http):
        session, user = http.headers.get("Mcp-Session-Id"), http.headers.get("Authorization")
        return not session or users.setdefault(session, user) == user

    server.admits = lambda http: admits(http) and is_its_user(http)


@variant
def guards_only_calls(server):
    _also_admits(server, lambda http: http.method != "tools/call")


@variant
def answers_every_delete_and_ends_nothing(server):
    _also_admits(server, lambda http: http.command == "DELETE" and not http.reply(200))


@token_fault("auth-metadata", "error", "lacks S256")
def offers_no_pkce(server):
    needs_token(server)
    server.issuer_metadata["code_challenge_methods_supported"] = ["plain"]


@token_fault("auth-metadata", "error", "names the issuer")
def names_another_issuer(server):
    needs_token(server)
    server.issuer_metadata["issuer"] = "https://login.invalid"


@token_fault("auth-metadata", "warning", "no way to register")
def offers_no_registration(server):
    needs_token(server)
    server.issuer_metadata["registration_endpoint"] = None
