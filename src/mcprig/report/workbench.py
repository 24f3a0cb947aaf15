"""MCP Workbench's report, in its own terminal and JUnit forms."""

from xml.etree.ElementTree import Element

from mcprig.core.jsonvalue import JsonObject
from mcprig.report.console import Console, Span
from mcprig.report.findings import show_diff
from mcprig.report.junit import element, serialize

_MARKS: dict[str, Span] = {
    "passed": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("○", "dim"),
    "error": ("!", "yellow"),
}


def _title(test: JsonObject) -> str:
    return f"{test['testId']}: {test['description']}" if "description" in test else str(test["testId"])


def _label(result: JsonObject) -> str:
    return str(result["assertion"].get("label") or result["assertion"]["kind"])


def show_workbench_report(console: Console, report: JsonObject, verbose: bool) -> None:
    for test in report["tests"]:
        console.line("  ", _MARKS[test["status"]], f" {_title(test)}", (f"  {test['durationMs']} ms", "dim"))
        if test["status"] == "error":
            console.paragraph(test.get("error") or "", 6)
        for result in test["assertionResults"]:
            if verbose or not result["passed"]:
                mark = _MARKS["passed" if result["passed"] else "failed"]
                message = f": {result['message']}" if "message" in result else ""
                console.line("      ", mark, f" {_label(result)}", message)
                show_diff(console, result.get("diff"), 8)
    console.line()
    counts = ", ".join(
        f"{report[key]} {key}" for key in ("passed", "failed", "errors", "skipped") if report[key]
    )
    console.line(f"  {counts} ({report['total']} total, {report['durationMs']} ms)")


def workbench_junit(report: JsonObject, path: str) -> str:
    root = Element("testsuites")
    suite = element(root, "testsuite", name=path)
    for test in report["tests"]:
        case = element(
            suite, "testcase", name=_title(test), classname=path, time=f"{test['durationMs'] / 1000:.3f}"
        )
        if test["status"] in ("skipped", "error"):
            element(case, test["status"], message=test.get("error"))
        for result in test["assertionResults"]:
            if not result["passed"]:
                element(case, "failure", result.get("diff"), message=result["message"], type=_label(result))
    return serialize(root)
