"""The file that shows a spec's tests in a Node project's own test runner."""

import os
import re
from pathlib import Path

from mcprig.drafting.project import Project

_TEST_FILE = re.compile(r".+(\.(?:test|spec)\.[cm]?[jt]s)")
_NOT_SOURCE = ("node_modules", "build", "dist", "coverage")


def runner_file(project: Project, spec: Path) -> tuple[Path, str]:
    """Its path and its text. It goes beside the other tests, with their ending, so the runner finds it."""
    path = _beside_a_test() or Path("mcprig.test.js")
    module = f"mcprig/{project.test_runner}"
    is_commonjs = path.suffix == ".cjs" or (path.suffix == ".js" and not project.is_module)
    if project.test_runner == "jest" and is_commonjs:
        first = f'const {{ describeSpecs }} = require("{module}");'
    else:
        first = f'import {{ describeSpecs }} from "{module}";'
    return path, f'{first}\n\ndescribeSpecs("{spec.as_posix()}");\n'


def _beside_a_test() -> Path | None:
    for folder, inner, names in os.walk("."):
        inner[:] = sorted(name for name in inner if name not in _NOT_SOURCE and not name.startswith("."))
        if found := next(filter(None, map(_TEST_FILE.fullmatch, sorted(names))), None):
            return Path(folder, f"mcprig{found[1]}")
    return None
