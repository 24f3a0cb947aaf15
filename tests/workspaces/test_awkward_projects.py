"""On awkward projects and settings, a workspace decides as plain pytest and plain Jest do."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mcprig.workspaces.config import COMPILER_OPTIONS, TRANSFORM
from mcprig.workspaces.toolchains import JEST, PYTEST, folder_of
from tests.systems import posix_only
from tests.workspaces.support import in_a_workspace


def written(files):
    folder = Path("plain").absolute()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


def projects(table, quick=()):
    return [
        pytest.param(each, id=name, marks=() if name in quick else pytest.mark.slow)
        for name, each in table.items()
    ]


# pytest

HALF = "def half(n):\n    if n < 0:\n        return 0\n    return n / 2\n"
RIGHT, WRONG = (f"from m import half\ndef test_half(): assert half(4) == {n}\n" for n in (2, 3))
BASE = {"m.py": HALF, "test_m.py": RIGHT}
SCOPED = """import anyio, pytest
@pytest.fixture
def anyio_backend(): return "asyncio"
@pytest.fixture
async def group():
    async with anyio.create_task_group() as opened:
        yield opened
@pytest.mark.anyio
async def test_group(group): assert group
"""
MARKED = "import pytest\n@pytest.mark.asyncio\nasync def test_marked(): pass\n"
ODD_OUTCOMES = """import pytest
@pytest.fixture
def leaky():
    yield
    raise OSError
