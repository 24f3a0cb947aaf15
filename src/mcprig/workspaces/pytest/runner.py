"""One run of pytest, in a process that is never used again. It warms up on a test of its own, and then waits.

It runs on the toolchain, in the sandbox, and so imports nothing of mcprig's.
"""

import ast
import gc
import glob
import importlib
import importlib.metadata
import io
import json
import os
import re
import shlex
import site
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import coverage
import pytest

FLAGS = ["-s", "--tb=short", "--continue-on-collection-errors"]
FLAGS += ["-p", "no:cacheprovider", "-p", "asyncio", "-p", "anyio"]
# Each default holds unless a file of the workspace mentions one of its words. anyio's plugin cannot run a
# fixture that pytest-asyncio has taken in its auto mode.
DEFAULTS = {
    "asyncio_mode=auto": r"asyncio.mode|mark\.anyio|anyio.(backend|mode)",
    "asyncio_default_fixture_loop_scope=function": "asyncio_default_fixture_loop_scope",
    "norecursedirs=": "norecursedirs",  # a test in build/ was still given as a test
}
WARM_UP = {
    "mcprig_warm.py": "def unused():\n    return 1\n",
    "mcprig_warm_test.py": "import mcprig_warm\ndef test_a(): assert 1\ndef test_b(): assert [1] == [2]\n",
}
WARM_UP_JOB: dict[str, Any] = {"files": WARM_UP, "pattern": None, "site_packages": None}
WARM_UP_JOB |= {"tests": [], "oddly_named": [], "left_out": [], "mounts": []}
# These have run by the time that a project's packages are added, so its own copies cannot replace them.
OUR_PACKAGES = {"pytest", "_pytest", "py", "pluggy", "coverage", "pytest_asyncio"}
OUR_PLUGINS = {"asyncio", "anyio", "pytest_cov"}
Send = Callable[[dict[str, Any]], None]


