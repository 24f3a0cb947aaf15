"""The requirements that hold a server.json against its packages, as they were built here."""

import re

from mcprig.core.errors import did_you_mean
from mcprig.core.finding import Blame, Level
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.packages import Archive, Ecosystem
from mcprig.core.server_json import ListedPackage
from mcprig.core.text import quote, some_of
from mcprig.requirements.package import archive as packaging
from mcprig.requirements.package.behaviour import missing_programs
from mcprig.requirements.package.causes import causes_of
from mcprig.requirements.package.evidence import PackageEvidence
from mcprig.requirements.package.start import failed_start, shows_usage, wanted_variables
from mcprig.requirements.profile import NotChecked, Unmet, Unmets
from mcprig.requirements.registry.evidence import FORMAT, MCP_REGISTRY, OFFICIAL, RegistryEvidence

_OWNERSHIP = f"{OFFICIAL}#package-ownership-verification"
_CODE = (".js", ".mjs", ".cjs", ".ts", ".py")
_MISSPELT = 0.85


@MCP_REGISTRY.requires(
    "identifier",
    "Each identifier is the name of its package.",
    "Write the package's name, with its scope and no version.",
    FORMAT,
)
def _identifier(evidence: RegistryEvidence) -> Unmets:
    for listed, start in evidence.built(or_declared=True):
        name, normalized = start.metadata.name, start.package.ecosystem.normalized
        if normalized(listed.identifier) != normalized(name):
            message = f"it is {quote(listed.identifier)}, and the package here is {name}"
            yield evidence.unmet((*listed.place, "identifier"), message)


@MCP_REGISTRY.requires(
    "versions-agree",
    "Its versions are those of its packages.",
    "Raise the versions in server.json together with the package's.",
    FORMAT,
    exceptions="The server's own version is a warning. So is any, if a workflow writes it or git gives it.",
)
def _versions_agree(evidence: RegistryEvidence) -> Unmets:
    setter, own = evidence.listing.versions_set_by, as_text(evidence.document.get("version"))
    places = (("version",), *((*each.place, "version") for each in evidence.listing.packages))
    if any(map(evidence.is_filled_in_later, places)):
        raise NotChecked(f"{setter} fills them in")
    note = f", unless {setter} sets it" if setter else ""
    listed_versions = {as_text(each.entry.get("version")) for each in evidence.listing.packages} - {""}
    if own and len(listed_versions) == 1 and not any(_is_same(own, each) for each in listed_versions):
        message = f"it is {own}, and that of its package is {min(listed_versions)}{note}"
        yield evidence.unmet(("version",), message, Level.WARNING)
    for listed, start in evidence.built(or_declared=True):
        version, built = as_text(listed.entry.get("version")), start.metadata.version
        is_npm = listed.ecosystem is Ecosystem.NPM
        if version and not (version == built if is_npm else _is_same(version, built)):
            is_unreleased = re.search(r"\+|\.dev\d|^0\.0\.0", built)  # a release will give it its version
            message = f"it is {version}, and the package is built as {built}{note}"
            level = Level.WARNING if setter or is_unreleased else None
            yield evidence.unmet((*listed.place, "version"), message, level)


def _is_same(one: str, other: str) -> bool:
    """Python spells 1.0.0-beta.1 as 1.0.0b1."""
    return _plain(one) == _plain(other)


def _plain(version: str) -> list[str]:
    words = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc"}
    parts = re.findall(r"\d+|[a-z]+", version.lower().removeprefix("v"))
    return [words.get(each, each.lstrip("0")) for each in parts]


@MCP_REGISTRY.requires(
    "ownership",
    "Each package names the server: with mcpName in package.json, or with mcp-name: in its README.",
    "Add it before you publish the package. The registry reads the published version, which cannot change.",
    _OWNERSHIP,
)
def _ownership(evidence: RegistryEvidence) -> Unmets:
    name = evidence.name
    if not name:
        raise NotChecked("it has no name")
    for listed, start in evidence.built(or_declared=True):
        if listed.ecosystem is Ecosystem.NPM:
            marked, fix = (
                as_text(start.metadata.manifest.get("mcpName")),
                f'Put "mcpName": "{name}" in package.json',
            )
            problem = f"its mcpName is {marked}" if marked else "its package.json has no mcpName"
            is_marked = marked == name
        else:
            problem, fix = _flaw_of_readme(start.metadata), f"Put <!-- mcp-name: {name} --> in the README"
            is_marked = bool(
                re.search(rf"mcp-name: {re.escape(name)}(?:-->|(?![\w./-]))", start.metadata.readme)
            )
        if not is_marked:
            message = f"{listed.identifier} does not name {name}: {problem}"
            yield evidence.unmet(listed.place, message, fix=f"{fix}, before you publish the package.")


def _flaw_of_readme(archive: Archive) -> str:
    if not archive.readme.strip():
        return "it is built with no README, or an empty one. pyproject.toml names it under `readme`"
    other = re.search(r"(?i)mcp-name:\s*\S+", archive.readme)
    return (
        f"its README has {quote(other[0])}" if other else "its README, as it is built, has no mcp-name line"
    )


