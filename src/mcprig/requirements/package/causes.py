"""Names the fault of the packaging that is behind a failed start or a failed call."""

import posixpath
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mcprig.core.finding import Level
from mcprig.core.packages import BuiltPackage, Ecosystem
from mcprig.core.text import last_lines, one_line, reason_in
from mcprig.requirements.package.evidence import FailedRequest, PackageEvidence
from mcprig.requirements.package.imports import JS_SUFFIXES, package_of
from mcprig.requirements.package.paths import as_on_posix, with_slashes
from mcprig.requirements.package.versions import NewMajor, new_majors
from mcprig.requirements.profile import Unmet

_NO_MODULE = re.compile(r"Cannot find (?:module|package) '([^']+)'|No module named '([\w.]+)'")
_NO_FILE = re.compile(
    r"\b(?P<code>ENOENT|EROFS|EACCES|EPERM): [^,\n]+, (?P<call>\w+) '(?P<path>[^'\n]+)'"
    r"|\[(?:Errno (?P<errno>2|13|30)|WinError (?P<windows>2|3|5))\] [^:\n]+:\s+'(?P<python>[^'\n]+)'"
)
_NOT_FOUND = ("ENOENT", "2", "3")
_NOT_EXPORTED = re.compile(r"cannot import name '(\w+)' from '([\w.]+)'")
_API_CHANGE = re.compile(
    r"ImportError|ModuleNotFoundError|AttributeError|TypeError|SyntaxError|ERR_PACKAGE_PATH_NOT_EXPORTED"
    r"|ERR_REQUIRE_ESM|ERR_MODULE_NOT_FOUND|Cannot find module|is not a function|Cannot read properties"
)
_DEV_EXTRA = re.compile(r"dev\w*|test\w*|lint\w*|docs?|typing")
# A tool may mean to read these of whatever project its user is in.
_IN_ANY_PROJECT = re.compile(
    r"(?i)(?:package|tsconfig)\.json|pyproject\.toml|readme\.md|src|docs|tests?|\..*"
)
_PYTHON_SUFFIXES = ("", ".py", "/__init__.py")
_ADD_TO_TARBALL = (
    "Add it to `files` in package.json. Without `files`, npm leaves out links, and what .npmignore or else "
    ".gitignore names."
)
_ADD_TO_WHEEL = (
    "Have the build backend put it into the sdist and the wheel: with `package-data` or `packages` for "
    "setuptools, `artifacts` for hatchling, or `include` for Poetry."
)
_SOURCE_FOLDERS = ("src", "lib", "python")  # which a wheel leaves out of its paths


class CauseKind(Enum):
    FILE = auto()
    DEPENDENCY = auto()
    MAJOR = auto()
    READS_WORKING_FOLDER = auto()
    WRITES = auto()


class Cause(NamedTuple):
    kind: CauseKind
    name: str  # of the file, folder or dependency
    message: str
    fix: str | None = None
    level: Level | None = None


def causes_of(evidence: PackageEvidence) -> Iterator[tuple[CauseKind, Unmet]]:
    for failure in evidence.failures:
        if cause := cause_of(failure, evidence):
            effect = "so it does not start" if failure.is_start else f"so {failure.subject} fails"
            level = None if failure.is_start else cause.level
            unmet = Unmet(f"{cause.message}, {effect}", cause.name, cause.name, level, cause.fix)
            unmet.stderr, unmet.replaces = last_lines(failure.output), failure.findings
            unmet.failing_tool = failure.subject
            yield cause.kind, unmet


