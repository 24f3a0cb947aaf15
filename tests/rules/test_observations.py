"""The rules that read what a sandbox, a browser or an agent saw, with none of them running."""

import pytest
from msgspec.structs import replace

from mcprig.core.app_evidence import AppActivity, AppIncident, IncidentKind, ViewMeasurement
from mcprig.core.evidence import FileChange, FilesChanged, SandboxFolder, Stderr
from mcprig.core.transcript import CallOutcome, ClientAlteration, ModelTurn, PromptRound, ToolUse, Transcript
from mcprig.rules.agents import diagnostics
from tests.rules.records import asked, frame, grader, levels, listed

TOOLS = listed({"name": "look", "annotations": {"readOnlyHint": True}}, {"name": "save"})


def made(path, size=1, area=SandboxFolder.WORK, how="created"):
    return FileChange(area, path, how, size)


def wrote(name, *changes, at=0):
    return FilesChanged(
        replace(asked(result={}, name=name), request=frame(True, at), duration=1), list(changes)
    )


@pytest.mark.parametrize(
    ("records", "level"),
    [
        ([wrote("look")], ""),
        ([wrote("save", made("a"))], ""),
        ([wrote("look", made("a"))], "error"),
        ([wrote("look", made("a", None, how="deleted"))], "error"),
        ([wrote("look", made("a", area=SandboxFolder.TEMP))], "warning"),
        ([wrote("look", made("a", None))], "warning"),
        ([wrote("look", made("a", None), made("a/run.log"))], ""),
        ([wrote("look", made("a.db-wal", 0))], ""),
        ([wrote("look", made("a.db-wal"))], "error"),
        ([wrote("look", made("a", 0))], "error"),
        ([Stderr(0, "EROFS: a"), wrote("look")], "warning"),
        ([wrote("save", at=5), wrote("look", made("a"), at=7.9)], "warning"),
        ([wrote("save", at=5), wrote("look", made("a"), at=8)], "error"),
        ([wrote("save", at=5), wrote("look", at=6)], ""),
        ([wrote("save", made("b")), wrote("look", made("a"), at=1)], "error"),
    ],
)
def test_only_a_lasting_change_that_is_surely_its_own_fails_a_read_only_tool(records, level):
    assert levels("read-only-hint-true", TOOLS, *records) == level


def look(width=800, is_blank=False, **faults):
    return ViewMeasurement(name="light", width=width, is_blank=is_blank, **faults)


