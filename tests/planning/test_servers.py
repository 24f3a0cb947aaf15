"""Every way to name a server, and what reaches it."""

import base64
import json
import re
import socket
import ssl
from pathlib import Path
from urllib.parse import quote

import pytest
import trustme

from tests.servers.over_http import serving
from tests.servers.variants import build
from tests.support import command, mcprig, stdio

SERVER = stdio("both", "interactive")


def seen_by_the_server(*words, env=None):
    return json.loads(mcprig("call", "environment", *words, env=env).out)


def test_a_child_gets_a_minimal_environment_and_what_is_named(folder):
    Path("work").mkdir()
    Path("vars").write_text("FROM_FILE=1\nSET=0\n")
    flags = ("--env", "SET=a=b", "--env", "PASSED", "--env-file", "vars", "--cwd", "work")
    seen = seen_by_the_server(*flags, *SERVER, env={"PASSED": "2", "PRIVATE": "3"})

    ours = {name: seen["env"].get(name) for name in ("SET", "PASSED", "FROM_FILE", "PRIVATE")}
    assert ours == {"SET": "a=b", "PASSED": "2", "FROM_FILE": "1", "PRIVATE": None}
    assert "PATH" in seen["env"]
    assert seen["cwd"] == str(folder / "work")
    assert seen_by_the_server("--inherit-env", *SERVER, env={"PRIVATE": "3"})["env"]["PRIVATE"] == "3"


def test_a_hosts_config_file():
    program, *args = command("both", "interactive")
    servers = {"notes": {"command": program, "args": args, "env": {"A": "1"}}, "other": {"command": "false"}}
    Path(".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    seen = seen_by_the_server("--config", ".mcp.json", "--server", "notes", "--env", "B=2")
    assert seen["env"]["A"] == "1"
    assert seen["env"]["B"] == "2"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "name a server"),
        (["python", "server.py"], "goes after --"),
        (["npx", "-y", "server"], "go after --"),
        (["http://127.0.0.1:1/mcp", "--", "python"], "only one server"),
        (["--", "no-such-program"], "command not found: no-such-program"),
        (["--", "python server.py"], "separate words"),
        (["--", __file__], "not executable"),
        (["--cwd", "nowhere", *SERVER], "folder does not exist"),
        (["--env", "NOT_SET_ANYWHERE", *SERVER], "NOT_SET_ANYWHERE is not set"),
        (["--header", "A: b", *SERVER], "--header applies only"),
        (["--header", "A: b\r\nC: d", "http://127.0.0.1:1/"], "line break"),
        (["--header", "no colon", "http://127.0.0.1:1/"], "Name: value"),
        (["http://127.0.0.1:port/"], "not a valid http"),
        (["--ca-cert", __file__, "https://127.0.0.1:1/"], "no PEM certificate"),
        (["--config", "~no-such-user/x.json"], "No such file"),
        (["--config", "missing.json"], "No such file"),
        (["--timeout", "nan", *SERVER], "above 0"),
        (["--protocol", "2025", *SERVER], "2025-11-25"),
        (["--ignore", "stdout-clen", *SERVER], "Did you mean 'stdout-clean'?"),
        (["--probe", "pong", *SERVER], "Did you mean 'ping'?"),
    ],
)
def test_a_wrong_command_line_exits_2_with_the_cause(words, complaint):
    run = mcprig("check", "--json", *words)
    assert run.code == 2
    assert run.json["format"] == 1
    assert run.json["kind"] == "error"
    assert run.err == ""
    assert complaint in run.json["message"]


def test_an_unreachable_url_leaves_no_verdict():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        run = mcprig("check", "--json", f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp")

    (finding,) = run.findings()
    assert run.code == 3
    assert finding["blame"] == "environment"
    assert "Connection refused" in finding["message"]


def test_headers_reach_the_server_and_parameters_are_mirrored():
    server = build("both", "interactive")
    with serving(server) as url:
        assert mcprig("call", url, "echo", "region=Zürich", "--header", "X-Team: blue").code == 0
    assert {request.headers["X-Team"] for request in server.seen} == {"blue"}
    assert server.seen[-1].headers["Mcp-Param-Region"] == "=?base64?WsO8cmljaA==?="


def test_a_private_ca():
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    with serving(build(), tls=tls) as url:
        untrusted = mcprig("inspect", url)
        assert untrusted.code == 3
        assert "is not trusted" in untrusted.err
        assert "--ca-cert" in untrusted.err
        assert mcprig("inspect", "--ca-cert", "ca.pem", url).code == 0


@pytest.mark.parametrize("how", ["flag", "environment"])
def test_a_proxy(how):
    proxy, url, asked_for = build(), "http://127.0.0.1:1/mcp", set()

    def forward(http):
        asked_for.add(http.path)
        http.path = "/mcp"

    proxy.on_http = forward
    with serving(proxy, "") as address:
        env = {"http_proxy": address, "no_proxy": "", "NO_PROXY": ""} if how == "environment" else {}
        run = mcprig("inspect", *(["--proxy", address] if how == "flag" else []), url, env=env)
    assert run.code == 0
    assert asked_for == {url}


def test_a_redirect_is_followed_only_within_the_origin():
    server, elsewhere = build(), build()
    with serving(server, "/old") as url, serving(elsewhere) as other:
        server.on_http = lambda http: http.path == "/old" and http.reply(307, Location="/mcp")
        assert mcprig("inspect", url).code == 0
        server.on_http = lambda http: http.reply(307, Location=other)
        run = mcprig("inspect", "--header", "X-Key: private-123", url)
    assert run.code == 3
    assert other in run.err
    assert elsewhere.seen == []


SECRET = "sk-live-4f9a/Zq+71"


@pytest.mark.parametrize(
    "words",
    [
        ["check", "-v"],
        ["check", "--json"],
        ["call", "debug", "--trace"],
        ["call", "debug", "--json", "--trace"],
    ],
)
def test_a_secret_in_a_variable_is_never_shown(words):
    run = mcprig(*words, "--env", f"API_KEY={SECRET}", *stdio("legacy", "returns_its_key", "logs_its_key"))
    assert run.code == 1
    assert "[redacted]" in run.out
    assert not re.search(r"(?<![0-9a-f])4f9a(?![0-9a-f])", run.out + run.err)  # an id may have those digits


@pytest.mark.parametrize("words", [["check"], ["inspect", "--trace"], ["inspect", "--json", "--trace"]])
def test_secrets_in_a_url_and_a_header_are_never_shown(words):
    server = build()
    server.on_http = lambda http: http.reply(500, f"{http.path}\n{http.headers}".encode(), "text/plain")
    with serving(server) as url:
        url = url.replace("//", "//me:hunter2-pw@") + f"?api_key={quote(SECRET, safe='')}"
        run = mcprig(*words, "--header", "X-Api-Key: header-secret-1", url)

    assert server.seen[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:hunter2-pw').decode()}"
    assert run.code == 1
    assert not [
        part
        for part in ("4f9a", "hunter2", "aHVudGVy", "bnRlcjIt", "header-secret")
        if part in run.out + run.err
    ]
