"""The npm package as `npm pack` makes it, and projects that have installed it."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from tests.published.install import CACHE
from tests.support import ON_PATH, ROOT, mcprig, need
from tests.systems import IS_WINDOWS, IS_WINE

EXAMPLE = ROOT / "examples/typescript"
# The checkout's own, which spares a test the set-up.
WITH_THIS_ENGINE = {"MCPRIG": str(Path(sys.executable).with_name("mcprig"))}
FOR_OUR_TESTS = ("@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/ext-apps@2.2.0")
OLDER_RUNNERS = ("vitest@3.2.7", "vite@7", "jest@29.7.0", "@types/jest@29.5.14")


@dataclass(frozen=True)
class Packed:
    tarball: Path
    folder: Path  # what it unpacks to


@cache
def packed():
    """It is packed again only when something in it has changed."""
    npm, home = need("npm"), CACHE / "npm-package"
    inputs = [*(ROOT / "js").glob("*.*"), ROOT / "constraints.txt", ROOT / "pyproject.toml"]
    inputs += (
        path for name in ("js/src", "js/scripts", "src", "docs") for path in (ROOT / name).rglob("*.*")
    )
    stamps = sorted(  # the same under Wine, which cannot pack it
        (path.relative_to(ROOT).as_posix(), path.stat().st_mtime_ns // 1000)
        for path in inputs
        if path.is_file() and "__pycache__" not in path.parts
    )
    done = home / hashlib.sha256(repr(stamps).encode()).hexdigest()
    with FileLock(CACHE / "npm-package.lock"):
        if not done.exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            ran = mcprig("pack", ROOT / "js", "--pack-destination", home, program=[npm], env=ON_PATH)
            assert ran.code == 0, ran.err
            with tarfile.open(next(home.glob("*.tgz"))) as archive:
                archive.extractall(home, filter="data")
            done.touch()
    return Packed(next(home.glob("*.tgz")), home / "package")


def installed(home, *packages):
    """The example project with the tarball. Workers that share `home` install it once."""
    with FileLock(home.with_suffix(".lock")):
        if not (home / "build").exists():
            shutil.copytree(
                EXAMPLE, home, ignore=shutil.ignore_patterns("node_modules", "build"), dirs_exist_ok=True
            )
            flags = ["--save-dev", "--no-audit", "--no-fund", "--prefer-offline"]
            subprocess.run(
                [need("npm"), "install", *flags, packed().tarball, *packages], cwd=home, check=True
            )
            # Not `npm run build`, since Wine's cmd stops halfway through the scripts in node_modules/.bin.
            subprocess.run(["node", "node_modules/typescript/bin/tsc"], cwd=home, check=True)
    return home


@contextmanager
def with_packages_of(home):
    theirs, ours = home / "node_modules", Path("node_modules").absolute()
    if IS_WINE:  # which can make no link
        theirs.rename(ours)
    elif IS_WINDOWS:
        subprocess.run(["cmd", "/c", "mklink", "/j", ours, theirs], check=True)
    else:
        ours.symlink_to(theirs)
    try:
        yield
    finally:
        if IS_WINE:
            ours.rename(theirs)


class Project:
    """The working folder, as a copy of an installed project with no tests of its own."""

    def __init__(self, home):
        self.home = home
        shutil.copytree(home, ".", ignore=shutil.ignore_patterns("node_modules", "test"), dirs_exist_ok=True)
        Path("test").mkdir()
        for name in ("support.ts", "stdio-server.cjs"):
            shutil.copy(ROOT / "js/test" / name, "test")

    def write(self, source, name="a.test.ts"):
        Path("test", name).write_text(source, encoding="utf-8")

    def command(self, runner, *words):
        return ["node", *RUNNERS[runner], *words]

    def run(self, runner, *words, env=WITH_THIS_ENGINE, prefix=()):
        reporting = ["--json"] if runner == "jest" else ["--reporter=default", "--reporter=json"]
        words = [*reporting, "--outputFile=report.json", "--testTimeout=60000", *words]
        Path("report.json").unlink(missing_ok=True)
        ran = mcprig(program=[*prefix, *self.command(runner, *words)], env={"NO_COLOR": "1"} | env)
        return RunnerReport(ran.code, ran.out + ran.err, json.loads(Path("report.json").read_bytes()))


RUNNERS = {"jest": ["node_modules/jest/bin/jest.js"], "vitest": ["node_modules/vitest/vitest.mjs", "run"]}


@dataclass
class RunnerReport:
    code: int
    output: str
    report: dict

    @property
    def tests(self):
        return {
            test["title"]: test for file in self.report["testResults"] for test in file["assertionResults"]
        }

    def statuses(self):
        return {title: test["status"].replace("pending", "skipped") for title, test in self.tests.items()}

    def failure(self, title):
        return "\n".join(self.tests[title]["failureMessages"])

    def assert_passed(self, at_least=1):
        assert self.code == 0, self.output
        assert self.report["numPassedTests"] >= at_least
