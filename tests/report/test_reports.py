"""JUnit, Markdown, HTML, GitHub and coverage, for check and run alike."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import mcprig, stdio, write_spec

NASTY = "<script>alert(1)</script> | ``` ]]> @someone \\e[2J\\n::error::x"
FILES = ("--junit", "out/r.xml", "--markdown", "out/r.md", "--html", "out/r.html")
TESTS = f"""
    - {{name: adds, call: add, with: {{a: 1, b: 2}}}}
    - {{name: later, skip: not yet, call: add}}
    - name: "{NASTY}"
      call: say
      with: {{content: [{{type: text, text: "{NASTY}"}}]}}
      expect: {{text: fine}}
"""


def test_each_report_has_the_failure_and_the_coverage_and_keeps_text_as_text():
    write_spec(TESTS)
    run = mcprig("run", *FILES, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"})

    root = ElementTree.parse("out/r.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert "- fine" in root.find(".//failure").text
    assert "wipe" in root.find(".//property[@name='untouched.tools']").get("value")
    markdown, page = (
        Path("out/r.md").read_text(encoding="utf-8"),
        Path("out/r.html").read_text(encoding="utf-8"),
    )
    assert "<script" not in page
    assert not re.search(r"src=|<link", page)
    links = re.findall(r'href="([^"]*)"', page)
    assert all(link.startswith(("#", "https://modelcontextprotocol.io/")) for link in links)
    prose = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", markdown)
    assert not re.search(r"(?<!\\)<script|@someone", prose)
    for report in (markdown, page, run.out):
        assert "untouched: wipe" in report
        assert "mcprig.yaml:8" in report
        assert "\x1b" not in report
    assert Path("summary.md").read_text(encoding="utf-8") == markdown
    commands = [line for line in run.out.splitlines() if line.lstrip().startswith("::")]
    assert [line.partition(",title")[0] for line in commands] == [
        "::error file=mcprig.yaml,line=8",
        "::warning file=mcprig.yaml,line=5",
    ]


def test_a_steps_summary_stays_within_githubs_limit():
    write_spec("".join(f"- {{name: {'茶' * 300}{n}, call: add, with: {{a: 1, b: 2}}}}\n" for n in range(40)))
    Path("summary.md").write_bytes(b"x" * (1024 * 1024 - 20_000))
    mcprig("run", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"})

    summary = Path("summary.md").read_bytes()
    assert len(summary) <= 1024 * 1024
    assert b"40 passed" in summary
    assert summary.endswith(b"</details>\n")


def test_check_writes_them_too_and_json_stays_alone_on_stdout():
    run = mcprig("check", "--json", *FILES, *stdio("legacy", "no_ping"), env={"GITHUB_ACTIONS": "true"})

    assert run.json["verdict"] == "failed"
    assert run.err.startswith("::error title=mcprig ping::")
    assert ElementTree.parse("out/r.xml").find(".//failure").get("type") == "ping"
    assert "Answer ping" in Path("out/r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("least", "code"), [("14", 0), ("0.14", 0), ("15%", 1)])
def test_min_coverage(least, code):
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}}", ("both",))  # one of seven things
    assert mcprig("run", "--min-coverage", least, "--junit", "r.xml").code == code
    assert ElementTree.parse("r.xml").getroot().get("failures") == str(code)


def test_a_report_that_cannot_be_written_is_refused_before_the_run():
    write_spec(TESTS, ("both", "logged"))
    assert mcprig("run", "--junit", "mcprig.yaml/r.xml").code == 2
    assert not (Path("starts").exists())


def test_no_secret_is_in_any_output_or_stored_file(folder):
    write_spec(
        "- {name: a, call: echo, with: {k: '${env:API_KEY}'}, expect: {snapshot: true}}\n"
        "- {name: b, call: echo, with: {k: '${env:API_KEY}'}, expect: {text: x}}"
    )
    run = mcprig("run", "-v", *FILES, env={"API_KEY": 'sk-4f9a"/Zq71', "CI": ""})

    stored = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert len(stored) >= 7
    assert not any(
        b"4f9a" in content
        for content in (*stored, run.out.encode(), mcprig("show", "last", "b").out.encode())
    )


def test_a_run_that_read_no_list_does_not_claim_that_all_was_used():
    mcprig("check", *FILES, "--", sys.executable, "-c", "raise SystemExit(1)")
    for name in ("out/r.md", "out/r.html"):
        assert "Nothing was counted" in Path(name).read_text(encoding="utf-8")
