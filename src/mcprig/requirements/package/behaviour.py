"""The requirements that starting and checking the installed server decides."""

from collections.abc import Iterator

from mcprig.core.finding import Blame, Level
from mcprig.core.packages import Ecosystem
from mcprig.core.text import count
from mcprig.requirements.checked import passes_check
from mcprig.requirements.package.archive import interpreter_line, needs_node_named
from mcprig.requirements.package.causes import Cause, CauseKind, causes_of, left_out, undeclared
from mcprig.requirements.package.evidence import HOSTS_START, NPM_MANIFEST, PACKAGE, PackageEvidence
from mcprig.requirements.package.imports import Import, node_imports, python_imports
from mcprig.requirements.package.start import failed_start
from mcprig.requirements.package.versions import new_majors
from mcprig.requirements.profile import NotChecked, Unmet, Unmets
from mcprig.rules.framing import STDOUT_CLEAN

_STDIO = "https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#stdio"


def _shown(evidence: PackageEvidence, kind: CauseKind) -> list[Unmet]:
    return [unmet for each, unmet in causes_of(evidence) if each is kind]


def _shown_or_imported(evidence: PackageEvidence, kind: CauseKind) -> Unmets:
    """What only reading the code shows is a warning, since that import may never run."""
    yield from (shown := _shown(evidence, kind))
    known = {each.subject for each in shown}
    for file, cause in _unsatisfied_imports(evidence):
        if cause.kind is kind and cause.name not in known and cause.level is None:
            known.add(cause.name)
            yield Unmet(f"{cause.message}. The import is in {file}", cause.name, cause.name, Level.WARNING)


def _unsatisfied_imports(evidence: PackageEvidence) -> Iterator[tuple[str, Cause]]:
    package, is_npm = evidence.package, evidence.package.ecosystem is Ecosystem.NPM
    if not (package.is_installed and evidence.program):
        return
    follow = node_imports if is_npm else python_imports
    imports: Iterator[Import] = follow(evidence.archive, evidence.archive.programs[evidence.program])
    for each in dict.fromkeys(imports):
        if each.is_own:
            yield from ((each.file, cause) for cause in [left_out(each.name, package)] if cause)
        elif each.name not in package.providers:
            # In a bundle, text that looks like an import is common.
            is_known = each.name in package.dev_dependencies or each.name in package.locked
            if is_known or not is_npm:
                yield each.file, undeclared(each.name, package)


@PACKAGE.requires(
    "files-included",
    "The archive has its programs, and each file that they import or read.",
    "Add it to `files` in package.json, or to what the backend puts into the wheel. "
    "Without `files`, npm leaves out links, and what .npmignore or else .gitignore names.",
    f"{NPM_MANIFEST}#files",
    exceptions="An import that no call reached is a warning. A data file shows only once it is read.",
)
def files_included(evidence: PackageEvidence) -> Unmets:
    yield from missing_programs(evidence)
    yield from _shown_or_imported(evidence, CauseKind.FILE)
    evidence.opened()


def missing_programs(evidence: PackageEvidence) -> Unmets:
    archive, package = evidence.archive, evidence.package
    if package.ecosystem is Ecosystem.NPM:
        for file in sorted({*archive.programs.values()} - archive.files.keys()):
            if file in package.source_files:
                yield Unmet(f"its bin {file} is in the project, and not in the tarball", file, file)
            else:
                fix = "Make `bin` name the file that the build writes."
                yield Unmet(f"its bin {file} does not exist, even after the build", file, file, fix=fix)


@PACKAGE.requires(
    "dependencies-declared",
    "All that it imports is among its dependencies, and not only among those for development.",
    "Add it to `dependencies`.",
    f"{NPM_MANIFEST}#devdependencies",
    exceptions="An import that no call reached is a warning, and one in a `try` is left alone.",
)
def _dependencies_declared(evidence: PackageEvidence) -> Unmets:
    yield from _shown_or_imported(evidence, CauseKind.DEPENDENCY)
    evidence.opened()