class PytestResultsPlugin:
    def __init__(self, folder: Path, job: dict[str, Any], send: Send) -> None:
        self._folder, self._oddly_named, self._send = folder, job["oddly_named"], send
        self._left_out = {folder / name for name in job["left_out"] + job["mounts"]}
        self._pattern = re.compile(job["pattern"] or "", re.IGNORECASE)
        self.test_files: set[str] = set()
        self.tests: dict[str, dict[str, Any]] = {}
        self.problems: list[str] = []
        self.warnings: dict[str, None] = {}

    def _send_step(self, nodeid: str, *, has_ended: bool) -> None:
        """A run that hangs is killed, so each step is sent as it happens."""
        file, _, name = nodeid.partition("::")
        outcomes = [self.tests[nodeid]] if has_ended and nodeid in self.tests else []
        self._send(
            {"step": {"file": file, "name": name or file, "has_ended": has_ended, "outcomes": outcomes}}
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        """No hook is called before a conftest.py is imported."""
        manager: Any = early_config.pluginmanager
        load = manager._importconftest

        def load_as_a_step(path: Path, *arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            name = Path(os.path.relpath(path, self._folder)).as_posix()
            self._send_step(name, has_ended=False)
            try:
                return load(path, *arguments, **options)
            finally:
                self._send_step(name, has_ended=True)

        manager._importconftest = load_as_a_step

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if not isinstance(collector, pytest.File):
            return (yield)
        self._send_step(collector.nodeid, has_ended=False)
        if not (report := (yield)).passed:
            self._record(report)
        self._send_step(collector.nodeid, has_ended=True)
        return report

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._send_step(nodeid, has_ended=False)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._send_step(nodeid, has_ended=True)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.problems.append(f"The run was ended early by {excinfo.exconly()}")

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        """Silences the terminal reporter, but keeps it, since assertions need it for their diffs."""
        reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        reporter._tw._file = io.StringIO()
        for name in self._oddly_named:
            config.addinivalue_line("python_files", glob.escape(str(self._folder / name)))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, nodeid: str) -> None:
        """Only a warning tells of a class that was not collected, or of a check that was never awaited."""
        said = f"{warning_message.category.__name__}: {warning_message.message}".strip()
        self.warnings[f"{nodeid} {said}".strip().replace(f"{self._folder}{os.sep}", "")] = None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest finds the files itself. For each that it is given by name, it lists the whole folder."""
        return collection_path in self._left_out or None

    def pytest_pycollect_makemodule(self, module_path: Path) -> None:
        self.test_files.add(module_path.relative_to(self._folder).as_posix())

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._pattern.search(item.nodeid.partition("::")[2])]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._record(report)
        elif report.nodeid in self.test_files and not report.result:
            self._warn_if_it_has_tests(report.nodeid)

    def _warn_if_it_has_tests(self, file: str) -> None:
        """It may hold only helpers or a base class, so this fails nothing."""
        if re.search(rb"\bdef test|\bassert\b", (self._folder / file).read_bytes()):
            rule = "A test's name starts with test, and that of its class with Test."
            self.warnings[f"{file} has no test that pytest collects, so none of it was run. {rule}"] = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        has_failed = self.tests.get(report.nodeid, {}).get("status") == "failed"
        if (report.when == "call" or not report.passed) and not has_failed:
            self._record(report)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: pytest.TestReport) -> None:
        """What fails inside an MCP client's `async with` comes wrapped in groups, with a long traceback."""
        test = self.tests.get(report.nodeid)
        error = call.excinfo.value if call.excinfo else None
        if test and isinstance(error, BaseExceptionGroup) and test.get("message") == test.get("stack"):
            lines = (line for each in leaves_of(error) for line in traceback.format_exception_only(each))
            test["message"] = "".join(lines).strip().replace(f"{self._folder}{os.sep}", "")

    def _record(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        file, _, name = report.nodeid.partition("::")
        status = report.outcome if report.outcome in ("passed", "failed") else "skipped"
        test = self.tests[report.nodeid] = {"name": name or file, "file": file, "status": status}
        test["durationMs"] = round(getattr(report, "duration", 0) * 1000)
        if report.failed:
            stack = report.longreprtext.replace(f"{self._folder}{os.sep}", "")
            errors = re.findall(r"^E {1,3}(.*)", stack, re.MULTILINE)
            test |= {"message": "\n".join(errors) or stack, "stack": stack}


def leaves_of(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from leaves_of(inner)
    else:
        yield error


def run(folder: Path, job: dict[str, Any], send: Send) -> dict[str, Any]:
    files: dict[str, str] = job["files"]
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    os.chdir(folder)
    plugins = add_project_packages(job["site_packages"], files) if job["site_packages"] else []
    if job is not WARM_UP_JOB:
        offer_python_to_children()
    collector = PytestResultsPlugin(folder, job, send)
    mounts = [f"{folder / name}/*" for name in job["mounts"]]
    tracer = coverage.Coverage(
        data_file=None, branch=True, include=f"{folder}/*", omit=mounts, config_file=False
    )
    tracer.set_option("run:disable_warnings", ["no-data-collected", "no-ctracer"])
    with tracer.collect(), first_on_the_path(folder, files):
        status = pytest.main([*arguments_for(files), *plugins, f"--rootdir={folder}"], [collector])
        hidden = list(hidden_modules(folder, files))
    tests = {*job["tests"], *collector.test_files}
    code = sorted(name for name in files if name.endswith(".py") and name not in tests)
    has_run = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
    problems = hidden + collector.problems
    return {
        "succeeded": has_run and status != pytest.ExitCode.TESTS_FAILED and not problems,
        "stopped_with": None if has_run else int(status),
        "tests": list(collector.tests.values()),
        "problems": problems,
        "warnings": list(collector.warnings),
        "uncompiled": {name: error for name in code if (error := syntax_error(files[name], name))},
        **coverage_of(tracer, folder, [name for name in code if Path(name).name != "conftest.py"]),
    }


def add_project_packages(packages: str, files: dict[str, str]) -> list[str]:
    """Puts them after Python's own modules and before the toolchain's. Returns flags for their plugins."""
    ours, toolchain = list(sys.path), os.environ["PYTHONPATH"]
    theirs = {path.stem for path in Path(packages).iterdir()} - OUR_PACKAGES
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] in theirs and str(getattr(module, "__file__", "")).startswith(toolchain):
            del sys.modules[name]
    sys.path.remove(toolchain)
    site.addsitedir(packages)
    added = [*(path for path in sys.path if path not in ours), toolchain]
    sys.path.append(toolchain)
    os.environ["PYTHONPATH"] = os.pathsep.join(added)
    points = (
        point for each in importlib.metadata.distributions(path=[packages]) for point in each.entry_points
    )
    names = {point.name for point in points if point.group == "pytest11"} - OUR_PLUGINS
    names -= {name for text in files.values() for name in re.findall(r"-p\W{0,4}no:([\w.-]+)", text)}
    flags = [word for name in sorted(names) for word in ("-p", name)]
    return flags + ["--numprocesses=0"] * ("xdist" in names)  # coverage is measured in this process


def arguments_for(files: dict[str, str]) -> list[str]:
    def is_mentioned(pattern: str) -> bool:
        return any(re.search(pattern, text) for text in files.values())

    arguments = [
        *FLAGS,
        *(f"--override-ini={each}" for each, words in DEFAULTS.items() if not is_mentioned(words)),
    ]
    # Coverage is measured here. pytest-cov's own threshold would then go unchecked, so it stays an error.
    if is_mentioned("--cov") and not is_mentioned("fail.under"):
        arguments += ["-p", "pytest_cov", "--no-cov"]
    return arguments


@contextmanager
def first_on_the_path(folder: Path, files: dict[str, str]) -> Iterator[None]:
    """As under `python -m pytest`, a calendar.py is imported in place of the one that pytest has loaded."""
    modules = (re.fullmatch(r"(\w+)(\.py|/__init__\.py)", name) for name in files)
    names = {found[1] for found in modules if found} - {"__main__", "conftest"}
    names = {name for name in names if name in sys.modules and not is_part_of_python(name)}
    set_aside = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in names}
    path = list(sys.path)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = path
        sys.modules.update(set_aside)


def is_part_of_python(name: str) -> bool:
    return getattr(sys.modules[name].__spec__, "origin", None) in ("built-in", "frozen")


def hidden_modules(folder: Path, files: dict[str, str]) -> Iterator[str]:
    """Finds the files on the path whose name gave another module, which was then tested in their place."""
    for name in files:
        path = folder / name.removesuffix("/__init__.py")
        module = sys.modules.get(path.stem)
        is_on_path = str(path.parent) in sys.path
        is_in_src = (
            path.parent == folder / "src" and "src" not in sys.modules
        )  # `src` may be a package itself
        if not name.endswith(".py") or module is None or not (is_on_path or is_in_src):
            continue
        found = str(getattr(module, "__file__", ""))
        is_installed = "site-packages" in Path(found).parts
        if is_installed or (is_on_path and not found.startswith(str(folder))):
            others = (text for other, text in files.items() if other != name and other.endswith(".py"))
            if any(path.stem in imports_in(text) for text in others):
                remedy = "Rename it." if is_on_path else "Set pytest's pythonpath to src."
                yield f"{name} was not tested: `import {path.stem}` gives another module. {remedy}"


def imports_in(source: str) -> Iterator[str]:
    try:
        tree = ast.parse(source.encode())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")[0]


def syntax_error(source: str, name: str) -> str | None:
    try:
        compile(source.encode(), name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return "".join(traceback.format_exception_only(error)).strip()
    return None


def coverage_of(tracer: coverage.Coverage, folder: Path, sources: list[str]) -> dict[str, Any]:
    """A file that was never loaded counts, with none of its lines covered."""
    if not sources:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            paths = [str(folder / name) for name in sources]
            tracer.get_data().add_arcs({path: [] for path in paths})
            tracer.json_report(paths, outfile=f"{scratch}/report", ignore_errors=True)
        except coverage.CoverageException:
            return {}
        report = json.loads(Path(scratch, "report").read_bytes())
    totals = report["totals"]
    regions = (
        region for file in report["files"].values() for name, region in file["functions"].items() if name
    )
    functions = [bool(region["executed_lines"]) for region in regions if region["summary"]["num_statements"]]
    lines = totals["covered_lines"], totals["num_statements"]
    counts = {
        "statements": lines,
        "branches": (totals["covered_branches"], totals["num_branches"]),
        "functions": (sum(functions), len(functions)),
        "lines": lines,
    }
    return {
        "coverage": {name: percent(covered, total) for name, (covered, total) in counts.items()},
        "missed": {name: total - covered for name, (covered, total) in counts.items()},
        "uncovered": {Path(name).as_posix(): file["missing_lines"] for name, file in report["files"].items()},
    }


def percent(part: int, whole: int) -> float:
    """Truncates rather than rounds, as Jest does."""
    return 10_000 * part // whole / 100 if whole else 100


def offer_python_to_children() -> None:
    """An MCP client starts its server with few variables, and that Python must still find the toolchain."""
    if sys.prefix != sys.base_prefix:  # the venv that Windows gets has it already
        return
    lines = ["#!/bin/sh"]
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        if value := os.environ.get(name):
            lines.append(f'export {name}="${{{name}:+${name}:}}"{shlex.quote(value)}')
    lines.append(f'exec {shlex.quote(sys.executable)} "$@"\n')
    folder = Path(tempfile.mkdtemp(prefix="bin-"))
    for name in ("python", "python3"):
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
        (folder / name).chmod(0o755)
    sys.executable, os.environ["PATH"] = str(folder / "python"), f"{folder}:{os.environ['PATH']}"


def main() -> None:
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    token, encode = json.loads(requests.readline())["token"], json.JSONEncoder(ensure_ascii=False).encode

    def send(message: dict[str, Any]) -> None:
        responses.write(f"\n{token}{encode(message)}\n".encode(errors="replace"))
        responses.flush()

    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch).resolve(), WARM_UP_JOB, lambda _: None)
        os.chdir(Path(scratch).parent)
    gc.freeze()
    send({"ready": True})
    job = json.loads(requests.readline())
    send({"outcome": run(Path(job["folder"]), job, send)})


if __name__ == "__main__":
    main()
