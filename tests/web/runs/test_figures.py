"""The pages, the terminal, the scorecard and the HTML report give the same figures."""

import re
from html import unescape
from pathlib import Path

import pytest

from mcprig.report.figures import amount
from tests.engine.evals.every_outcome import COUNTS, RUBRIC, waiting_after_the_order, write_suite
from tests.engine.evals.support import SEARCH, expects, part, run, write
from tests.support import mcprig, quick_if, stdio, write_spec
from tests.systems import interrupt
from tests.web.support import Visitor, text_of

ROWS = {
    "Find tea": ["", "2/2", "2/2"],
    "sometimes": ["", "2/2", "1/2 flaky"],
    "down": ["", "2 undecided", "2 undecided"],
    "order": ["", "1 stopped, 1 not run", "2 not run"],
    "later": ["", "2 not run", "2 not run"],
    "pass rate": ["50% (1/2)", "100% (4/4)", "75% (3/4)"],
    "undecided": ["0", "2", "2"],
    "stopped": ["0", "1", "0"],
    "not run": ["0", "3", "4"],
}


def rows_of_page(page):
    rows = (re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.S) for row in re.findall(r"<tr\b.*?</tr>", page, re.S))
    return {text_of(name): list(map(text_of, cells)) for name, *cells in filter(None, rows)}


def rows_of_markdown(text):
    rows = (
        re.sub(r"[*\\✅❌⚠⏭\ufe0f]", "", line).split("|")[1:-1]
        for line in text.partition("<details>")[0].splitlines()
        if line[:1] == "|"
    )
    return {name.strip(): [re.sub("^-$", "", cell.strip()) for cell in cells] for name, *cells in rows}


def rows_of_terminal(text):
    rows = (re.split(r" {2,}", line.strip()) for line in text.partition("no agent")[2].splitlines())
    return {name: [re.sub("^[·-]$", "", cell) for cell in cells] for name, *cells in rows}


def totals_of(page):
    card = re.search(r'<div class="card totals">.*?</dl>', page, re.S)[0]
    return {
        text_of(name): text_of(value) for name, value in re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", card)
    }


@pytest.mark.parametrize("status", [quick_if(True, "stopped"), quick_if(False, "unfinished")])
def test_a_run_with_every_kind_of_outcome_reads_the_same_everywhere(ui, scripted, status):
    write_suite(scripted)
    with waiting_after_the_order() as process:
        interrupt(process) if status == "stopped" else process.kill()
        process.communicate()
    shown = mcprig("show", "--html", "report.html", "--markdown", "report.md", env={"COLUMNS": "200"})
    document, visitor = mcprig("show", "--json").json, Visitor(ui())
    path = f"/runs/{document['run']}"
    page, scorecard, report, history, suites = (
        visitor.get(each)[1]
        for each in (path, f"{path}/scorecard.md", f"{path}/report.html", "/history", "/suites")
    )

    assert report == Path("report.html").read_text(encoding="utf-8")
    agents = [each["usage"]["cost"] for each in document["models"]]
    judges = [each["judge_usage"]["cost"] for each in document["models"]]
    assert document["usage"]["cost"] == pytest.approx(sum(agents + judges))
    total, parts = amount(sum(agents + judges)), f"agents {amount(sum(agents))}, judge {amount(sum(judges))}"
    texts = [
        rows_of_terminal(shown.out),
        *map(rows_of_markdown, (scorecard, Path("report.md").read_text(encoding="utf-8"))),
    ]
    for rows in (*texts, *map(rows_of_page, (page, report))):
        assert {name: rows[name] for name in ROWS} == ROWS
        assert rows["miscounts"][0] in ("0/1", "failed")
        assert rows["cost"][1:] == list(map(amount, agents))
        assert rows["judge's cost"][1:] == list(map(amount, judges))
    for text in (shown.out, scorecard.replace("\\", ""), text_of(report)):
        assert status.upper() in text
        assert COUNTS in text
        assert parts in text
    for each in (page, report):
        totals = totals_of(each)
        assert totals.pop("Pass rate") == "80% 8 of 10 with a verdict"
        assert totals.pop("Cost") == f"{total} {parts}"
        totals.pop("Time", None)
        assert ", ".join(f"{number} {name.lower()}" for name, number in totals.items()) == COUNTS
    assert f"{status} {COUNTS} {total}" in text_of(history)
    assert COUNTS in text_of(suites)
    assert re.search(rf"{status} +(8/22)?", mcprig("runs").out)

    trial = visitor.get(f"{path}/cell?test=mcprig.yaml::Find+tea&agent=builtin&model=good")[1]
    own = next(each for each in document["results"] if each["name"] == "Find tea")
    assert amount(own["usage"]["cost"] + own["judge_usage"]["cost"]) in text_of(trial)
    assert RUBRIC in unescape(trial)


def test_fuzzing_with_no_call_has_no_pass_rate_and_says_why(ui):
    fuzzed = mcprig(
        "fuzz", "--tools", "none", "--json", "--html", "report.html", *stdio("legacy", "shop")
    ).json
    visitor = Visitor(ui())

    for page in (visitor.get(f"/runs/{fuzzed['run']}")[1], Path("report.html").read_text(encoding="utf-8")):
        assert totals_of(page)["Calls"].startswith("0 ")
        assert "Pass rate" not in page
        assert "No tool was called" in page
        assert "--tools run" in page
    assert "no verdict 0 calls" in text_of(visitor.get("/history")[1])


@pytest.mark.slow
def test_a_suites_history_and_its_comparison_are_of_that_suite_alone(ui, scripted):
    model = scripted(part(".", SEARCH))
    write(model, {"same name": SEARCH | expects(data={"count": 3})}, file="a.rig.yaml")
    for count in (3, 4):
        write(model, {"same name": SEARCH | expects(data={"count": count})}, file="b.rig.yaml")
        last = run().json["run"]
    both = "&".join(f"run={each['id']}" for each in mcprig("runs", "--json").json["runs"])
    visitor = Visitor(ui())

    def read(path):
        return text_of(visitor.get(path)[1])

    assert "failed with its other suites 1 passed" in read("/history?suite=a.rig.yaml")
    assert "No test changed" in read(f"/compare?{both}&suite=a.rig.yaml")
    assert "same name (b.rig.yaml) 1/1 0/1" in read(f"/compare?{both}")
    assert "same name a.rig.yaml passed same name b.rig.yaml failed" in read(f"/runs/{last}")


@pytest.mark.slow
def test_the_tests_of_a_long_file_that_never_began_are_counted(ui):
    quick = "- {name: t%d, call: add, with: {a: 1, b: 2}}\n"
    write_spec(
        quick % 0 + "- {name: waits, call: look}\n" + "".join(quick % n for n in range(1, 601)),
        ("legacy", "waits_at_a_gate"),
    )
    visitor = Visitor(ui())
    path = visitor.post("/runs")["go"]
    visitor.wait_for(path, "Running 1 Waiting 600")
    visitor.post(f"{path}/stop")
    visitor.wait_for(path, "Copy scorecard")

    for text in (
        visitor.get(f"{path}/scorecard.md")[1],
        text_of(visitor.get("/history")[1]),
        mcprig("show").out,
    ):
        assert "1 passed, 1 stopped, 600 not run" in text