def test_teardown(leaky): pass
@pytest.mark.xfail(strict=True)
def test_strict(): pass
@pytest.mark.xfail
def test_known(): assert 0
def test_exits(): raise SystemExit(0)
"""


def ini(*lines):
    return {"pytest.ini": "\n".join(["[pytest]", *lines])}


def named_as(module, path=None):
    test = f"import {module}\ndef test_own(): assert not hasattr({module}, 'IS_OURS')\n"
    return {path or f"{module}.py": "IS_OURS = 1\n", "test_own.py": test}


PYTHON_PROJECTS = {
    "a module of the library's name": named_as("calendar"),
    "a package of the library's name": named_as("calendar", "calendar/__init__.py"),
    "a module that nothing has loaded": named_as("colorsys"),
    "the library's name inside a package": BASE | {"app/__init__.py": "", "app/logging.py": "a = 1\n"},
    "code that is never loaded": BASE | {"unused.py": HALF},
    "both async plugins": BASE | {"test_scoped.py": SCOPED, "test_marked.py": MARKED},
    "strict asyncio": BASE | ini("asyncio_mode = strict") | {"test_a.py": "async def test_bare(): pass\n"},
    "python_files": BASE | ini("python_files = check_*.py test_*.py") | {"check_m.py": WRONG},
    "testpaths": BASE | ini("testpaths = unit") | {"test_m.py": WRONG, "unit/test_u.py": RIGHT},
    "doctests": BASE | ini("addopts = --doctest-modules") | {"d.py": '"""\n>>> 1\n2\n"""\n'},
    "collect_ignore": BASE | {"conftest.py": "collect_ignore = ['test_old.py']\n", "test_old.py": WRONG},
    "pytest-cov": BASE | ini("addopts = --cov=m"),
    "exit first": BASE | ini("addopts = -x") | {"test_a.py": WRONG},
    "warnings as errors": BASE
    | ini("filterwarnings = error::UserWarning", "asyncio_default_fixture_loop_scope = function")
    | {"test_w.py": "import warnings\ndef test_w(): warnings.warn('w')\n"},
    "pyproject and src": {
        "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['src']\n",
        "src/m.py": HALF,
        "tests/test_m.py": RIGHT,
    },
    "odd outcomes": BASE | {"test_odd.py": ODD_OUTCOMES},
    "namesakes": BASE | {"a/test_x.py": RIGHT, "b/test_x.py": RIGHT},
}


def plain_pytest(files):
    flags = ["-rA", "--continue-on-collection-errors", "-p", "no:cacheprovider"]
    ran = subprocess.run(
        [sys.executable, "-S", "-m", "pytest", *flags, "--cov=.", "--cov-report=json"],
        cwd=(folder := written(files)),
        env={"PYTHONPATH": str(folder_of(PYTEST)), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    failed = set(re.findall(r"^(?:FAILED|ERROR) (\S+)", ran.stdout, re.MULTILINE))
    passed = set(re.findall(r"^PASSED (\S+)", ran.stdout, re.MULTILINE)) - failed
    report = json.loads((folder / "coverage.json").read_text())["files"] if not ran.returncode else {}
    code = {name for name, file in report.items() if file["missing_lines"] and "test" not in Path(name).name}
    return ran.returncode == 0, passed, failed, code


@pytest.mark.parametrize(
    "files", projects(PYTHON_PROJECTS, {"a module of the library's name", "both async plugins"})
)
@posix_only("the links and the empty environment that the plain runner gets here")
def test_against_pytest(files):
    ours = in_a_workspace(files)
    passed, failed = (
        {"::".join(dict.fromkeys([test.file, test.name])) for test in ours.tests if test.status == status}
        for status in ("passed", "failed")
    )
    is_green = ours.status == "passed"
    assert (is_green, passed, failed, set(ours.uncovered_lines) if is_green else set()) == plain_pytest(files)


@pytest.mark.parametrize(("name", "path"), [("time", "time.py"), ("calendar", "tests/calendar.py")])
def test_a_module_that_cannot_be_imported_by_its_name_is_not_passed(name, path):
    test = f"import {name}\ndef test_any(): assert {name}\n"
    result = in_a_workspace({path: "raise OSError\n", "tests/test_any.py": test})
    assert result.status == "failed"
    assert result.reason.startswith(f"{path} was not tested")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"conftest.py": "import missing\n"}, "No module named 'missing'"),
        (ini("addopts = --cov-fail-under=99"), "--cov-fail"),
    ],
)
def test_a_pytest_that_stops_says_why(files, cause):
    assert cause in in_a_workspace(BASE | files).reason


def test_a_file_that_was_given_as_a_test_runs_wherever_it_is():
    files = BASE | {
        "build/test_b.py": WRONG,
        "my [odd] checks.py": WRONG,
        "p/__init__.py": "",
        "p/test_p.py": RIGHT,
    }
    result = in_a_workspace(files, given_as_tests=["my [odd] checks.py"])
    failed = {test.file: test.message for test in result.tests if test.status == "failed"}
    assert failed.keys() == {"build/test_b.py", "my [odd] checks.py"}
    assert all("assert 2.0 == 3" in message for message in failed.values())
    assert [test.file for test in in_a_workspace(files, test_path_pattern="p/test*").tests] == ["p/test_p.py"]


@pytest.mark.parametrize(
    ("limit", "status"), [(-5, "passed"), (-4, "failed"), (37, "passed"), (38, "failed")]
)
def test_a_threshold_counts_python_that_was_never_loaded(limit, status):
    result = in_a_workspace(BASE | {"unused.py": HALF}, {"coverageThreshold": {"global": {"lines": limit}}})
    assert (result.status, result.uncovered_lines) == (status, {"m.py": "3", "unused.py": "1-4"})


def test_pytest_lists_a_folder_once_however_many_files_it_has():
    counter = "def pytest_collect_file(file_path):\n    print('LISTED')\n"
    result = in_a_workspace(
        {"conftest.py": counter} | {f"test_{n}.py": "def test_a(): pass" for n in range(30)}
    )
    assert (len(result.tests), result.output.count("LISTED")) == (30, 31)


# Jest

HALVE = "export function half(n: number) {\n  if (n < 0) {\n    return 0;\n  }\n  return n / 2;\n}\n"
GREEN, RED = (
    f"import {{ half }} from './m';\ntest('is {n}', () => expect(half(4)).toBe({n}));\n" for n in (2, 3)
)
TS = {"m.ts": HALVE, "m.test.ts": GREEN}
SETUP = {"setup.js": "beforeEach(() => { throw new Error('set up'); });\n"}
WITH_SETUP = {"setupFilesAfterEnv": ["<rootDir>/setup.js"]}


def at_least(lines):
    return {"coverageThreshold": {"global": {"lines": lines}}}


JEST_PROJECTS = {
    "bail": (TS | {"m.test.ts": RED}, {"bail": 1}),
    "code that is never loaded": (TS | {"unused.ts": HALVE, "types.d.ts": "type A = 1;"}, at_least(70)),
    "the same through ts-jest": (TS | {"unused.ts": HALVE}, at_least(70) | {"globals": {}}),
    "a negative threshold": (TS | {"unused.ts": HALVE}, at_least(-1)),
    "a threshold for a missing path": (TS, {"coverageThreshold": {"./none.ts": {"lines": 1}}}),
    "chosen coverage": (TS | {"unused.ts": HALVE}, at_least(70) | {"collectCoverageFrom": ["m.ts"]}),
    "an ignored test": (TS | {"old.test.ts": RED}, {"testPathIgnorePatterns": ["old"]}),
    "an empty test file": (TS | {"empty.test.ts": ""}, {}),
    "only": (TS | {"m.test.ts": RED + "test.only('one', () => {});"}, {}),
    "a hook that fails": (TS | {"m.test.ts": GREEN + "afterEach(() => { throw 1; });"}, {}),
    "setup": (TS | SETUP, WITH_SETUP),
    "jest.config.js": (TS | SETUP | {"jest.config.js": f"module.exports = {json.dumps(WITH_SETUP)};"}, {}),
    "package.json": (TS | {"package.json": json.dumps({"jest": at_least(100)})}, {}),
}


def plain_jest(files, config):
    folder = written(files | {"tsconfig.json": json.dumps({"compilerOptions": COMPILER_OPTIONS})})
    (folder / "node_modules").symlink_to(folder_of(JEST) / "node_modules")
    flags = {"transform": TRANSFORM, "cacheDirectory": str(folder.parent / "cache")}
    words = [
        f"--{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in flags.items()
    ]
    if "collectCoverageFrom" not in config:
        words += ["--collectCoverageFrom=*.ts", "--collectCoverageFrom=!*.d.ts"]
    if not files.keys() & {"jest.config.js", "package.json"}:
        words.append(f"--config={json.dumps(config)}")
    words += ["-i", "--verbose", "--no-color", "--coverage", "--coverageReporters=json-summary"]
    ran = subprocess.run(
        ["node", "node_modules/jest/bin/jest.js", *words], cwd=folder, capture_output=True, text=True
    )
    marks = re.findall(r"^ +([✓✕]) (.*?)(?: \(\d+ ms\))?$", ran.stderr, re.MULTILINE)
    lines = json.loads((folder / "coverage/coverage-summary.json").read_text())["total"]["lines"]["pct"]
    return ran.returncode == 0, {name: "passed" if mark == "✓" else "failed" for mark, name in marks}, lines


@pytest.mark.parametrize("project", projects(JEST_PROJECTS))
@posix_only("the links and the empty environment that the plain runner gets here")
def test_against_jest(project):
    ours = in_a_workspace(*project)
    tests = {
        test.name: test.status for test in ours.tests if test.name != test.file and test.status != "skipped"
    }
    assert (ours.status == "passed", tests, ours.coverage.lines) == plain_jest(*project)


ENTRY = "export const where = import.meta.url;\nawait Promise.resolve();\n"
UNCOMPILED = {"syntax.ts": "export function (((", "types.ts": "export const n: number = '';", "plain.js": "}"}


@pytest.mark.parametrize(
    ("files", "broken", "config"),
    [
        (BASE, {"syntax.py": "def (", "lib/scope.py": "return 1\n"}, {}),
        (TS | {"server.ts": ENTRY}, UNCOMPILED, {}),
        pytest.param(TS | {"server.ts": ENTRY}, UNCOMPILED, {"globals": {}}, marks=pytest.mark.slow),
        *(
            pytest.param(TS | {"server.ts": ENTRY}, UNCOMPILED, config, marks=pytest.mark.slow)
            for config in (
                {"coverageProvider": "v8"},
                {"collectCoverageFrom": ["m.ts"]},
                {"coveragePathIgnorePatterns": ["syntax", "types", "plain"], "globals": {}},
            )
        ),
    ],
    ids=["pytest", "Jest", "through ts-jest itself", "V8's coverage", "chosen coverage", "ignored coverage"],
)
def test_a_file_that_does_not_compile_fails_though_no_test_imports_it(files, broken, config):
    result = in_a_workspace(files | broken, config)
    assert result.status == "failed"
    failed = {test.name: test.message for test in result.tests if test.status == "failed"}
    assert failed.keys() == broken.keys()
    assert all(Path(name).name in message for name, message in failed.items())


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["babel", "v8"])
def test_what_is_no_module_need_not_compile(provider):
    files = TS | {"templates/new.ts": "<%= name %>", "types.d.ts": "type A = 1;", "other.test.ts": "}"}
    config = {"coverageProvider": provider, "modulePathIgnorePatterns": ["<rootDir>/templates"]}
    assert in_a_workspace(files, config, test_path_pattern="m.test.ts").status == "passed"


CHECK_NOTHING = """import threading, unittest
def test_returns(): return 1 == 2
class TestMade:
    def __init__(self): pass
    def test_never_run(self): assert 0
