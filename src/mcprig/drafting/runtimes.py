"""Which version of its runtime a project needs, as the inputs of GitHub's setup actions."""

import operator
import re
from pathlib import Path

from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.specs.files import read_json, read_toml

_PYTHON_MINORS = (12, 13, 14, 15, 11, 10, 9, 8)  # the first that the project allows is taken
_NODE_MAJOR = 22
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "^": operator.ge}


def python_inputs(folder: Path) -> JsonObject:
    """`folder` is this one, as seen from the repository's root."""
    if Path(".python-version").is_file():
        return {"python-version-file": (folder / ".python-version").as_posix()}
    document = read_toml(Path("pyproject.toml")) if Path("pyproject.toml").is_file() else {}
    poetry = as_object(as_object(as_object(document.get("tool")).get("poetry")).get("dependencies"))
    required = as_text(as_object(document.get("project")).get("requires-python") or poetry.get("python"))
    if exact := re.fullmatch(r"\s*==\s*(3\.\d+\.\d+)\s*", required):
        return {"python-version": exact[1]}
    clauses = re.findall(r"([<>=!~^]+)\s*3\.(\d{1,3})(?:\.(\d{1,3}))?", required)
    allowed = (minor for minor in _PYTHON_MINORS if all(_allows(minor, *clause) for clause in clauses))
    return {"python-version": f"3.{next(allowed, _PYTHON_MINORS[0])}"}


def _allows(candidate: int, sign: str, minor: str, patch: str) -> bool:
    """Whether the latest release of Python 3.`candidate` meets one clause."""
    if sign == "!=":
        return bool(patch) or candidate != int(minor)
    if sign == "~=" and not patch:
        sign = ">="
    if compare := _COMPARISONS.get(sign):
        return bool(compare((candidate, 999), (int(minor), int(patch or 0))))
    return candidate == int(minor)


def node_inputs(folder: Path) -> JsonObject:
    if name := next((name for name in (".nvmrc", ".node-version") if Path(name).is_file()), None):
        return {"node-version-file": (folder / name).as_posix()}
    package = as_object(read_json(Path("package.json"))) if Path("package.json").is_file() else {}
    required = as_text(as_object(package.get("engines")).get("node")).strip()
    least = re.fullmatch(r">=\s*(\d{1,3})[.\d]*", required)
    if not required or (least and int(least[1]) <= _NODE_MAJOR):
        return {"node-version": _NODE_MAJOR}
    return {"node-version": least[1] if least else required}
