"""Puts a test server behind OAuth, with an authorization server of its own."""

import base64
import hashlib
import json
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

SECRET = "the-client-secret"


def protect(server):
    """Returns the authorization server's state."""
    state = SimpleNamespace(tokens=set(), refresh=set(), codes={}, grants=[], lifetime=3600, consents=True)
    state.uses_left = None  # before every token is revoked
    state.pkce = {"code_challenge_methods_supported": ["S256"]}
    state.secret_method = (
        None  # if set, a registration gives a secret, and only the metadata says how to send it
    )
    state.endpoints = ["authorization", "token", "registration"]
    numbers = count()

    def issue(http, form):
        basic = f"Basic {base64.b64encode(f'ci:{SECRET}'.encode()).decode()}"
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        is_good = {
            "client_credentials": http.headers.get("Authorization") == basic,
            "authorization_code": state.codes.pop(form.get("code"), None) == proof.decode().rstrip("="),
            "refresh_token": form.get("refresh_token") in state.refresh,
        }[form["grant_type"]]
        has_secret = {
            None: True,
            "client_secret_post": form.get("client_secret") == SECRET,
            "client_secret_basic": http.headers.get("Authorization") == basic,
        }[state.secret_method]
        if not has_secret:
            return http.reply(400, {"error": "invalid_client"})
        if not is_good:
            return http.reply(400, {"error": "invalid_grant"})
        state.grants.append(form)
        state.refresh.discard(form.get("refresh_token"))  # each works once
        state.tokens.add(token := f"access-token-{next(numbers)}")
        state.refresh.add(refresh := f"refresh-token-{next(numbers)}")
        answer = {"access_token": token, "token_type": "Bearer", "expires_in": state.lifetime}
        return http.reply(200, answer | {"refresh_token": refresh})

    def guard(http):
        origin, address = f"http://{http.headers['Host']}", urlsplit(http.path)
        if address.path == "/.well-known/oauth-protected-resource/mcp":
            http.reply(200, {"resource": f"{origin}/mcp", "authorization_servers": [f"{origin}/as"]})
        elif address.path == "/.well-known/oauth-authorization-server/as":
            endpoints = {f"{name}_endpoint": f"{origin}/as/{name}" for name in state.endpoints}
            if state.secret_method:
                endpoints["token_endpoint_auth_methods_supported"] = [state.secret_method, "none"]
            http.reply(200, {"issuer": f"{origin}/as", **state.pkce, **endpoints})
        elif address.path == "/as/registration":
            with_secret = {"client_id": "ci", "client_secret": SECRET}
            client = with_secret if state.secret_method else {"client_id": "registered"}
            http.reply(201, json.loads(http.body) | client)
        elif address.path == "/as/authorization":
            query = dict(parse_qsl(address.query))
            state.codes["the-code"] = query["code_challenge"]
            back = {"code": "the-code"} if state.consents else {"error": "access_denied"}
            http.reply(302, Location=f"{query['redirect_uri']}?{urlencode(back | {'state': query['state']})}")
        elif address.path == "/as/token":
            issue(http, dict(parse_qsl(http.body.decode())))
        elif http.headers.get("Authorization", "").removeprefix("Bearer ") not in state.tokens:
            metadata = f"{origin}/.well-known/oauth-protected-resource/mcp"
            http.reply(401, WWW_Authenticate=f'Bearer resource_metadata="{metadata}", scope="notes:read"')
        elif http.method == "tools/call" and state.uses_left is not None:
            state.uses_left -= 1
            if state.uses_left == 0:
                state.tokens.clear()

    server.on_http = guard
    return state