@MCP_REGISTRY.requires(
    "variables-declared",
    "It declares each variable that the server needs.",
    'Add it to environmentVariables, with "isRequired": true.',
    FORMAT,
    exceptions="An optional one that the server needs, one given with --env, and a misspelling are warnings.",
)
def _variables_declared(evidence: RegistryEvidence) -> Unmets:
    unopened = False
    for listed, start in evidence.built():
        place = (*listed.place, "environmentVariables")
        declared = {as_text(each.get("name")): at for at, each in listed.inputs("environmentVariables")}
        lacking = _lacking(start)
        if optional := [name for name in lacking if name in declared]:
            message = f"the server does not start without {some_of(optional)}, which the file makes optional"
            yield evidence.unmet(declared[optional[0]], message, Level.WARNING, 'Add "isRequired": true.')
        elif lacking:
            unmet = evidence.unmet(
                place, f"the server needs {some_of(lacking)}, which the file does not declare"
            )
            unmet.stderr, unmet.replaces = next(failed_start(start)).stderr, start.failures[0].findings
            yield unmet
        if others := [
            name for name in evidence.given if name not in declared and name not in _templated(listed)
        ]:
            message = f"it was started with {some_of(others)}, which the file does not declare"
            yield evidence.unmet(place, message, Level.WARNING, "Declare it, if users must set it too.")
        code = b"\n".join(text for name, text in start.archive.files.items() if name.endswith(_CODE))
        for name in (name for name in declared if name.encode(errors="replace") not in code):
            read = set(re.findall(r"[A-Z][A-Z\d_]{3,}", code.decode(errors="replace"))) - declared.keys()
            if hint := did_you_mean(name, (each for each in read if each not in name), _MISSPELT):
                message = f"the package's code never names {name}.{hint}"
                yield evidence.unmet(declared[name], message, Level.WARNING, "Spell it as the code does.")
        unopened |= not start.has_opened
    if unopened:
        raise NotChecked("the server did not open")


def _templated(listed: ListedPackage) -> list[str]:
    """--env also gives a value to an argument's valueHint, and to a variable in a template."""
    inputs = [
        each for field in ("packageArguments", "environmentVariables") for _, each in listed.inputs(field)
    ]
    return [
        name
        for each in inputs
        for name in (as_text(each.get("valueHint")), *as_object(each.get("variables")))
    ]


def _lacking(start: PackageEvidence) -> list[str]:
    """The variables that it asks for as it exits, unless it was given one of them."""
    if start.checked is None or start.has_opened or any(causes_of(start)):
        return []
    wanted = wanted_variables(start.failures[0].output)
    return [] if set(wanted) & set(start.variables) else wanted


@MCP_REGISTRY.requires(
    "starts",
    "Each package, built here, starts with the file's arguments and variables, on the file's transport.",
    "Make packageArguments and transport say what the program needs. `ready --for package` checks the rest.",
    FORMAT,
    exceptions="If it may have refused a made-up value, or lacks a service, there is no verdict.",
)
def _starts(evidence: RegistryEvidence) -> Unmets:
    for start in evidence.starts.values():
        yield from () if start.is_graded else packaging.builds(start)
    reasons: list[str] = []
    for listed, start in evidence.built():
        try:
            yield from _start_of(evidence, listed, start)
        except NotChecked as reason:
            reasons.append(str(reason))
    if reasons:
        raise NotChecked(reasons[0])


def _start_of(evidence: RegistryEvidence, listed: ListedPackage, start: PackageEvidence) -> Unmets:
    archive, launcher = start.archive, start.package.ecosystem.launcher
    if start.package.default_program() is None and not listed.entry.get("runtimeArguments"):
        has = (
            f"its programs are {some_of(list(archive.programs))}" if archive.programs else "it has no program"
        )
        message = f"a host runs `{launcher} {listed.identifier}`, which fails: {has}"
        yield evidence.unmet(listed.place, message, fix="Name one program after the package.")
    if faults := _faults_of_packaging(start):
        if start.is_graded:
            raise NotChecked("the package has a fault, which its own checklist names")
        yield from faults
    elif start.started().identity is None:
        lacking, declared = (
            _lacking(start),
            [each.get("name") for _, each in listed.inputs("environmentVariables")],
        )
        if lacking and not any(name in declared for name in lacking):
            raise NotChecked("it lacks a variable")
        (unmet,) = failed_start(start)
        if shows_usage(start) and not start.made_up:
            unmet.message, unmet.blame, unmet.fix = "with the file's arguments it shows its usage", None, None
        if unmet.blame is not Blame.ENVIRONMENT:
            unmet.fix = None
        elif start.is_graded:
            raise NotChecked(unmet.message)
        own = evidence.unmet(listed.place, unmet.message, fix=unmet.fix)
        own.blame, own.stderr, own.replaces = unmet.blame, unmet.stderr, unmet.replaces
        yield own


def _faults_of_packaging(start: PackageEvidence) -> list[Unmet]:
    """Those that keep it from starting."""
    faults = [*packaging.installs(start), *missing_programs(start), *packaging.interpreter_line(start)]
    faults += () if start.has_opened else (unmet for _, unmet in causes_of(start))
    for each in faults:
        each.fix = each.fix or "`mcprig ready --for package` says how to mend it."
    return [each for each in faults if each.level is not Level.WARNING or each.replaces]