@pytest.mark.parametrize(
    ("incidents", "view", "told"),
    [
        ([], look(), []),
        ([], look(500, wider_by=1), ["error app-fits"]),
        ([], look(499, wider_by=1), ["warning app-fits"]),
        ([], look(cut_text="a"), ["warning app-fits"]),
        ([], look(taller_by=1), ["warning app-fits"]),
        ([AppIncident(IncidentKind.NO_SIZE)], look(taller_by=1), ["warning app-size"]),
        ([], look(is_blank=True), ["error app-shows-data"]),
        (
            [AppIncident(IncidentKind.WITHHELD)],
            look(is_blank=True),
            ["info app-calls-allowed", "warning app-shows-data"],
        ),
        ([AppIncident(IncidentKind.EXCEPTION)], look(), ["error app-no-exceptions"]),
        (
            [AppIncident(IncidentKind.EXCEPTION, unusual_event="a theme")],
            look(),
            ["warning app-no-exceptions"],
        ),
        ([AppIncident(IncidentKind.FROZEN, unusual_event="a theme")], look(), ["error app-responsive"]),
        (
            [AppIncident(IncidentKind.UNREACHABLE), AppIncident(IncidentKind.CONSOLE)],
            look(),
            ["info app-origin-reachable"],
        ),
        (
            [AppIncident(IncidentKind.UNREACHABLE), AppIncident(IncidentKind.EXCEPTION)],
            look(),
            ["error app-origin-reachable"],
        ),
        ([AppIncident(IncidentKind.UNREACHABLE)], look(is_blank=True), ["error app-origin-reachable"]),
        ([AppIncident(IncidentKind.BLOCKED, "img-src https://a.test")], look(), ["error app-csp"]),
        ([AppIncident(IncidentKind.BLOCKED, "script-src blob")], look(), ["warning app-csp"]),
        ([AppIncident(IncidentKind.NO_BROWSER)], look(), ["error app-browser"]),
    ],
)
def test_an_app_is_blamed_for_the_cause_and_not_for_its_symptoms(incidents, view, told):
    findings = grader().grade(
        [AppActivity(tool="t", profile="inspector", incidents=incidents, measurements=[view])]
    )
    assert sorted(f"{finding.level} {finding.rule}" for finding in findings) == told


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        ({"fate": CallOutcome.RAN}, []),
        ({"fate": CallOutcome.INJECTED, "is_error": True}, []),
        ({"fate": CallOutcome.RAN, "is_error": True}, ["tool-error"]),
        ({"fate": CallOutcome.RAN, "is_error": True, "violation": "no"}, ["agent-arguments-valid"]),
        ({"fate": CallOutcome.MALFORMED}, ["agent-arguments-valid"]),
        ({"fate": CallOutcome.INVENTED}, ["agent-tool-exists"]),
        ({"fate": CallOutcome.STOPPED}, ["client-stopped-call"]),
    ],
)
def test_a_call_that_went_wrong_is_reported_once_by_its_fate(call, rules):
    turn = ModelTurn(calls=[ToolUse(name="t", arguments={}, **call)] * 2)
    assert [
        each.rule for each in diagnostics(Transcript(rounds=[PromptRound(prompt="?", turns=[turn])]))
    ] == rules


@pytest.mark.parametrize(
    ("result", "level"),
    [
        ("TypeError: Cannot read properties of undefined (reading 'id')", "warning"),
        ("There is no such note.", "info"),
    ],
)
def test_a_bug_that_a_model_met_is_a_warning(result, level):
    call = ToolUse(name="t", arguments={}, fate=CallOutcome.RAN, is_error=True, result=result)
    [finding] = diagnostics(Transcript(rounds=[PromptRound(prompt="?", turns=[ModelTurn(calls=[call])])]))
    assert finding.level == level


def test_only_a_dropped_tool_that_the_test_names_is_an_error():
    changes = [
        ClientAlteration("dropped", "a", ""),
        ClientAlteration("dropped", "b", ""),
        ClientAlteration("renamed", "a", ""),
    ]
    findings = diagnostics(Transcript(renamed={"c.d": "c_d"}, alterations=changes), ["a"])
    assert [(each.rule, each.subject, each.level) for each in findings] == [
        ("tool-renamed", "c.d", "warning"),
        ("client-dropped", "a", "error"),
        ("client-dropped", "b", "warning"),
        ("client-renamed", "a", "warning"),
    ]


@pytest.mark.parametrize(
    ("path", "size_before", "size_after", "level"),
    [
        *((path, 5, None, "error") for path in ("uv.lock", "audit.log", "cache-settings.json", "logs/a")),
        *((path, 900, 901, "error") for path in ("yarn.lock", "cache.py", "log.ts", "cache-settings.json")),
        ("audit.log", 900, 0, "error"),
        *((path, 900, 901, "") for path in ("audit.log", "logs/a", "api-cache.json", ".cache/a/b.py")),
        *((path, 5, None, "") for path in ("a.pid", "__pycache__/a.pyc", ".mypy_cache/a", "a.db-shm")),
        ("a.lock", 5, 6, ""),
        ("a.lock", 0, None, ""),
        ("a.lock", None, None, ""),
    ],
)
def test_a_file_of_the_users_is_no_log_or_lock_by_its_name_alone(path, size_before, size_after, level):
    change = FileChange(
        SandboxFolder.WORK, path, "changed" if size_after else "deleted", size_after, size_before
    )
    assert levels("read-only-hint-true", TOOLS, wrote("look", change)) == level
