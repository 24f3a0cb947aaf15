"""A server's process is apart from its connections."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from mcprig.core.evidence import Exchange, is_crash
from mcprig.core.limits import Limits
from mcprig.core.target import PORT, Command, Endpoint, Launch
from mcprig.wire.errors import NoAnswer
from mcprig.wire.http_server import launch
from mcprig.wire.opening import connect
from mcprig.wire.recorder import Recorder
from tests.support import ROOT, free_port, mcprig

EXITS_ON_A_REQUEST = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while not listener.accept()[0].recv(1):
    pass
"""


def test_connections_share_one_process_and_each_record_knows_its_own():
    argv = (sys.executable, str(ROOT / "tests/servers/over_a_port.py"), PORT)
    of_process, recorders = Recorder(), [Recorder() for _ in range(3)]

    async def count(client):
        return (await client.exchange("tools/call", {"name": "count"})).result["content"][0]["text"]

    async def main():
        endpoint = Endpoint(url="http://127.0.0.1:0/mcp", launch=Launch(Command(argv=argv)))
        server = await launch(endpoint, of_process, Limits())
        try:
            first, *others = [await connect(Endpoint(url=server.url), recorder=each) for each in recorders]
            for client in (first, *others):
                server.attach(client.connection)
            assert await count(first) == "1"
            await first.close(0)
            assert [await count(client) for client in others] == ["2", "3"]
            with pytest.raises(NoAnswer, match="exited with status 1"):
                await others[0].exchange("tools/call", {"name": "crash"})
            assert "exited with status 1" in others[1].connection.lost[1]
            for client in others:
                await client.close(0)
        finally:
            await server.stop()

    asyncio.run(main())

    assert sum(map(is_crash, of_process.records)) == 1
    numbers = [{record.connection for record in recorder.records} for recorder in recorders]
    assert list(map(len, numbers)) == [1, 1, 1]
    assert len(set.union(*numbers)) == 3
    for recorder in recorders:
        answered = [each for each in recorder.records if type(each) is Exchange and each.response]
        assert len({exchange.call for exchange in answered}) == len(answered)
        assert all(each.call == each.request.call == each.response.call for each in answered)


def write_launched(*words):
    server = {"command": [sys.executable, *words, PORT], "url": f"http://127.0.0.1:{PORT}/mcp"}
    Path("mcprig.yaml").write_text(json.dumps({"server": server, "tests": [{"name": "t", "call": "count"}]}))


def test_a_server_that_mcprig_starts_is_not_reached_through_a_proxy():
    write_launched(str(ROOT / "tests/servers/over_a_port.py"))

    assert (
        mcprig(
            "run", env={"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
        ).code
        == 0
    )


def test_a_server_that_exits_during_the_opening_is_blamed():
    write_launched("-c", EXITS_ON_A_REQUEST)

    assert [(each["rule"], each["blame"]) for each in mcprig("run", "--json").findings()] == [
        ("server-starts", "server")
    ]