def cause_of(failure: FailedRequest, evidence: PackageEvidence) -> Cause | None:
    package = evidence.package
    # A server may log what it can do without, and later die of something else.
    output = (last_lines(failure.output, 40) or "") if failure.is_start else failure.output
    for found in reversed(_NO_MODULE.findall(output)):
        if cause := _missing_module(as_on_posix("".join(found)), package):
            return cause
    for name, module in _NOT_EXPORTED.findall(output):
        if cause := left_out(f"{module}.{name}".replace(".", "/"), package):
            return cause
    for each in reversed(list(_NO_FILE.finditer(output))):
        if cause := _refused_path(each, failure, evidence):
            return cause
    if evidence.opens_if_writable:
        reason = one_line(reason_in(output) or "it starts only in a folder that it can write to")
        return Cause(CauseKind.WRITES, "its working folder", f"it writes to its working folder ({reason})")
    if _API_CHANGE.search(output) and (major := _changed_dependency(failure, evidence)):
        return Cause(CauseKind.MAJOR, major.name, major.describe(), major.fix)
    return None


def left_out(path: str, package: BuiltPackage) -> Cause | None:
    """`path` is in the archive's terms, and may lack its suffix."""
    assert package.archive is not None
    is_npm = package.ecosystem is Ecosystem.NPM
    wanted = [path + each for each in (JS_SUFFIXES if is_npm else _PYTHON_SUFFIXES)]
    if any(each in package.archive.files for each in wanted):
        return None
    names, where = sorted(package.source_files), "tarball" if is_npm else "wheel"
    wanted += [] if is_npm else [f"{top}/{each}" for top in _SOURCE_FOLDERS for each in wanted]
    file = next((each for each in wanted if each in package.source_files), None)
    if file is None and _has_folder(names, path) and not _has_folder(list(package.archive.files), path):
        file = f"{path}/"
    if file is None:
        return None
    fix = _ADD_TO_TARBALL if is_npm else _ADD_TO_WHEEL
    return Cause(CauseKind.FILE, file, f"{file} is in the project, and not in the {where}", fix)


def _has_folder(names: list[str], folder: str) -> bool:
    return any(f"/{folder}/" in f"/{name}" for name in names)


def undeclared(name: str, package: BuiltPackage) -> Cause:
    """`name` is that of an import which no installed package provides."""
    assert package.archive is not None
    optional, wanted = package.archive.optional, package.ecosystem.normalized(name)
    spellings = [wanted, *(form.format(wanted) for form in ("py{}", "python-{}", "{}-python", "{}-py"))]
    spellings = spellings[:1] if package.ecosystem is Ecosystem.NPM else spellings
    if package.ecosystem is Ecosystem.PYPI and name == "src":
        fix = "Leave `src.` out of its scripts and imports."
        return Cause(CauseKind.FILE, name, "it imports from src, which is only a folder of the checkout", fix)
    if own := left_out(name, package) if package.ecosystem is Ecosystem.PYPI else None:
        return own
    for_users = {each: extra for each, extra in optional.items() if not _DEV_EXTRA.fullmatch(extra)}
    if extra := next((for_users[each] for each in spellings if each in for_users), None):
        message = f"it imports {name}, which is only in `{extra}`"
        return Cause(CauseKind.DEPENDENCY, name, message, level=Level.WARNING)
    if dev := next(
        (each for each in spellings if each in package.dev_dependencies or each in optional), None
    ):
        return Cause(CauseKind.DEPENDENCY, name, f"it imports {name}, but {dev} is only a dev dependency")
    # A Python package's name need not be that of its module, so one that was not installed may have it.
    absent = {*for_users, *package.archive.dependencies} - package.installed.keys()
    level = Level.WARNING if absent and package.ecosystem is Ecosystem.PYPI else None
    message = f"it imports {name}, which none of its dependencies provides"
    return Cause(CauseKind.DEPENDENCY, name, message, level=level)


def _missing_module(name: str, package: BuiltPackage) -> Cause | None:
    if package.ecosystem is Ecosystem.PYPI:
        top = name.partition(".")[0]
        return (
            left_out(name.replace(".", "/"), package)
            if top in package.providers
            else undeclared(top, package)
        )
    if (inside := _inside(name, package)) is not None:
        return left_out(inside, package)
    if name.startswith("."):  # `require` gives it as it was written
        tail = re.sub(r"^(?:\.\.?/)+", "", name)
        paths = (each for each in sorted(package.source_files) if re.search(_ending(tail), each))
        return next(filter(None, (left_out(each, package) for each in paths)), None)
    if name.startswith("/"):
        return _in_working_folder(name, package)
    return None if package_of(name) in package.providers else undeclared(package_of(name), package)