@PACKAGE.requires(
    "majors-limited",
    "No range takes a later major version than the one that the project was made with.",
    "Give the range an upper limit.",
    f"{NPM_MANIFEST}#dependencies",
    exceptions="If nothing fails, it is a warning, and only for an MCP SDK, zod and pydantic.",
)
def _majors_limited(evidence: PackageEvidence) -> Unmets:
    evidence.require_install()
    yield from (shown := _shown(evidence, CauseKind.MAJOR))
    for major in new_majors(evidence.package):
        is_told = any(each.subject == major.name for each in shown)
        if major.is_framework and major.versions is not None and not is_told:
            yield Unmet(major.describe(), major.name, major.name, Level.WARNING, major.fix)


@PACKAGE.requires(
    "any-working-folder",
    "It finds its own files from any working folder.",
    "Find it from the module's own place: with import.meta.url in Node, or importlib.resources in Python.",
    HOSTS_START,
)
def _any_working_folder(evidence: PackageEvidence) -> Unmets:
    yield from _shown(evidence, CauseKind.READS_WORKING_FOLDER)
    evidence.opened()


@PACKAGE.requires(
    "read-only-folders",
    "It works though it can write neither to its working folder nor to its own.",
    "Write under the user's data or cache folder, or under the temp folder.",
    HOSTS_START,
    exceptions="It is not checked on Windows, and as root only where bubblewrap works.",
)
def _read_only_folders(evidence: PackageEvidence) -> Unmets:
    yield from _shown(evidence, CauseKind.WRITES)
    evidence.opened()
    if evidence.unprotected:
        raise NotChecked(evidence.unprotected)


@PACKAGE.requires("stdout-clean", "It prints no banner or log on stdout.", STDOUT_CLEAN.fix, _STDIO)
def _stdout_clean(evidence: PackageEvidence) -> Unmets:
    checked = evidence.opened()
    yield from (Unmet.restating(each, each.level) for each in checked.findings_of(STDOUT_CLEAN.id))


@PACKAGE.requires(
    "starts",
    "Installed, it starts from / with a minimal environment, and answers.",
    "Read its stderr. Give it what it needs with --env and --arg, or choose another program with --bin.",
    HOSTS_START,
    exceptions="The lack of a variable, an argument or a service gives no verdict.",
)
def _starts(evidence: PackageEvidence) -> Unmets:
    if evidence.started().identity is None:
        if any(causes_of(evidence)) or any(each.replaces for each in interpreter_line(evidence)):
            raise NotChecked("it did not start, for a cause that is named above")
        yield from failed_start(evidence)
    elif needs_node_named(evidence):
        raise NotChecked("its #! line cannot start it, so it was started with node")


@PACKAGE.requires(
    "same-catalog",
    "It lists the same tools, resources and prompts as the checkout.",
    "Look for a file that the archive lacks, an old build, or a dependency in another version.",
    f"{NPM_MANIFEST}#files",
    Level.WARNING,
)
def _same_catalog(evidence: PackageEvidence) -> Unmets:
    evidence.opened()
    if isinstance(evidence.differences, str):
        raise NotChecked(evidence.differences)
    by_item: dict[tuple[str, str | None], list[str]] = {}
    for change in evidence.differences:
        by_item.setdefault((change.what, change.subject), []).append(change.message)
    for (what, subject), (first, *others) in by_item.items():
        message = {
            "it was removed": f"the checkout has this {what}, and the package does not",
            "it was added": f"the package has this {what}, and the checkout does not",
        }.get(first, f"from the checkout to the package, {first}")
        yield Unmet(message + (f" (and {count(len(others), 'more change')})" if others else ""), subject)


@PACKAGE.requires(
    "passes-check", "The installed server passes `check`.", "Mend what those rules report.", HOSTS_START
)
def _passes_check(evidence: PackageEvidence) -> Unmets:
    checked = evidence.opened()
    told = {id(each) for _, unmet in causes_of(evidence) for each in unmet.replaces}
    errors = [
        each
        for trial in checked.trials
        for each in trial.findings
        if each.level is Level.ERROR and each.blame is Blame.SERVER and not each.suppressed
    ]
    if errors and all(id(each) in told or each.rule == STDOUT_CLEAN.id for each in errors):
        raise NotChecked("its only errors have a cause that is named above")
    yield from passes_check(checked)
