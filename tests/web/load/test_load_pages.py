"""Starting a load from its page, watching it, and comparing it with an earlier one."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.engine.evals.support import SEARCH, expects, judging, part, run, verdict, write
from tests.engine.load.support import load, sent_to, served
from tests.servers.sound import text
from tests.support import MCPRIG, mcprig, write_spec
from tests.web.support import Visitor, assert_fit_for_everyone, press

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}}"


def spec_for(url, tests=ADDS):
    Path("a.rig.yaml").write_text(f"server: {url}\ntests:\n{tests}\n")
    return "a.rig.yaml"


def visit(page, url, path):
    page.goto(url.replace("/?", f"{path}{'&' if '?' in path else '?'}"))


def words_of(html):
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def figure(page, name):
    return page.locator(".stat", has=page.get_by_text(name, exact=True)).locator("dd")


def wait_until_the_charts_move(page):
    line = page.get_by_role("img", name="Throughput").locator("path")
    expect(line).to_have_attribute("d", re.compile(" "))
    expect(line).not_to_have_attribute("d", line.get_attribute("d"))
    expect(figure(page, "Calls")).not_to_have_text(figure(page, "Calls").inner_text())


def test_a_load_is_started_watched_stopped_and_compared(page, ui):
    with served() as server:
        earlier = load("--calls", 20, spec_for(server.url)).json
        visit(page, ui(), "/load?file=a.rig.yaml")
        page.get_by_label("Duration").fill("")
        press(page, "Start the load")
        expect(page.get_by_role("alert")).to_contain_text("a load needs an end: give “Duration” or “Calls”")
        for name, value in {"sessions": "2", "duration": "60", "arrival_rate": "50"}.items():
            page.locator(f"[name={name}]").fill(value)
        command = "mcprig load a.rig.yaml --sessions 2 --duration 60 --arrival-rate 50"
        expect(page.locator("#command")).to_have_text(command)
        press(page, "Start the load")
        wait_until_the_charts_move(page)
        press(page, "Stop")
        expect(page.get_by_role("heading", level=1)).to_contain_text("stopped")

    calls = mcprig("show", "--json").json["load"]["calls"]
    expect(figure(page, "Calls")).to_contain_text(f"{calls:,} in")
    assert_fit_for_everyone(page)
    press(page, "Compare")
    expect(page.get_by_role("link", name=earlier["run"])).to_be_visible()
    expect(page.locator(".unlike")).to_contain_text("from 3 sessions to 2 sessions at 50 calls a second")
    expect(page.locator(".unlike")).to_contain_text("the later load was stopped early")
    expect(page.get_by_role("img", name="Throughput").locator("path[d^=M]")).to_have_count(2)


@pytest.mark.slow
def test_a_load_of_another_process_is_live_and_keeps_its_charts_when_killed(page, ui):
    url = ui()
    with served() as server:
        earlier = load("--calls", 20, spec_for(server.url)).json["run"]
        command = [*MCPRIG, "load", "a.rig.yaml", "--duration", "60", "--arrival-rate", "50"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                visit(page, url, "/history")
                page.locator("tr", has_text="running").get_by_role("link").first.click()
                wait_until_the_charts_move(page)
                assert_fit_for_everyone(page)
            finally:
                process.kill()

    expect(page.get_by_text("When it last stored its figures")).to_be_visible()
    expect(page.locator(".plot")).to_have_count(4)
    calls = int(figure(page, "Calls").inner_text().split()[0])
    assert 0 < calls <= sent_to(server)["tools/call"] - 20
    shown = mcprig("show", "--html", "report.html", "--markdown", "report.md", env={"COLUMNS": "200"})
    report = Path("report.html").read_text()
    for text_of_report in (shown.out + shown.err, Path("report.md").read_text(), report):
        assert f"0 of {calls} calls had failed" in text_of_report
    assert report.count('class="plot"') == 4
    visit(page, url, f"/load/compare?run={earlier}&run={page.url.rpartition('/')[2]}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("no verdict")
    expect(page.locator(".plot")).to_have_count(6)
    assert_fit_for_everyone(page)


@pytest.mark.slow
def test_the_connected_server_is_loaded_and_the_command_sends_the_same(page, ui):
    seen = []
    with served(note=lambda request: seen.append(request.arguments) or "kept") as server:
        visit(page, ui(server.url), "/load?tool=wipe")
        expect(page.locator("#problem")).to_contain_text("wipe is not among the “Tools that really run”")
        page.locator("[name=tool]").select_option("note")
        page.get_by_label("Arguments").fill('{"of": "it\'s <b>"')
        page.locator("[name=calls]").fill("9")
        press(page, "Start the load")
        expect(page.get_by_role("alert")).to_contain_text("“Arguments” is not valid JSON")
        page.reload()
        expect(page.locator("[name=calls]")).to_have_value("9")
        page.get_by_label("Arguments").fill('{"of": "it\'s <b>"}')
        expect(page.locator("#command")).to_contain_text("<b>")
        assert_fit_for_everyone(page)
        command = page.locator("#command").inner_text()
        press(page, "Start the load")
        expect(page.get_by_role("heading", level=1)).to_contain_text("passed")
        assert mcprig(*shlex.split(command)[1:]).code == 0

    assert seen == [{"of": "it's <b>"}] * 18


def test_what_cannot_start_is_refused_in_the_forms_own_words(ui):
    with served() as server:
        visitor, good = Visitor(ui(server.url)), {"file": spec_for(server.url), "calls": 5}
        problems = {
            "“Sessions” takes a whole number from 1 to 10,000": {"sessions": 10_001},
            "“Calls” takes a whole number": {"calls": "0"},
            "“Duration” takes a number": {"duration": "nan"},
            "“Calls that may fail” takes a number from 0 to 100": {"max_errors": 101},
            "No test of this suite fits “other”": {"keyword": "other"},
            "There is no suite gone.rig.yaml": {"file": "gone.rig.yaml"},
            "an earlier connection, so nothing was done": {"file": "", "connection": "another"},
        }
        for said, fields in problems.items():
            assert said in visitor.post("/load", **good | fields)["error"]
    assert sent_to(server)["tools/call"] == 0

    spec_for("https://mcp.invalid/mcp")  # only planned, which sends nothing
    assert "tick “Allow a remote server”" in visitor.post("/load/command", **good)["problem"]
    planned = visitor.post("/load/command", **good, allow_remote="yes", max_errors=7, strict="yes")
    assert planned["command"].endswith(
        "--strict a.rig.yaml --sessions 10 --calls 5 --max-errors 0.07 --allow-remote"
    )
    assert "sends 5 calls of add to mcp.invalid" in planned["notes"][0]


@pytest.mark.slow
def test_the_comparison_has_the_verdict_of_diff_and_the_last_load_of_the_same_suite(ui):
    answer = ["fine"]
    with served(flaky=lambda request: answer[0]) as server:
        first = load("--calls", 20, spec_for(server.url, "- {name: flaky, call: flaky}")).json["run"]
        other = load("--calls", 20, server.url).json["run"]
        answer[0] = text("<b>busy</b>", isError=True)
        last = load("--calls", 20, "a.rig.yaml").json["run"]
        plain = mcprig("run", "--json").json["run"]
    visitor = Visitor(ui())

    offered = re.findall(r'<option value="([^"]+)', visitor.get(f"/runs/{last}")[1])
    assert offered == [first, other]
    said = words_of(visitor.get(f"/load/compare?run={last}&run={first}")[1])
    difference = mcprig("diff", first, last, "--json").json
    assert f"regression Two loads compared {difference['breaking']} breaking changes" in said
    assert all(each["message"] in said for each in difference["changes"])
    assert "Failed 0 20" in said
    assert "not alike" not in said
    said = words_of(visitor.get(f"/load/compare?run={other}&run={last}")[1])
    assert "only the later load repeated flaky" in said
    assert [visitor.get(f"/load/compare?run={last}&run={each}")[0] for each in (last, plain, "x")] == [
        400,
        400,
        404,
    ]


@pytest.mark.slow
def test_a_tool_that_the_connected_servers_spec_denies_is_not_loaded(ui):
    with served() as server:
        Path("a.rig.yaml").write_text(f"server: {server.url}\ntools: {{deny: [wipe]}}\ntests:\n{ADDS}\n")
        visitor, form = Visitor(ui("--spec", "a.rig.yaml")), {"calls": 5, "tools": "run"}
        assert "wipe cannot be loaded" in visitor.post("/load", **form, tool="wipe")["error"]
        assert "--deny-tool wipe --spec a.rig.yaml" in visitor.post("/load/command", **form)["command"]


@pytest.mark.slow
def test_a_load_whose_server_does_not_start_has_no_figures(ui):
    report = load("--calls", 5, write_spec(ADDS, server="false")).json
    visitor = Visitor(ui())
    assert "No call was sent, so there are no figures." in visitor.get(f"/runs/{report['run']}")[1]
    assert "Choose what to load" in visitor.get("/load")[1]


@pytest.mark.slow
def test_a_point_of_a_trend_opens_its_run_and_a_trials_rows_add_up(page, ui, scripted):
    model = scripted(judging(verdict(1, "three kinds")), part(".", SEARCH, "There are three kinds."))
    write(model, {"asked": expects(rubric="It searches.")})
    for _ in range(2):
        assert run("--judge", "m").code == 0
    report = json.loads(mcprig("show", "--json").out)
    url = ui()
    visit(page, url, "/history")
    page.get_by_role("group", name="Pass rate").get_by_role("link").last.focus()
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(f"/runs/{report['run']}"))

    page.locator("table.grid tbody a").first.click()
    press(page, "Cost and tokens")
    expect(page.get_by_role("img", name="Tokens by turn")).to_be_visible()
    *turns, total = map(
        int, (each.replace(",", "") for each in page.locator("tr > td:nth-child(2)").all_inner_texts())
    )
    expect(page.get_by_role("rowheader", name="Judge")).to_be_visible()
    assert sum(turns) == total == report["usage"]["input_tokens"]
    assert_fit_for_everyone(page)
