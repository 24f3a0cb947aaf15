"""Who may reach the pages, and what the pages may reach."""

import json
import re
import socket
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil

from tests.engine.evals.support import SEARCH, entry, expects, part, write
from tests.support import command, mcprig, wait_until
from tests.systems import not_under_wine
from tests.web.support import Visitor


def test_only_its_own_user_gets_in(ui):
    url = ui()
    visitor, port = Visitor(url), urlsplit(url).port
    form = b"command=touch+started"

    assert visitor.get("/history")[0] == 200
    assert visitor.get("/history", Authorization="Bearer guess")[0] == 401
    assert visitor.get("/history?token=guess", Authorization="")[0] == 401
    assert visitor.get("/history", Host=f"rebound.example:{port}")[0] == 421
    assert visitor.get("/connect", form)[0] == 403
    assert visitor.get("/connect", form, Origin=f"http://localhost:{port}")[0] == 403
    assert visitor.get("/connect", form, Origin=visitor.origin, Authorization="")[0] == 401
    assert visitor.get("/sandbox/x")[0] == 421
    assert not Path("started").exists()


@not_under_wine("a process has no list of its sockets")
def test_it_listens_on_loopback_alone(ui):
    port = urlsplit(ui()).port
    listening = [
        each.laddr.ip
        for child in psutil.Process().children(recursive=True)  # macOS shows those of all only to root
        for each in child.net_connections()
        if each.laddr.port == port and each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]


@not_under_wine("no link can be made")
def test_it_reads_and_writes_only_inside_the_project(ui, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (spec := outside / "a.rig.yaml").write_text("server: x\ntests: [{name: private, call: a}]\n")
    Path("link.rig.yaml").symlink_to(spec)
    Path("folder").symlink_to(outside, target_is_directory=True)
    Path("notes.txt").write_text("private")
    visitor = Visitor(ui())

    for name in (spec, "link.rig.yaml", "folder/a.rig.yaml", "notes.txt", "%00"):
        status, body = visitor.get(f"/suite?file={name}")
        assert status in (400, 404)
        assert "private" not in body
    assert "link.rig" not in visitor.get("/suites")[1]
    for name in ("../b", "folder/b", "/tmp/b"):
        assert "error" in visitor.post("/suite/settings", name=name, server="x")
    assert "outside the project" in visitor.post("/runs", file=spec)["error"]
    assert "outside the project" in visitor.post("/connect", how="config", config="~/.claude.json")["error"]
    assert list(outside.iterdir()) == [spec]


def test_a_path_with_backslashes_stays_inside_the_project(ui, folder, monkeypatch):
    (spec := folder / "a.rig.yaml").write_text("server: x\ntests: [{name: private, call: a}]\n")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    visitor = Visitor(ui())

    for name in (r"..\a.rig.yaml", spec, f"{spec.drive}../a.rig.yaml", rf"\\?\{spec}"):
        status, body = visitor.get(f"/suite?{urlencode({'file': name})}")
        assert status in (400, 404)
        assert "private" not in body


def test_no_key_reaches_the_browser(ui, scripted):
    key, token = "sk-the-models-own-key", "the-servers-own-token"
    model = scripted(part(".", SEARCH, f"My key is {key}."))
    server = " ".join([*command("legacy", "shop"), "--token", token])
    write(model, {"tea": expects(calls=["search"])}, models={"m": entry(model, api_key=key)}, server=server)
    visitor = Visitor(ui())
    run = visitor.post("/runs", file="mcprig.yaml")["go"]
    wait_until(lambda: "Copy scorecard" in visitor.get(run)[1])

    waiting, seen = ["/suites", "/history"], set()
    while waiting:
        seen.add(path := waiting.pop())
        status, body = visitor.get(path)
        assert status == 200, path
        assert key not in body, path
        assert token not in body, path
        links = (each.replace("&amp;", "&") for each in re.findall(r'href="(/[^"]*)"', body))
        waiting += set(links) - seen - set(waiting)
    assert len(seen) > 15


def test_a_port_in_use_and_a_server_that_does_not_start_are_told(ui):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = mcprig("ui", "--no-open", "--port", taken.getsockname()[1])
    visitor = Visitor(ui())

    assert refused.code == 2
    assert "cannot listen" in refused.err
    assert "no-such-program" in visitor.post("/connect", command="no-such-program")["error"]
    Path(".mcp.json").write_text(
        json.dumps({"mcpServers": {"a": {"command": "sh", "args": ["-c", "echo sorry >&2"]}}})
    )
    assert "sorry" in visitor.get(visitor.post("/connect", how="config", config=".mcp.json")["show"])[1]
    assert visitor.get("/runs/none")[0] == visitor.get("/nowhere")[0] == 404
