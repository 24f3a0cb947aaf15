"""The optional parts of mcprig. In the environment that the npm package has made, each installs itself."""

import sys
from importlib import invalidate_caches
from pathlib import Path

from mcprig.core.errors import UsageError, has_extra, missing_extra

_PINS = Path(sys.prefix, "mcprig-constraints.txt")  # only the npm package puts this there


def installs_extras() -> bool:
    return _PINS.is_file()


def require_extra(what: str, extra: str) -> None:
    install_if_allowed(what, extra)
    if not has_extra(extra):
        raise missing_extra(what, extra)


def install_if_allowed(what: str, extra: str) -> None:
    if not installs_extras():
        return
    import site
    import sysconfig

    _install_once(what, extra)
    invalidate_caches()
    site.addsitedir(sysconfig.get_path("purelib"))  # pywin32 comes with a .pth file, read only at start-up


def _install_once(what: str, extra: str) -> None:
    import subprocess
    from importlib.metadata import requires

    from filelock import FileLock

    from mcprig.sandbox.installs import pip_command

    done = _PINS.with_name(f"mcprig-{extra}.installed")  # an installation that was cut short has none
    with FileLock(_PINS.with_suffix(".lock")):
        if done.exists() or (installer := pip_command()) is None:
            return
        print(f"mcprig: installing what {what} needs, once", file=sys.stderr, flush=True)
        requirements = (each.partition(";") for each in requires("mcprig") or ())
        wanted = [name for name, _, marker in requirements if marker.strip() == f"extra == '{extra}'"]
        command = [*installer, "--quiet", "--constraint", _PINS.name, *wanted]
        ran = subprocess.run(command, cwd=_PINS.parent, stdin=subprocess.DEVNULL, capture_output=True)
        if ran.returncode:
            problem = ran.stderr.decode(errors="replace")[-2000:]
            raise UsageError(f"what {what} needs could not be installed. Check the network.\n{problem}")
        done.touch()
