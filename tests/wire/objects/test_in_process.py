"""Server objects. This file also runs, as it is, beside each supported SDK and FastMCP."""

import asyncio
import bdb
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

import pytest

import mcprig
from mcprig import expect

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE))
import shelf  # noqa: E402


def cli(*words):
    done = subprocess.run(
        [sys.executable, "-m", "mcprig", *words], capture_output=True, text=True, timeout=120
    )
    return done.returncode, json.loads(done.stdout)


def test_tools_resources_and_prompts():
    shelf.events.clear()
    with mcprig.connect(shelf.make()) as server:
        assert server.info.name == "shelf"
        assert shelf.events == ["up"]
        assert server.call("price", item="tea").data == {"price": 3}
        expect(server.call("price", item=[])).to_have_error()
        expect(server.call("count")).to_meet(progress={"final": 1, "total": 2})
        expect(server.read("shelf://items")).to_have_text("tea").to_have_mime_type("text/plain")
        expect(server.prompt("advise", item="tea")).to_contain_user_message("buy tea")
    assert shelf.events == ["up", "down"]


@pytest.mark.mcprig(shelf.server)
def test_a_mock_reaches_the_server(mcp_server):
    with mock.patch("shelf.price_of", return_value=7):
        assert mcp_server.call("price", item="tea").data == {"price": 7}


def test_an_async_test_shares_its_loop_with_the_server():
    async def main():
        loops = []
        (served := shelf.make()).tool()(note_loop(loops))
        async with mcprig.connect(served) as server:
            assert all(await asyncio.gather(server.call("note"), server.call("price", item="tea")))
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())


def note_loop(loops):
    async def note() -> str:
        loops.append(asyncio.get_running_loop())
        return "noted"

    return note


def test_a_tool_that_blocks_or_exits_costs_only_its_own_call():
    with mcprig.connect(shelf.make) as server:
        with pytest.raises(mcprig.ServerFault, match="request-answered"):
            server.call("block", {"seconds": 1}, timeout=0.1)
        with pytest.raises(mcprig.ServerFault, match="SystemExit: 3"):
            server.call("leave", timeout=5)
        assert server.call("price", item="tea")


def test_an_object_is_served_on_a_free_port_at_a_path_and_again():
    for path in ("/v1/mcp", "/v2/mcp"):
        with mcprig.start_server(shelf.server, path=path) as running, mcprig.connect(running) as server:
            assert running.url == f"http://127.0.0.1:{running.port}{path}"
            assert server.info.transport == "http"
            assert server.call("price", item="tea").data == {"price": 3}
        with pytest.raises(mcprig.NoVerdict), mcprig.connect(running.url):
            pass


def test_an_asgi_app_is_served():
    made = shelf.make()
    app = made.http_app() if hasattr(made, "http_app") else made.streamable_http_app()
    for _ in range(2):
        with mcprig.connect(app) as server:
            assert server.call("price", item="tea")


def test_the_low_level_server_works_too():
    made = shelf.make()
    if hasattr(made, "http_app"):
        pytest.skip("FastMCP's own needs its outer object")
    low = getattr(made, "_lowlevel_server", None) or made._mcp_server
    for options in ({}, {"transport": "http"}):
        with mcprig.connect(low, **options) as server:
            assert server.call("price", item="tea")


@pytest.mark.parametrize("flags", [[], ["--transport", "http"]], ids=["in process", "http"])
def test_check_takes_an_object_and_what_it_prints_stays_out_of_the_json(flags):
    code, report = cli("check", "--json", "--object", f"{HERE / 'shelf.py'}:server", *flags)
    assert code == 0, report["findings"]
    assert report["coverage"]["tools"]["used"] == 2, report["findings"]
    verdicts = {result["verdict"] for result in report["results"] if result["name"] == "broken-json"}
    assert verdicts == {"passed" if flags else "skipped"}


def test_fuzz_finds_an_exception_that_the_sdk_caught():
    code, report = cli(
        "fuzz", "--json", "--seed", "1", "--examples", "30", "--object", "shelf:server", "--cwd", str(HERE)
    )
    errors = [finding for finding in report["findings"] if finding["level"] == "error"]
    assert [(each["rule"], each["steps"][0]["with"]) for each in errors] == [
        ("no-internal-error", {"total": 1, "people": 0})
    ]
    assert code == 1


def test_no_timeout_runs_while_a_debugger_holds_the_server():
    class SlowPerson(bdb.Bdb):
        def user_line(self, frame):
            time.sleep(0.6)
            self.set_continue()

    def price_of(item):
        SlowPerson().set_trace()
        return 5

    with mock.patch("shelf.price_of", price_of), mcprig.connect(shelf.make) as server:
        assert server.call("price", {"item": "tea"}, timeout=0.3).data == {"price": 5}


def test_a_spec_takes_an_object(tmp_path):
    tests = [{"name": "t", "call": "price", "with": {"item": "tea"}, "expect": {"data": {"price": 3}}}]
    (spec := tmp_path / "a.rig.yaml").write_text(
        json.dumps({"server": {"object": "shelf:make", "cwd": str(HERE)}, "tests": tests})
    )
    code, report = cli("run", "--json", str(spec))
    assert code == 0
    assert report["servers"][0]["transport"] == "in-process"


def test_a_lifespan_that_fails_at_its_end_is_a_fault():
    @asynccontextmanager
    async def lifespan(server):
        yield {}
        raise OSError("cannot flush")

    served = shelf.Framework("leaky", lifespan=lifespan)
    with pytest.raises(mcprig.ServerFault, match="cannot flush"), mcprig.connect(served) as server:
        server.list_tools()


def test_a_file_in_a_package_is_the_module_that_a_test_imports(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/__init__.py").write_text("from shelf import make")
    (tmp_path / "store/app.py").write_text("from . import make\nserver = make()")
    with mcprig.connect("store/app.py:server", cwd=tmp_path) as server:
        assert server.info.name == "shelf"
        assert "store.app" in sys.modules