async def check(): assert 0
def test_forgets_to_await(): check()
def test_in_a_thread():
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
"""


def test_pytests_warnings_are_told_since_they_name_tests_that_check_nothing():
    result = in_a_workspace(BASE | {"test_odd.py": CHECK_NOTHING})
    told = "\n".join(result.warnings)
    assert result.status == "passed"
    for words in ("test_returns returned", "'TestMade'", "'check' was never awaited", "ZeroDivisionError"):
        assert words in told
    assert in_a_workspace(BASE).warnings == []


def test_a_file_whose_tests_pytest_does_not_collect_is_named():
    misnamed = {"test_a.py": "class HalfTests:\n    def test_half(self): assert 0\n"}
    helpers = {"test_helpers.py": "def make(): return 1\n"}
    [warning] = in_a_workspace(BASE | misnamed | helpers).warnings
    assert warning.startswith("test_a.py has no test")


@pytest.mark.skipif(sys.platform == "darwin", reason="sandbox-exec denies localhost too")
def test_a_test_has_a_user_and_reaches_its_own_server_as_localhost():
    test = """import getpass, socket
getpass.getuser()
def test_connects():
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1])).close()
"""
    assert in_a_workspace({"test_a.py": test}).status == "passed"


@pytest.mark.slow
def test_a_rejection_that_ends_jest_is_named():
    test = "test('a', () => { expect(Promise.resolve(1)).resolves.toBe(2); });"
    assert "resolves.toBe(expected)" in in_a_workspace(TS | {"late.test.ts": test}).reason


@pytest.mark.slow
def test_a_threshold_is_not_met_by_measuring_nothing():
    elsewhere = {"collectCoverageFrom": ["src/**"]}
    assert in_a_workspace(TS, elsewhere).status == "passed"
    result = in_a_workspace(TS, elsewhere | at_least(50))
    assert result.status == "failed"
    assert "No file was measured" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "config", "left_out"),
    [
        (TS | {"b.spec.ts": RED, "__tests__/helper.ts": HALVE}, {"testMatch": ["**/*.test.ts"]}, "b.spec.ts"),
        (BASE | ini("testpaths = unit") | {"unit/test_u.py": RIGHT}, None, "test_m.py"),
    ],
)
def test_a_pass_names_the_test_file_that_the_config_leaves_out(files, config, left_out):
    (warning,) = in_a_workspace(files, config).warnings
    assert warning.startswith(f"{left_out} was not run")
    assert in_a_workspace(files, config, test_name_pattern="half|is").warnings == []


@pytest.mark.slow
def test_a_config_in_typescript_is_read():
    config = f"enum A {{}}\nexport default async () => ({json.dumps(at_least(100))} as object);\n"
    assert "threshold" in in_a_workspace(TS | {"jest.config.ts": config}).reason
