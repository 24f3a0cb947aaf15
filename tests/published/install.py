"""Installs pinned packages once, under .cache/ in the checkout."""

import hashlib
import shutil
import subprocess
import sys

from filelock import FileLock

from tests.support import PROGRAMS, ROOT, need, unavailable

CACHE = ROOT / ".cache"


def npm(*packages):
    """The folder that holds the packages' commands."""
    program = need("npm")
    home = _once(
        packages, lambda home: [[program, "install", "--no-audit", "--no-fund", "--prefix", home, *packages]]
    )
    return home / "node_modules/.bin"


def pypi(*packages):
    def steps(home):
        install = [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--compile-bytecode",
            "--python",
            home,
        ]
        return [[sys.executable, "-m", "venv", "--without-pip", home], [*install, *packages]]

    return _once(packages, steps) / PROGRAMS


def conda(program, package):
    """One that is on PATH, or else conda-forge's."""
    if found := shutil.which(program):
        return found
    create = [shutil.which("micromamba") or unavailable(f"{program} is not installed"), "create", "-qy"]
    return (
        _once(package, lambda home: [[*create, "-p", home / "env", "-c", "conda-forge", package]])
        / "env/bin"
        / program
    )


def offline():
    """A prefix that gives a command a loopback of its own and no other network."""
    prefix = [
        need("bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--unshare-net",
        "--unshare-pid",
        "--proc",
        "/proc",
        "--die-with-parent",
    ]
    tried = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if tried.returncode:
        unavailable(f"bubblewrap does not work here: {tried.stderr}")
    return prefix


def _once(packages, steps):
    home = CACHE / hashlib.sha256(repr((packages, sys.version)).encode()).hexdigest()[:12]
    CACHE.mkdir(exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not (home / ".installed").exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            for step in steps(home):
                subprocess.run(step, check=True)
            (home / ".installed").touch()
    return home
