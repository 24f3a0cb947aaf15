"""SARIF and GitLab's code quality report."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from msgspec import structs

from mcprig.core.catalog import Identity
from mcprig.core.finding import Blame, Level, Occurrence
from mcprig.core.results import Coverage, KindCoverage, Report, RunState, Verdict
from mcprig.core.target import TransportKind
from mcprig.planning.registry import load_registry
from mcprig.report.code_quality import code_quality
from mcprig.report.sarif import sarif
from tests.published.install import npm, offline
from tests.support import mcprig, need, stdio, write_spec

RULES = load_registry().rules
FILES = ("--sarif", "out.sarif", "--code-quality", "quality.json")
HOSTILE = (
    "\x1b[2J\x00\u202e [click](https://evil.example) \\[a](1) {0} <img src=x> @all\r\n::error::" + "茶" * 9000
)


@pytest.fixture(autouse=True)
def repository(folder, monkeypatch):
    (folder / ".git").mkdir()
    for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)


def finding(rule="ping", subject=None, cause="", message="it went wrong", **fields):
    return RULES[rule].finding(message, subject, cause, **fields)


def report_of(*findings, verdict=Verdict.FAILED, **fields):
    coverage = Coverage(KindCoverage(), KindCoverage(), KindCoverage())
    return Report(run="r", coverage=coverage, findings=list(findings), verdict=verdict, **fields)


def rendered(report, label="a server"):
    """The SARIF's one run, and GitLab's issues."""
    return json.loads(sarif(report, label))["runs"][0], json.loads(code_quality(report, label))


def written():
    return json.loads(Path("out.sarif").read_bytes())["runs"][0], json.loads(
        Path("quality.json").read_bytes()
    )


def places(run, issues):
    """Both forms must agree on them."""
    physical = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    found = [(unquote(each["artifactLocation"]["uri"]), each["region"]["startLine"]) for each in physical]
    assert found == [(each["location"]["path"], each["location"]["lines"]["begin"]) for each in issues]
    return found


def fingerprints(*findings, **fields):
    run, issues = rendered(report_of(*findings, **fields))
    found = [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]
    assert found == [issue["fingerprint"] for issue in issues]
    assert len(set(found)) == len(found)
    return found


def touch(*files):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()


def test_a_run_in_a_subfolder_points_at_its_specs_line_from_the_root(monkeypatch):
    Path("my servers").mkdir()
    monkeypatch.chdir("my servers")
    write_spec("- {name: sums, call: add, with: {a: 1, b: 2}, expect: {text: '4'}}", name="茶 #1%.rig.yaml")

    assert mcprig("run", *FILES).code == 1
    run, issues = written()
    assert places(run, issues) == [("my servers/茶 #1%.rig.yaml", 3)]
    (result,), (rule,), (issue,) = run["results"], run["tool"]["driver"]["rules"], issues
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == "my%20servers/%E8%8C%B6%20%231%25.rig.yaml"
    assert (result["ruleId"], result["level"]) == ("expect-text", "error")
    assert (issue["check_name"], issue["severity"]) == ("expect-text", "major")
    assert rule["help"]["text"] == RULES["expect-text"].fix
    assert run["invocations"][0]["executionSuccessful"]

    assert mcprig("show", "last", *FILES).code in (0, 1)  # it replaces the JSON file, and knows the rules
    assert written() == (run, issues)


def test_a_bare_check_points_at_the_project_and_marks_what_is_accepted():
    touch("package.json")
    mcprig("check", *FILES, "--ignore", "ping", *stdio("legacy", "no_ping", "undescribed"))

    run, (issue,) = written()
    assert [(each["ruleId"], each["level"], len(each["suppressions"])) for each in run["results"]] == [
        ("tool-description", "warning", 0),
        ("ping", "note", 1),
    ]
    assert issue["description"].startswith("add: the tool has no description. Fix: Say what")
    assert issue["location"] == {"path": "package.json", "lines": {"begin": 1, "end": 1}}


@pytest.mark.parametrize("flag", FILES[::2])
def test_another_json_file_is_never_replaced(flag):
    Path("catalog.json").write_text('{"format": 1}')

    assert mcprig("check", flag, "catalog.json", *stdio()).code == 2
    assert Path("catalog.json").read_text(encoding="utf-8") == '{"format": 1}'


def test_a_pass_is_empty():
    run, issues = rendered(report_of(finding(level=Level.INFO), verdict=Verdict.PASSED))

    assert run["results"] == issues == []
    assert run["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize(
    ("verdict", "state"),
    [
        (Verdict.INCONCLUSIVE, RunState.ENDED),
        (Verdict.ERROR, RunState.ENDED),
        (Verdict.INCONCLUSIVE, RunState.STOPPED),
        (Verdict.FAILED, RunState.STOPPED),
        (Verdict.PASSED, RunState.UNFINISHED),
    ],
)
def test_a_run_with_no_verdict_does_not_read_as_clean(verdict, state):
    run, issues = rendered(report_of(verdict=verdict, state=state, notes=["no probe applies"]))

    assert not run["invocations"][0]["executionSuccessful"]
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [("run-verdict", "error")]
    assert "no probe applies" in run["results"][0]["message"]["text"]
    assert [each["severity"] for each in issues] == ["blocker"]


def test_a_failure_with_no_finding_does_not_read_as_clean():
    _, issues = rendered(report_of(finding(suppressed=True)))

    assert [each["check_name"] for each in issues] == ["run-verdict"]


def test_failures_that_a_pass_rate_allows_for_are_accepted():
    run, issues = rendered(report_of(finding(), verdict=Verdict.PASSED, min_pass=0.5))

    assert run["results"][0]["suppressions"][0]["justification"] == "Within --min-pass."
    assert issues == []


def test_a_fingerprint_outlasts_a_moved_line_another_message_and_a_mended_subject():
    both = finding(subject="a", file="s.yaml", line=3, also=[Occurrence("b", "x"), Occurrence("b", "y")])
    left = finding(subject="b", file="s.yaml", line=9, message="otherwise")

    assert fingerprints(both)[1:] == fingerprints(left)


def test_fingerprints_tell_causes_servers_and_twins_apart():
    def named(name):
        return [Identity(name=name, version="1", protocol="2025-11-25", transport=TransportKind.STDIO)]

    others = [finding(cause="other"), finding(server="s.yaml#a"), finding(server="s.yaml#b")]
    alone = [fingerprints(each)[0] for each in (finding(), *others)]

    assert len(set(alone)) == 4
    assert len(fingerprints(finding(), finding(), finding())) == 3
    assert fingerprints(finding(), servers=named("one")) != fingerprints(finding(), servers=named("two"))


@pytest.mark.parametrize(
    ("label", "fields", "path"),
    [
        ("python 'src/my server.py' --db data.db", {}, "app/src/my server.py"),
        ("node build/index.js", {}, "app/package.json"),
        ("python ../../elsewhere.py", {}, "app/package.json"),
        ("Ada's server", {}, "app/package.json"),
        ("python 'src/my server.py'", {"server": "../all.yaml#notes"}, "all.yaml"),
        ("x", {"file": "../../outside.yaml", "line": 7}, "app/package.json"),
    ],
)
def test_a_finding_with_no_line_in_the_repository_gets_a_file_that_is_in_it(label, fields, path, monkeypatch):
    subprocess.run([need("git"), "init", "-q", "repo"], check=True)
    touch("elsewhere.py", "repo/README.md", "repo/all.yaml")
    touch(*(f"repo/app/{name}" for name in ("src/my server.py", "data.db", "build/index.js", "package.json")))
    Path("repo/.gitignore").write_text("build/\n")
    monkeypatch.chdir("repo/app")

    assert places(*rendered(report_of(finding(**fields)), label)) == [(path, 1)]


@pytest.mark.parametrize("variable", ["CI_PROJECT_DIR", "GITHUB_WORKSPACE"])
@pytest.mark.parametrize(
    ("checkouts", "path"), [((), "sub/s.yaml"), ((".", "sub"), "sub/s.yaml"), (("sub",), "s.yaml")]
)
def test_the_root_in_ci(variable, checkouts, path, folder, monkeypatch):
    Path(".git").rmdir()
    touch("sub/s.yaml", *(f"{each}/.git" for each in checkouts))
    monkeypatch.setenv(variable, str(folder))
    monkeypatch.chdir("sub")

    assert places(*rendered(report_of(finding(file="s.yaml", line=2)))) == [(path, 2)]


def test_a_servers_text_stays_text():
    run, (issue,) = rendered(report_of(finding(subject="a\x1b", message=HOSTILE, diff=HOSTILE, fix=HOSTILE)))

    text = run["results"][0]["message"]["text"]
    assert r"\[click\](https://evil.example) \\\[a\](1) {{0}}" in text
    assert not re.search(r"[\x00\x1b\u202e\r]", text + issue["description"] + issue["content"]["body"])
    assert not re.search(r"(?<!\\)[<\[]|@all", issue["content"]["body"])
    assert "\n" not in issue["description"]
    assert len(text) < 5_000


def test_only_the_worst_results_are_kept_of_more_than_github_takes():
    many = finding(level=Level.WARNING, also=[Occurrence(f"tool{n}", "x") for n in range(5_100)])
    run = json.loads(sarif(report_of(many, finding(cause="other")), ""))["runs"][0]

    assert len(run["results"]) == 5_000
    assert run["results"][0]["level"] == "error"
    assert "102 more results" in run["invocations"][0]["toolExecutionNotifications"][-1]["message"]["text"]


def logs():
    """Every rule, and each odd kind of finding and of run."""
    odd = [
        finding(subject=HOSTILE, message=HOSTILE, file=os.fsdecode(b"a:b/\xff c?.yaml"), line=4),
        finding(suppressed=True, blame=Blame.ENVIRONMENT),
        structs.replace(finding(), rule="acme/unknown-rule"),
    ]
    every = [rule.finding("it went wrong", level=Level.WARNING) for rule in RULES.values()]
    reports = (report_of(*odd, *every), report_of(verdict=Verdict.PASSED), report_of(interrupted=True))
    assert all(json.loads(code_quality(report, "")) is not None for report in reports)
    return [sarif(report, "") for report in reports]


@pytest.mark.slow
def test_the_official_schema_accepts_it():
    package = npm("@microsoft/jest-sarif@1.0.0-beta.0").parent / "@microsoft/jest-sarif"
    schema = json.loads((package / "lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())

    for log in map(json.loads, logs()):
        jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
    log["runs"][0]["results"][0]["level"] = "info"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, schema)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the validator is built for x86-64")
def test_microsofts_validator_accepts_it_by_githubs_rules_too():
    package = npm("@microsoft/sarif-multitool-linux@5.7.0").parent / "@microsoft/sarif-multitool-linux"
    (program := package / "Sarif.Multitool").chmod(0o755)
    with_no_place = json.loads(logs()[0])
    del with_no_place["runs"][0]["results"][0]["locations"]
    for name, log in zip("abcd", [*logs(), json.dumps(with_no_place)], strict=True):
        Path(f"{name}.sarif").write_text(log, encoding="utf-8")

    words = ["validate", "*.sarif", "--rule-kind", "Sarif;Gh;Ghas", "--level", "Error"]
    run = mcprig(*words, program=[*offline(), program], env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})

    assert "4 files scanned" in run.out
    assert set(re.findall(r"(\w)\.sarif\S*: error", run.out)) == {"d"}, run.out
