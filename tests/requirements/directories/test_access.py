"""The directories' requirements of a server's address and its login."""

import pytest

from mcprig.core.evidence import Exchange, Frame, HttpReply
from mcprig.core.target import Endpoint, Server
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.directories.access import is_public_https
from mcprig.requirements.directories.candidate import Candidate
from tests.requirements.directories.support import examine, faults, for_both, items, ready_server

TOKEN = "a-made-up-token-for-tests"
METADATA = "/.well-known/oauth-protected-resource/mcp"
PKCE, REGISTRATION = "code_challenge_methods_supported", "registration_endpoint"
ISS, DOCUMENTS = "authorization_response_iss_parameter_supported", "client_id_metadata_document_supported"


def behind_a_login(*issuers, resource="{origin}/mcp", challenge="{origin}" + METADATA, status=401):
    """Each of `issuers` changes a sound authorization server's metadata, or is None if that has none."""

    def guard(http):
        origin = f"http://{http.headers['Host']}"
        names = [f"{origin}/as{number}" for number in range(len(issuers))]
        documents = {
            f"/.well-known/oauth-authorization-server/as{number}": {"issuer": name, PKCE: ["S256"], ISS: True}
            | {f"{each}_endpoint": f"{name}/{each}" for each in ("authorization", "token", "registration")}
            | changes
            for number, (name, changes) in enumerate(zip(names, issuers, strict=True))
            if changes is not None
        }
        if issuers:
            documents[METADATA] = {"resource": resource.format(origin=origin), "authorization_servers": names}
        if http.path.startswith(("/.well-known/", "/as")):
            http.reply(200, documents[http.path]) if http.path in documents else http.reply(404)
        elif http.headers.get("Authorization") != f"Bearer {TOKEN}":
            pointer = f' resource_metadata="{challenge.format(origin=origin)}"' if challenge else ""
            http.reply(status, WWW_Authenticate=f"Bearer{pointer}")

    server = ready_server()
    server.on_http = guard
    return server


CLAUDES_CLIENT = {"token_endpoint_auth_methods_supported": ["none"]}
CASES = {
    "sound": (behind_a_login({}, {}), {}),
    "a pasted token": (behind_a_login(challenge=None), for_both("oauth-or-no-login", "error")),
    "403": (behind_a_login({}, status=403), for_both("oauth-or-no-login", "error")),
    "no pointer": (behind_a_login({}, challenge=None), for_both("oauth-challenge", "error")),
    "another path": (behind_a_login({}, resource="{origin}/api"), for_both("oauth-resource", "error")),
    "only the origin": (
        behind_a_login({}, resource="{origin}"),
        {("claude-oauth-resource", None): "error", ("chatgpt-oauth-resource", None): "warning"},
    ),
    "the deployed address": (
        behind_a_login({}, resource="https://mcp.example.com/mcp"),
        for_both("oauth-resource", "warning"),
    ),
    "no metadata": (behind_a_login(None, {}), for_both("oauth-server", "error")),
    "only for programs": (
        behind_a_login({"grant_types_supported": ["client_credentials"]}),
        for_both("oauth-server", "error"),
    ),
    "no PKCE": (behind_a_login({PKCE: ["plain"]}, {}), for_both("oauth-pkce", "error")),
    "no PKCE at the second": (behind_a_login({}, {PKCE: []}), {("chatgpt-oauth-pkce", None): "error"}),
    "no registration": (behind_a_login({REGISTRATION: None}), for_both("oauth-registration", "error")),
    "a metadata document": (behind_a_login({REGISTRATION: None, DOCUMENTS: True} | CLAUDES_CLIENT), {}),
    "a document and no public client": (
        behind_a_login({REGISTRATION: None, DOCUMENTS: True}),
        {("claude-oauth-registration", None): "error"},
    ),
    "no iss": (behind_a_login({}, {ISS: False}), {("chatgpt-oauth-iss", None): "error"}),
    "no iss at the only one": (behind_a_login({ISS: False}), {("chatgpt-oauth-iss", None): "warning"}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_fault_of_a_login_is_reported_once_under_its_requirement(name):
    server, expected = CASES[name]

    assert faults(examine(server, bearer=TOKEN)) == expected


@pytest.mark.parametrize(
    ("changes", "verdict", "status"), [({}, "error", "met"), ({PKCE: []}, "failed", "not_met")]
)
def test_with_no_token_the_login_is_graded_and_the_tools_are_not(changes, verdict, status):
    report = examine(behind_a_login(changes))

    assert (report.verdict, items(report)["claude-oauth-pkce"].status) == (verdict, status)
    assert items(report)["claude-tool-titles"].status == "not_checked"
    assert "mcprig login" in items(report)["claude-tool-titles"].reason


def test_a_server_with_no_login_meets_that_requirement_and_no_other_of_oauth():
    own = items(examine(ready_server()))

    assert own["claude-oauth-or-no-login"].status == "met"
    assert own["claude-oauth-pkce"].reason == "it has no OAuth login"
    assert own["claude-public-https"].status == "for_a_person"


def test_authorization_servers_that_were_not_read_are_not_passed():
    own = items(examine(behind_a_login({}, {}, {}, {PKCE: []}), bearer=TOKEN))

    assert (own["claude-oauth-pkce"].status, own["chatgpt-oauth-pkce"].status) == ("met", "not_checked")


class Recorded(CheckedServer):
    """Of a public address, which no test may reach."""

    def __init__(self, url, location):
        super().__init__(Server(target=Endpoint(url=url), label=url, words=url), None, [])
        reply = HttpReply("POST", url, 307 if location else 200, {"location": location})
        self._exchange = Exchange(Frame(0, True, b""), "initialize", {}, "2025-11-25", http=reply)

    def records(self, kind):
        return iter([self._exchange])


@pytest.mark.parametrize(
    ("url", "location", "says"),
    [
        ("https://mcp.example.com/mcp", "", []),
        ("http://mcp.example.com/mcp", "", ["its URL is not https"]),
        ("https://10.0.0.5/mcp", "", ["10.0.0.5 cannot be reached from the internet"]),
        ("https://mcp.internal/mcp", "", ["mcp.internal cannot be reached from the internet"]),
        (
            "https://a.example/mcp",
            "http://a.example/",
            ["it redirects to http://a.example/, which is not https"],
        ),
        ("https://a.example/mcp", "/mcp", ["its redirects do not end"]),
    ],
)
def test_a_deployed_address(url, location, says):
    assert [each.message for each in is_public_https(Candidate(Recorded(url, location), False, bool))] == says


@pytest.mark.parametrize(("status", "expected"), [(400, "not_checked"), (401, "not_met")])
@pytest.mark.parametrize("place", ["header", "query"])
def test_a_key_of_another_kind_is_a_pasted_token_too(place, status, expected):
    def guard(http):
        if TOKEN not in (http.headers.get("X-Api-Key"), http.path.partition("?api_key=")[2]):
            http.reply(404 if http.path.startswith("/.well-known/") else status)

    server = ready_server()
    server.on_http = guard
    given = {"headers": {"X-Api-Key": TOKEN}} if place == "header" else {"path": f"/mcp?api_key={TOKEN}"}

    assert items(examine(server, **given))["claude-oauth-or-no-login"].status == expected