def _ending(tail: str) -> str:
    return rf"(?:^|/){re.escape(tail)}(?:\.js(?:on)?|/index\.js)?$"


def _inside(path: str, package: BuiltPackage) -> str | None:
    folder = f"{as_on_posix(package.install_folder)}/"
    return posixpath.normpath(path).removeprefix(folder) if path.startswith(folder) else None


def _refused_path(found: re.Match[str], failure: FailedRequest, evidence: PackageEvidence) -> Cause | None:
    package, path = evidence.package, posixpath.normpath(as_on_posix(found["path"] or found["python"]))
    is_write = (
        found["call"] == "mkdir" or (found["code"] or found["errno"] or found["windows"]) not in _NOT_FOUND
    )
    if (inside := _inside(path, package)) is not None:
        if is_write:
            return Cause(
                CauseKind.WRITES, inside, f"it writes {inside} in the folder that it is installed in"
            )
        return left_out(inside, package)
    if in_build := re.search(r"/mcprig-ready-[^/]+/checkout/[^/]+/(.*)", path):
        message = f"it reads {in_build[1]} by the path that it had on the machine that built it"
        return Cause(CauseKind.READS_WORKING_FOLDER, in_build[1], message)
    relative = posixpath.normpath(path).lstrip("/")
    if beside := re.search(
        r"/mcprig-ready-[^/]+/installed/(?:lib/python[\d.]+/|Lib/|node_modules/)?(.*)", path
    ):
        # Only the sandbox refuses a write there, and a dependency's missing file is not the project's.
        if is_write or not any(f"/{beside[1]}".endswith(f"/{name}") for name in package.source_files):
            return None
        message = f"it looks for {beside[1]} above its package, where only the checkout has it"
        return Cause(CauseKind.FILE, beside[1], message, "Move it into the package, and read it from there.")
    if posixpath.basename(relative) in failure.sent:  # the call named it
        return None
    if is_write:
        is_ours = not path.startswith("/") or "/" not in relative or evidence.opens_if_writable
        message = f"it writes {relative} in its working folder, which a host may set to /"
        return Cause(CauseKind.WRITES, relative, message) if is_ours else None
    return _in_working_folder(path, package)


def _in_working_folder(path: str, package: BuiltPackage) -> Cause | None:
    relative = posixpath.normpath(path).lstrip("/")
    if any(f"{name}/".startswith(f"{relative}/") for name in package.source_files):
        message = f"it looks for the project's {relative} in its working folder, which a host may set to /"
        level = Level.WARNING if _IN_ANY_PROJECT.fullmatch(relative) else None
        return Cause(CauseKind.READS_WORKING_FOLDER, relative, message, level=level)
    return None


def _changed_dependency(failure: FailedRequest, evidence: PackageEvidence) -> NewMajor | None:
    """The new major that the error names last. If the checkout starts, the only one will do."""
    package, majors = evidence.package, list(new_majors(evidence.package))
    output = with_slashes(failure.output).replace(with_slashes(package.install_folder) + "/", "/")

    def last_mention(major: NewMajor) -> int:
        modules = "|".join(re.escape(each) for each, name in package.providers.items() if name == major.name)
        mentions = re.finditer(rf"""(?:['"/]|from |import )(?:{modules or "$^"})['"/. ]""", output)
        return max((each.start() for each in mentions), default=-1)

    if named := [each for each in majors if last_mention(each) >= 0]:
        return max(named, key=last_mention)
    likely = [each for each in majors if each.is_framework] or majors
    return likely[0] if len(likely) == 1 and (evidence.checkout_opened or likely[0].is_framework) else None
