import base64
import html
import json
import shlex
import unicodedata
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, strategies as st

from mcprig.core.credentials import find_secrets, is_secret_name
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.text import clip, printable

SECRET = 'sk-9/f+"é\\4a7Qz'
REDACTOR = Redactor({SECRET: "API_KEY"})


@pytest.mark.parametrize(
    "name", ["API_KEY", "x-api-key", "Authorization", "accessToken", "PGPASSWORD", "Cookie", "--token"]
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name", ["PATH", "KEYBOARD", "TOKEN_URL", "SSH_AUTH_SOCK", "KEY_FILE", "AUTHOR", "PWD", ""]
)
def test_other_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("named", "words", "secrets"),
    [
        ([("Authorization", "Bearer abcd1234")], [], {"abcd1234"}),
        ([("Authorization", "Basic dTpwYXNzd29yZDE=")], [], {"dTpwYXNzd29yZDE=", "password1"}),
        ([("Authorization", "ApiKey abcd1234"), ("DB_PWD", "efgh5678")], [], {"abcd1234", "efgh5678"}),
        ([], ["--header=X-Api-Key:abcd1234", "--env=TOKEN=efgh5678"], {"abcd1234", "efgh5678"}),
        ([], ["sh", "-c", "KEY=abcd1234 exec server --token 'efgh5678'"], {"abcd1234", "efgh5678"}),
        (
            [],
            ["db://me:a/b@cd1234@host/x", "http://host:8080/@scope/name", "--no-auth", "/srv/data"],
            {"a/b@cd1234"},
        ),
        ([("API_KEY", "short"), ("REGION", "eu-central-1")], [], {"short"}),
        ([("DATABASE_URL", "postgres://me:p%40ssword1@db/x")], [], {"p%40ssword1", "p@ssword1"}),
        ([("HEADERS", '{"Authorization": "Bearer abcd1234", "Version": "2022-06-28"}')], [], {"abcd1234"}),
        ([], ["http://host/mcp?page=12345678&api_key=abcd1234"], {"abcd1234"}),
        (
            [],
            ["server", "--token", "abcd1234", "--password=efgh5678", "--dir", "/srv/data"],
            {"abcd1234", "efgh5678"},
        ),
        ([], ["mcp-remote", "--header", "Authorization: Bearer abcd1234"], {"abcd1234"}),
    ],
)
def test_finding_secrets(named, words, secrets):
    assert set(find_secrets(named, words)) == secrets


@pytest.mark.parametrize(
    "spelling",
    [SECRET, json.dumps(SECRET)[1:-1], quote(SECRET, safe=""), base64.b64encode(SECRET.encode()).decode()],
)
def test_each_spelling_is_masked(spelling):
    assert REDACTOR.data({spelling: [f"<{spelling}>", 1]}) == {MASK: [f"<{MASK}>", 1]}


@given(
    st.binary(max_size=8),
    st.binary(max_size=8),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]),
)
def test_a_secret_inside_longer_base64_is_found(before, after, encode):
    assert REDACTOR.found_in(encode(before + SECRET.encode() + after).decode()) == {SECRET: "API_KEY"}


BODY = [
    "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIB",
    "AQC7VJTUt9Us8cKjMzEfYyjiWA4R4/M2bS1GB4t7NXp98C3S",
]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *BODY, "-----END PRIVATE KEY-----", ""])
AWKWARD = "Zq71<x&K9 'wUv\"3Lm0é"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (PEM, PEM.strip()),
        (PEM, PEM.replace("\n", "\r\n")),
        (PEM, PEM.replace("\n", " ")),
        (PEM, "".join(f"[log] {line}\n" for line in PEM.splitlines())),
        (PEM, json.dumps(json.dumps(PEM))),
        (PEM, BODY[1]),
        (PEM.replace("\n", "\\n"), PEM),
        (" Zq71xK9wUv3Lm0\n", "Zq71xK9wUv3Lm0"),
        ("Zq71xK9wUv3Lm0", "Zq71xK9\n  wUv3Lm0"),
        *((AWKWARD, escape(AWKWARD)) for escape in (repr, ascii, html.escape, shlex.quote, quote_plus)),
        (AWKWARD, repr(AWKWARD.encode())),
    ],
)
def test_a_secret_is_masked_as_a_server_gives_it(given, said):
    masked = Redactor(find_secrets([("API_KEY", given)])).text(f"before {said} after")

    assert masked[:7] == "before "
    assert masked[-5:] == "after"
    assert not any(part in masked for part in ("Zq71", "3Lm0", BODY[0][8:16], BODY[1][8:16]))


@pytest.mark.parametrize("length", range(9, 20))
def test_clipping_does_not_uncover_the_start_of_a_secret(length):
    assert "sk-9" not in REDACTOR.text(clip(f"key {SECRET} and more", length))


def test_printable_leaves_no_control_character_but_tab_and_newline():
    shown = printable("".join(map(chr, range(0x110000))))
    assert {character for character in shown if unicodedata.category(character) in ("Cc", "Cs")} == {
        "\t",
        "\n",
    }
    assert printable("a\x1b[2J\u202e 日本") == "a\\x1b[2J\\u202e 日本"
