"""The checklist of `ready`, in each form of a report."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.support import MCPRIG, ROOT, free_port, mcprig, processes_in, stdio, wait_until
from tests.systems import INTERRUPTIBLE, interrupt
from tests.web.support import text_of

UNTITLED = ("ready", "--for", "claude", *stdio("legacy"))
ODD = "<b>|[x](https://a.example)"
CHANGED_SERVER = """
import sys
sys.path.insert(0, {root!r})
from tests.servers import over_stdio, variants

@variants.variant
def changed(server):
    server.tools[0]["name"] = {name!r}

sys.argv[1:] = ["legacy", "changed"]
over_stdio.main()
"""


def ready(*flags):
    return mcprig(*UNTITLED[:3], *flags, *UNTITLED[3:])


def items_of(run):
    return {item["rule"]: item for checklist in run.json["checklists"] for item in checklist["items"]}


def test_each_status_has_what_a_reader_needs_and_only_two_are_counted():
    run = ready("--json")
    items, verdicts = items_of(run), run.verdicts()

    assert run.code == 1
    untitled = items["claude-tool-titles"]
    assert (untitled["status"], untitled["level"]) == ("not_met", "error")
    assert untitled["reason"] == "add: it has no title (also wipe)"
    (finding,) = run.findings("claude-tool-titles")
    assert (finding["fix"], finding["spec"]) == (untitled["fix"], untitled["source"])
    assert {(item["status"], verdicts[rule]) for rule, item in items.items()} == {
        ("met", "passed"),
        ("not_met", "failed"),
        ("not_checked", "skipped"),
        ("for_a_person", "skipped"),
    }
    assert all(item["reason"] for item in items.values() if item["status"] != "met")
    assert all(item["source"].startswith("https://") for item in items.values())


def test_every_form_has_every_requirement():
    stored = ready("--json", "--markdown", "r.md", "--html", "r.html", "--junit", "r.xml")
    terminal = mcprig("show", "-v").out
    html, markdown = text_of(Path("r.html").read_text("utf-8")), Path("r.md").read_text("utf-8")
    cases = {case.get("name"): case for case in ElementTree.parse("r.xml").iter("testcase")}

    assert mcprig("show", "--json").json["checklists"] == stored.json["checklists"]
    for rule, item in items_of(stored).items():
        word = item["status"].replace("_", " ")
        assert f"  {word:14}{item['requirement']} ({rule})" in terminal
        assert any(
            f" {word} |" in row and f"[{rule}]({item['source']})" in row for row in markdown.split("\n")
        )
        assert rule in html
        assert (cases[rule].find("failure") is not None) == (item["status"] == "not_met")
    fix = items_of(stored)["claude-tool-titles"]["fix"].partition("`")[0]
    assert all(fix in text for text in (terminal, html, markdown))


def test_an_accepted_requirement_is_still_not_met():
    one = ready("--json", "--ignore", "claude-tool-titles:add")
    assert (one.code, items_of(one)["claude-tool-titles"]["reason"]) == (1, "wipe: it has no title")

    Path("baseline.json").write_text(one.out)
    run = ready("--json", "--baseline", "baseline.json", "--ignore", "claude-tool-titles:add")
    item = items_of(run)["claude-tool-titles"]
    assert (run.code, item["status"], item["accepted"]) == (0, "not_met", True)
    shown = mcprig("show").out
    assert "(claude-tool-titles, accepted)" in shown
    assert "A pass says nothing of what was not checked" in shown


def test_a_fault_that_check_finds_fails_it_too():
    run = mcprig(*UNTITLED[:3], "--json", "--ignore", "claude-tool-titles", *stdio("legacy", "no_ping"))
    assert run.code == 1
    assert "ping" in items_of(run)["claude-passes-check"]["reason"]


def test_a_server_that_cannot_be_reached_meets_nothing():
    run = mcprig("ready", "--json", f"http://127.0.0.1:{free_port()}/mcp")
    assert (run.code, [each["target"] for each in run.json["checklists"]]) == (3, ["claude", "chatgpt"])
    assert {item["status"] for item in items_of(run).values()} == {"not_checked", "for_a_person"}


def test_a_tools_name_stays_text():
    Path("server.py").write_text(CHANGED_SERVER.format(root=str(ROOT), name=ODD))
    mcprig(*UNTITLED[:3], "--markdown", "r.md", "--html", "r.html", "--", sys.executable, "server.py")
    html, markdown = Path("r.html").read_text("utf-8"), Path("r.md").read_text("utf-8")

    assert f"{ODD}: it has no title" in text_of(html)
    assert ODD not in html
    (row,) = (row for row in markdown.split("\n") if "[claude-tool-titles]" in row)
    assert "\\<b\\>\\|\\[x\\]" in row


def test_a_merged_report_keeps_the_checklists_and_links_only_to_the_web():
    report = ready("--json").json
    report["checklists"][0]["items"][0]["source"] = "javascript:alert(1)"
    Path("ready.json").write_text(json.dumps(report))
    Path("check.json").write_text(mcprig("check", "--json", *stdio("legacy")).out)

    run = mcprig("merge", "ready.json", "check.json", "--html", "r.html", "--markdown", "r.md")
    assert (run.code, "not met       Each tool has a title." in run.out) == (1, True)
    assert "javascript:" not in Path("r.html").read_text("utf-8") + Path("r.md").read_text("utf-8")


def test_explain_names_the_requirement():
    ready()
    (cause,) = mcprig("explain", "--json").json["causes"]
    assert (cause["cause"], cause["blame"]) == ("not-ready", "server")
    assert cause["examples"][0].startswith("claude-tool-titles: ")


def test_a_stop_gives_no_checklist_and_leaves_no_process(folder):
    waits = "import time; open('started', 'w'); time.sleep(600)"
    with subprocess.Popen(
        [*MCPRIG, *UNTITLED[:3], "--json", "--", sys.executable, "-c", waits],
        stdout=subprocess.PIPE,
        **INTERRUPTIBLE,
    ) as process:
        wait_until((folder / "started").exists)
        interrupt(process)
        report = json.loads(process.communicate()[0])

    assert (process.returncode, report["state"], report["checklists"]) == (130, "stopped", [])
    wait_until(lambda: not processes_in(folder))
