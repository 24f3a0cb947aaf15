"""Real clients reach the stand-in, and in the sandbox nothing else."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.published.install import conda, npm, offline, pypi
from tests.support import MCPRIG, ROOT, mcprig, need
from tests.upstream.support import real_api, run, sending, stub, write

ANSWER = [stub("GET /hello", text="from the stub")]
PYTHON_CLIENTS = {
    "urllib": "import urllib.request as u; print(u.urlopen(TARGET).read().decode())",
    "requests": "import requests; print(requests.get(TARGET).text)",
    "httpx": "import httpx; print(httpx.get(TARGET).text)",
    "httpx, which ignores the variables": "import httpx; print(httpx.get(TARGET, trust_env=False).text)",
    "aiohttp": """import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession() as session, session.get(TARGET) as got:
        print(await got.text())
asyncio.run(main())""",
}
NODE_CLIENTS = {
    "fetch": "fetch(TARGET).then((got) => got.text()).then(console.log)",
    "axios": "require(MODULES + '/axios/dist/node/axios.cjs')(TARGET).then((got) => console.log(got.data))",
    "http": "require(TARGET.split(':')[0]).get(TARGET, (got) => got.pipe(process.stdout))",
}
GO = """package main
import ("io"; "net/http"; "os")
func main() { got, err := http.Get(os.Args[1]); if err != nil { panic(err) }; io.Copy(os.Stdout, got.Body) }
"""
JAVA = """public class Get { public static void main(String[] words) throws Exception {
    new java.net.URL(words[0]).openStream().transferTo(System.out); } }"""
C = r"""#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_in to = {AF_INET, htons(atoi(words[2])), {inet_addr(words[1])}};
    char request[] = "GET /hello HTTP/1.0\r\n\r\n", answer[999];
    int out = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(out, (void *)&to, sizeof to) || write(out, request, sizeof request - 1) < 0) return 1;
    return write(1, answer, read(out, answer, sizeof answer)) < 0;
}"""


def running(*command, **expect):
    return {
        "call": "run",
        "with": {"command": list(map(str, command))},
        "expect": expect or {"text": {"contains": "from the stub"}},
    }


def run_offline(tests, is_sandboxed, upstream=ANSWER):
    """A client that goes round us must find no network."""
    write(tests, upstream, entry={"sandbox": is_sandboxed})
    fence = [] if is_sandboxed else offline()
    return run(program=[*fence, *MCPRIG])


@pytest.mark.parametrize("is_sandboxed", [True, False], ids=["sandbox", "no sandbox"])
def test_each_client_is_intercepted(is_sandboxed):
    offline()
    python = pypi("httpx==0.28.1", "requests==2.32.5", "aiohttp==3.13.3") / "python"
    modules, tests = json.dumps(str(npm("axios@1.13.2").parent)), {}
    for url in ("https://api.example.com/hello", "http://localhost:8099/hello"):
        tests |= {
            f"{name} {url}": running(python, "-c", f"TARGET = {url!r}\n{code}")
            for name, code in PYTHON_CLIENTS.items()
        }
        for name, code in NODE_CLIENTS.items():
            tests[f"{name} {url}"] = running(
                need("node"), "-e", f"const TARGET = {url!r}, MODULES = {modules}; {code}"
            )
        tests[f"curl {url}"] = running(need("curl"), "-sS", url)
    ran = run_offline(tests, is_sandboxed)

    assert (ran.findings(), ran.by_name()) == ([], dict.fromkeys(tests, "passed"))


@pytest.mark.slow
@pytest.mark.parametrize("is_sandboxed", [True, False], ids=["sandbox", "no sandbox"])
def test_go_and_java_are_intercepted(is_sandboxed, folder):
    offline()
    Path("get.go").write_text(GO)
    Path("Get.java").write_text(JAVA)
    env = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(ROOT / ".cache/go")}
    subprocess.run([conda("go", "go-nocgo"), "build", "get.go"], check=True, env=env)
    url = "https://api.example.com/hello"
    tests = {"go": running(folder / "get", url), "java": running(conda("java", "openjdk"), "Get.java", url)}
    ran = run_offline(tests, is_sandboxed)

    assert (ran.findings(), ran.by_name()) == ([], dict.fromkeys(tests, "passed"))


def test_in_the_sandbox_nothing_escapes_but_what_is_let_out(folder):
    offline()
    Path("get.c").write_text(C)
    subprocess.run([need("cc"), "-o", "get", "get.c"], check=True)
    with real_api() as api:
        tests = {
            "any address": running(folder / "get", "192.0.2.7", 8080),
            "a real port": running(folder / "get", "127.0.0.1", api.port),
            "no variables": running("env", "-i", need("curl"), "-sS", "https://api.example.com:8443/hello"),
            "let out": sending(
                f"{api.url}/passed", {"data": {"name": "user passed"}}, {"pass": [f"localhost:{api.port}"]}
            ),
        }
        ran = run_offline(tests, is_sandboxed=True)

    assert (ran.findings(), ran.by_name()) == ([], dict.fromkeys(tests, "passed"))
    assert api.seen == ["/passed"]


def test_a_server_can_talk_to_itself_even_on_a_port_that_it_had_tried():
    offline()
    code = """import socket
