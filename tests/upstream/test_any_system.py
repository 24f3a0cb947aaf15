"""Without the sandbox, on any system. Each address is on loopback, where a client finds nothing but us."""

import sys

from tests.support import free_port, need
from tests.systems import FOR_NODE
from tests.upstream.support import run, stub, write

PYTHON_CLIENTS = {
    "urllib": "import urllib.request as u; print(u.urlopen(URL).read().decode())",
    # On Windows, asyncio connects through a call of its own.
    "aiohttp": """import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession() as session, session.get(URL) as got:
        print(await got.text())
asyncio.run(main())""",
    "truststore": """import os, ssl, truststore, urllib.request as u
del os.environ["SSL_CERT_FILE"]  # which it reads only on Linux
print(u.urlopen(URL, context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).read().decode())""",
}
NODE_CLIENTS = {
    "https": "require('https').get(URL, (got) => got.pipe(process.stdout))",
    "fetch": "fetch(URL).then((got) => got.text()).then(console.log)",
}


def running(*command, says="from the stub"):
    return {"call": "run", "with": {"command": list(command)}, "expect": {"text": {"contains": says}}}


def test_python_and_node_reach_the_stub_from_a_temp_folder_with_a_space(folder):
    url = f"https://localhost:{free_port()}/hello"
    tests = {
        name: running(sys.executable, "-c", f"URL = {url!r}\n{code}") for name, code in PYTHON_CLIENTS.items()
    }
    for name, code in NODE_CLIENTS.items():
        tests[name] = running(need("node"), "-e", code.replace("URL", repr(url)))
    write(tests, [stub("GET /hello", text="from the stub")], entry={"env": FOR_NODE})
    (temp := folder / "a b").mkdir()

    ran = run(env=dict.fromkeys(("TMPDIR", "TEMP"), str(temp)))

    assert ran.by_name() == dict.fromkeys(tests, "passed"), ran.findings()


def test_a_reset_arrives_as_one():
    code = f"""import socket
out = socket.create_connection(("127.0.0.1", {free_port()}))
out.sendall(b"GET /hello HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
try: print(out.recv(1))
except ConnectionResetError: print("was reset")"""
    write({"a": running(sys.executable, "-c", code, says="was reset")}, [stub("GET /hello", fault="reset")])

    assert run().by_name() == {"a": "passed"}


def test_a_client_that_cannot_be_given_our_authority_is_not_the_servers_fault():
    code = f"""import socket, ssl
out = socket.create_connection(("localhost", {free_port()}))
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(out, server_hostname="localhost")"""
    write({"a": running(sys.executable, "-c", code)}, [stub("GET /hello", text="from the stub")])

    ran = run()

    (finding,) = ran.findings()
    assert (ran.code, finding["rule"], finding["blame"]) == (3, "upstream-intercepted", "environment")
    assert ("as Go and .NET do" in finding["message"]) is (sys.platform != "linux")
