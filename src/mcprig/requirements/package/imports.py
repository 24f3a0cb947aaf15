"""Follows a program's imports through its archive, also those that only a call would reach."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from mcprig.core.packages import Archive

_JS_IMPORT = re.compile(
    r"""(?m)^[ \t]*(?:import|export)\b(?! type\b)(?:[\w\s{},*$]*?\bfrom)?\s*["']([^"'\n]+)["']"""
    r"""|(?<![\w.$'"`])(?:import|require)\(\s*["']([^"'\n]+)["']\s*\)(?!\s*\.(?:catch\b|[A-Z]))"""
)
_JS_COMMENT = re.compile(r"(?:^|\s)(?://|/\*)|^\s*\*")
JS_SUFFIXES = ("", ".js", ".cjs", ".mjs", ".json", "/index.js")
_TRY_DISTANCE = 400  # characters before an import, in which a `try` is taken to guard it


class Import(NamedTuple):
    """One that the archive does not satisfy."""

    file: str
    name: str  # a package or module; or, if it is the package's own, the file that was looked for
    is_own: bool


def package_of(specifier: str) -> str:
    return "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])


def node_imports(archive: Archive, entry: str) -> Iterator[Import]:
    reached = [entry] if entry in archive.files else []
    for file in reached:
        text = archive.files[file].decode(errors="replace")
        for found in _JS_IMPORT.finditer(text):
            specifier, before = (
                found[1] or found[2],
                text[max(0, found.start() - _TRY_DISTANCE) : found.start()],
            )
            if found[2] and (
                re.search(r"\btry\s*\{", before) or _JS_COMMENT.search(before.rpartition("\n")[2])
            ):
                continue
            if not specifier.startswith("."):
                yield Import(file, package_of(specifier), is_own=False)
                continue
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), specifier))
            target = next((path + each for each in JS_SUFFIXES if path + each in archive.files), None)
            if target is None:
                yield Import(file, path, is_own=True)
            elif target not in reached and not target.endswith(".json"):
                reached.append(target)


def python_imports(archive: Archive, entry: str) -> Iterator[Import]:
    modules = {
        re.sub(r"(?:/__init__)?\.py$", "", name).replace("/", "."): name
        for name in archive.files
        if name.endswith(".py")
    }
    folders = {name.rpartition("/")[0].replace("/", ".") for name in archive.files}
    own = {module.partition(".")[0] for module in modules}
    reached = [each for each in _with_parents(entry.partition(":")[0].strip()) if each in modules]
    for module in reached:
        file = modules[module]
        for name, members in _imports_in(archive.files[file], file.split("/")[:-1]):
            top = name.partition(".")[0]
            if top not in own:
                yield from [Import(file, top, is_own=False)] * (top not in sys.stdlib_module_names)
            elif name not in modules and name not in folders:
                yield Import(file, name.replace(".", "/"), is_own=True)
            wanted = (*_with_parents(name), *(f"{name}.{member}" for member in members))
            reached += (each for each in dict.fromkeys(wanted) if each in modules and each not in reached)


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]


def _imports_in(source: bytes, package: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Not those under a condition or a `try`, which may be optional."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError, RecursionError):  # it may be for a later Python than ours
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((each.name, []) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield ".".join([*base, *filter(None, [node.module])]), [each.name for each in node.names]
        elif not isinstance(node, ast.If | ast.Try | ast.With | ast.expr):
            nodes += ast.iter_child_nodes(node)