socket.create_connection(("127.0.0.1", 8098)).close()
own = socket.create_server(("127.0.0.1", 8098))
socket.create_connection(("localhost", 8098)).sendall(b"GET / to itself")
print(own.accept()[0].recv(99))"""
    for is_sandboxed in (True, False):
        tests = {"a": running(sys.executable, "-c", code, text={"contains": "to itself"})}
        assert run_offline(tests, is_sandboxed).by_name() == {"a": "passed"}


def test_what_cannot_be_read_is_named_and_is_not_the_servers_fault():
    offline()
    connect = "import socket, ssl; out = socket.create_connection(('db.example', {})); {}; out.recv(1)[0]"
    bodies = {
        "db.example:5432 (it does not speak HTTP)": (5432, "out.send(bytes(8))"),
        "db.example:3306 (it does not speak HTTP)": (3306, "pass"),
        "db.example:50051 (it speaks only HTTP/2": (50051, r"out.send(b'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n')"),
        "db.example:443 (it refuses mcprig's certificate": (
            443,
            "ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(out, server_hostname='db.example')",
        ),
    }
    tests = {name: running(sys.executable, "-c", connect.format(*body)) for name, body in bodies.items()}
    ran = run_offline(tests, is_sandboxed=True)

    assert {(each["rule"], each["blame"]) for each in ran.findings()} == {
        ("upstream-intercepted", "environment")
    }
    assert (ran.code, set(ran.by_name().values())) == (3, {"error"})
    assert all(map(str.startswith, ran.json["upstream"]["not_intercepted"], bodies))


def test_outside_the_sandbox_another_protocol_goes_through():
    with real_api() as api:
        code = f"import socket; out = socket.create_connection(('127.0.0.1', {api.port}))"
        code += r"; out.send(b'hi\r\n'); print(out.recv(999))"
        write({"a": running(sys.executable, "-c", code, text={"contains": "Error response"})})
        ran = run()

    assert ran.code == 0
    assert ran.json["upstream"]["not_intercepted"] == [
        f"127.0.0.1:{api.port} (it does not speak HTTP, and was let out)"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--deep", "--upstream=faults", "an old bubblewrap"])
@pytest.mark.parametrize(
    "server",
    [
        ("npx", "-y", "@modelcontextprotocol/server-memory@2025.9.25"),
        ("uvx", "--with", "mcp<2", "mcp-server-time@2025.9.25"),
    ],
    ids=["npx", "uvx"],
)
def test_a_launcher_fetches_its_server_on_a_first_run(server, how):
    offline()
    launcher = shutil.which(server[0], path=f"{Path(sys.executable).parent}:{os.environ['PATH']}") or need(
        server[0]
    )
    program = MCPRIG
    if how.startswith("an"):
        patch = "import mcprig.cli, mcprig.sandbox.server_sandbox as sandbox"
        patch += "; sandbox.can_overlay = lambda _: False; mcprig.cli.main()"
        program, how = [sys.executable, "-c", patch], "--deep"
    with tempfile.TemporaryDirectory() as cache:
        env = {"NPM_CONFIG_CACHE": f"{cache}/npm", "UV_CACHE_DIR": f"{cache}/uv", "MCPRIG_CACHE": cache}
        checked = mcprig(
            "check", how, "--json", "--probe", "lists", "--", launcher, *server[1:], env=env, program=program
        )

    assert checked.json["coverage"]["tools"]["listed"] > 0, checked.findings()
    assert checked.json["upstream"]["unanswered"] == []
