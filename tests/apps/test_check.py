"""`check --apps`, against faulty apps and published ones."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from tests.published.install import npm, offline
from tests.servers.variants import FAULTS, load
from tests.support import MCPRIG, mcprig, processes_in, quick_if, stdio

load()
pytestmark = pytest.mark.usefixtures("browser")
PUBLISHED = {
    "server-basic-react": "mcp-server-basic-react",
    "server-basic-vanillajs": "mcp-server-basic-vanillajs",
    "server-budget-allocator": "mcp-budget-allocator-server",
    "server-cohort-heatmap": "mcp-cohort-heatmap-server",
    "server-scenario-modeler": "mcp-scenario-modeler-server",
    "server-system-monitor": "mcp-system-monitor-server",
}


def published(name):
    packages = (f"@modelcontextprotocol/{each}@2.0.3" for each in PUBLISHED)
    return ["--", npm(*packages, "@modelcontextprotocol/ext-apps@2.2.0") / PUBLISHED[name], "--stdio"]


def views(run):
    return {each["name"]: each for each in run.json["results"] if each["id"].startswith("apps/")}


SHOWN = {name: fault for name, fault in FAULTS.items() if fault.by == "browser"}
ONE_FOR_EACH_RULE = {fault.rule: name for name, fault in SHOWN.items()}.values()


@pytest.mark.parametrize("name", [quick_if(name in ONE_FOR_EACH_RULE, name) for name in SHOWN])
def test_a_faulty_app_is_one_finding_and_the_next_app_runs(name, folder):
    fault = FAULTS[name]
    run = mcprig("check", "--json", *fault.flags, *stdio("legacy", name, "has_a_second_app"))

    assert {(each["rule"], each["subject"]) for each in run.findings()} == {(fault.rule, "card")}, run.out
    worst = run.findings()[0]
    assert worst["level"] == fault.level, worst
    assert fault.says in worst["message"], worst
    assert "emulated inspector" in worst["message"]
    assert run.code == (3 if worst["blame"] != "server" else 1 if fault.level == "error" else 0)
    assert views(run)["view second in emulated inspector"]["verdict"] == "passed"
    assert processes_in(folder) == []


@pytest.mark.parametrize("eras", ["legacy", "modern"])
def test_sound_apps_have_no_finding_and_three_screenshots(eras):
    servers = stdio(eras, "has_an_app", "has_an_app_for_chatgpt", "has_an_app_that_writes")
    run = mcprig("check", "--json", "--apps", "--strict", *servers)

    assert run.code == 0
    assert run.findings() == []
    seen = views(run)
    assert seen["view widget in emulated chatgpt"]["verdict"] == "passed"
    assert seen["handshake editor in emulated inspector"]["verdict"] == "passed"
    assert seen["view editor in emulated inspector"]["verdict"] == "skipped"
    pictures = {
        Path(path).stem: Image.open(path) for path in seen["view card in emulated inspector"]["files"]
    }
    assert {name: each.width for name, each in pictures.items()} == {"light": 720, "dark": 720, "phone": 375}
    assert sum(pictures["dark"].getpixel((700, 5))[:3]) < 150 < sum(pictures["light"].getpixel((700, 5))[:3])
    trace = mcprig("show", "last", "view card in emulated inspector", "--json").json["trace"]
    assert ("app", "tools/call") in [(each["source"], each["message"].get("method")) for each in trace]


def test_with_no_browser_there_is_no_verdict_and_advice():
    run = mcprig("check", "--apps", *stdio("legacy", "app_with_no_browser"), env={"MCPRIG_BROWSER": "none"})

    assert run.code == 3
    assert "playwright install chromium" in " ".join(run.out.split())


def test_a_server_with_no_app_gets_no_pass_for_its_apps():
    run = mcprig("check", "--apps", *stdio("legacy"))

    assert run.code == 3
    assert "no app was shown" in run.out + run.err
    assert mcprig("show", "--json").json["verdict"] == "inconclusive"


@contextmanager
def listening():
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *words):
            paths.add(self.path)

    paths = set()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, paths
        server.shutdown()


def test_an_app_reaches_only_the_origins_that_it_declares():
    Path("private.txt").write_text("private words")
    Path("mcprig.yaml").write_text(
        "tests: [{name: knocks, app: card, timeout: 2, expect: {visible: private words}}]"
    )
    with listening() as (declared, allowed), listening() as (other, forbidden):
        server = stdio("legacy", "has_an_app_that_knocks")
        run = mcprig("run", "--json", "--env", f"PORTS={declared} {other}", *server)

    assert allowed == {"/fetch", "/parent"}
    assert forbidden == set()
    assert {"app-csp", "expect-visible"} <= {each["rule"] for each in run.findings()}
    assert run.code == 1


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if "basic" in name else pytest.mark.slow) for name in PUBLISHED]
)
def test_a_published_app_passes_offline(name):
    run = mcprig(
        "check", "--json", "--apps", "--tools", "run", *published(name), program=[*offline(), *MCPRIG]
    )

    assert run.code == 0, run.out
    (view,) = (each for title, each in views(run).items() if title.startswith("view"))
    assert view["verdict"] == "passed"
    assert len(view["files"]) == 3


def test_a_click_in_a_published_app_reaches_its_server():
    Path("mcprig.yaml").write_text("""
        tests:
          - name: clicks
            steps:
              - {app: get-time, expect: {visible: "Server Time: 20", never: [get-time]}}
              - {click: {role: button, name: Get Server Time}, expect: {calls: [get-time]}}
              - {fill: {role: textbox, nth: 1, value: Hello there}}
              - {click: Send Message, expect: {message: Hello there}}
    """)
    run = mcprig("run", "--json", *published("server-basic-react"), program=[*offline(), *MCPRIG])

    assert run.code == 0, run.out
    trace = mcprig("show", "last", "clicks", "--json").json["trace"]
    sent = [each["message"].get("method") for each in trace if each["source"] == "client"]
    assert sent.count("tools/call") == 2


def test_an_app_finds_nothing_that_an_earlier_one_stored():
    test = {"app": "card", "expect": {"visible": "stored null, cookies none, and now a=1"}}
    Path("mcprig.yaml").write_text(json.dumps({"tests": [test | {"name": name} for name in "ab"]}))

    assert mcprig("run", "--json", *stdio("legacy", "has_an_app_that_stores")).by_name() == {
        "a": "passed",
        "b": "passed",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "more"), [("inspector", ()), ("chatgpt", ("has_an_app_that_reads_its_data_at_the_start",))]
)
def test_only_an_app_that_ignores_its_data_is_told_so(browser, host, more):
    server = stdio("legacy", "has_apps_that_change_no_element_of_the_page", *more)
    run = mcprig("check", "--json", "--probe", "apps", "--app-host", host, *server)
    (finding,) = (each for each in run.findings() if each["rule"] == "app-shows-data")
    assert (finding["subject"], finding["also"]) == ("stuck", [])


@pytest.mark.slow
def test_an_app_that_no_named_host_can_show_is_no_pass():
    server = stdio("legacy", "has_an_app_for_chatgpt", "has_a_second_app")
    run = mcprig("check", "--probe", "apps", "--app-host", "inspector", *server)

    assert run.code == 3
    assert "only ChatGPT can show its app" in " ".join(run.out.split())


@pytest.mark.slow
def test_an_app_whose_tool_fails_is_not_taken_for_a_missing_one():
    examples = Path(__file__).parents[2] / "examples"
    Path("tasks.html").write_text((examples / "tasks.html").read_text())
    source = (examples / "tasks_server.py").read_text()
    Path("server.py").write_text(source.replace("return tasks", 'raise ValueError("no")', 1))

    run = mcprig("check", "--json", "--apps", "--", sys.executable, "server.py")

    assert run.code == 3
    assert any("no app was shown: view show_tasks" in note for note in run.json["notes"])
