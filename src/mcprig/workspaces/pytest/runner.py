"""One run of pytest, in a process that is never used again. It warms up on a test of its own, and then waits.

It runs on the toolchain, in the sandbox, and so imports nothing of mcprig's.
"""

import gc
import importlib
import io
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import coverage
import pytest

FLAGS = ["-s", "--tb=short", "-p", "no:cacheprovider", "-p", "pytest_asyncio.plugin"]
WARM_UP = {
    "mcprig_warm.py": "def unused():\n    return 1\n",
    "mcprig_warm_test.py": "import mcprig_warm\ndef test_a(): assert 1\ndef test_b(): assert [1] == [2]\n",
}


class PytestResultsPlugin:
    def __init__(self, folder: Path, pattern: str | None) -> None:
        self._folder = folder
        self._pattern = re.compile(pattern or "", re.IGNORECASE)
        self.tests: dict[str, dict[str, Any]] = {}
        self.problems: list[str] = []

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.problems.append(f"The run was ended early by {excinfo.exconly()}")

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        """Silences the terminal reporter, but keeps it, since assertions need it for their diffs."""
        reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        reporter._tw._file = io.StringIO()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._pattern.search(item.nodeid.partition("::")[2])]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._record(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        has_failed = self.tests.get(report.nodeid, {}).get("status") == "failed"
        if (report.when == "call" or not report.passed) and not has_failed:
            self._record(report)

    def _record(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        file, _, name = report.nodeid.partition("::")
        status = report.outcome if report.outcome in ("passed", "failed") else "skipped"
        test = self.tests[report.nodeid] = {"name": name or file, "file": file, "status": status}
        test["durationMs"] = round(getattr(report, "duration", 0) * 1000)
        if report.failed:
            stack = report.longreprtext.replace(f"{self._folder}{os.sep}", "")
            errors = re.findall(r"^E {1,3}(.*)", stack, re.MULTILINE)
            test |= {"message": "\n".join(errors) or stack, "stack": stack}


def run(folder: Path, files: dict[str, str], tests: list[str], pattern: str | None) -> dict[str, Any]:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    os.chdir(folder)
    sys.path.insert(0, str(folder))  # as `python -m pytest` does
    importlib.invalidate_caches()
    collector = PytestResultsPlugin(folder, pattern)
    tracer = coverage.Coverage(data_file=None, branch=True, include=f"{folder}/*", config_file=False)
    tracer.set_option("run:disable_warnings", ["no-data-collected"])
    arguments = [*FLAGS, f"--rootdir={folder}", "--continue-on-collection-errors", "-o", "asyncio_mode=auto"]
    arguments += ["-o", "asyncio_default_fixture_loop_scope=function"]
    with tracer.collect():
        status = pytest.main([*arguments, *(str(folder / name) for name in tests)], [collector])
    sys.path.remove(str(folder))
    measured = {Path(file).relative_to(folder).as_posix() for file in tracer.get_data().measured_files()}
    is_test_file = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$").search
    sources = sorted(name for name in measured & files.keys() if name not in tests and not is_test_file(name))
    has_run = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
    stopped = [] if has_run else [f"pytest stopped with exit code {int(status)}. Its output says why."]
    problems = collector.problems or stopped
    return {
        "succeeded": status != pytest.ExitCode.TESTS_FAILED and not problems,
        "tests": list(collector.tests.values()),
        "problems": problems,
        **(coverage_of(tracer, folder, sources) if sources else {}),
    }


def coverage_of(tracer: coverage.Coverage, folder: Path, sources: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            paths = [str(folder / name) for name in sources]
            tracer.json_report(paths, outfile=f"{scratch}/report", ignore_errors=True)
        except coverage.CoverageException:
            return {}
        report = json.loads(Path(scratch, "report").read_bytes())
    totals = report["totals"]
    regions = (
        region for file in report["files"].values() for name, region in file["functions"].items() if name
    )
    functions = [bool(region["executed_lines"]) for region in regions if region["summary"]["num_statements"]]
    lines = percent(totals["covered_lines"], totals["num_statements"])
    return {
        "coverage": {
            "statements": lines,
            "branches": percent(totals["covered_branches"], totals["num_branches"]),
            "functions": percent(sum(functions), len(functions)),
            "lines": lines,
        },
        "uncovered": {Path(name).as_posix(): file["missing_lines"] for name, file in report["files"].items()},
    }


def percent(part: int, whole: int) -> float:
    """Truncates rather than rounds, as Jest does."""
    return 10_000 * part // whole / 100 if whole else 100


def main() -> None:
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    token, encode = json.loads(requests.readline())["token"], json.JSONEncoder(ensure_ascii=False).encode

    def send(message: dict[str, Any]) -> None:
        responses.write(f"\n{token}{encode(message)}\n".encode(errors="replace"))
        responses.flush()

    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch).resolve(), WARM_UP, ["mcprig_warm_test.py"], None)
        os.chdir(Path(scratch).parent)
    gc.freeze()
    send({"ready": True})
    job = json.loads(requests.readline())
    send({"outcome": run(Path(job["folder"]), job["files"], job["tests"], job["pattern"])})


if __name__ == "__main__":
    main()
