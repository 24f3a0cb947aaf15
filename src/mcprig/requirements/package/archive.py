"""The requirements that the build, the archive and the install decide."""

import re
from codecs import BOM_UTF8

from mcprig.core.finding import Level
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.packages import Ecosystem
from mcprig.core.text import some_of
from mcprig.requirements.package.evidence import (
    NPM_MANIFEST,
    NPM_PUBLISH,
    NPM_SCRIPTS,
    NPX,
    PACKAGE,
    PackageEvidence,
    unmet_by,
)
from mcprig.requirements.package.secrets import secrets_in
from mcprig.requirements.profile import NotChecked, Unmet, Unmets

SEMANTIC_VERSION = re.compile(r"v?(?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2}(?:-[\w.-]+)?(?:\+[\w.-]+)?")
_LOCAL_RANGE = re.compile(r"(?:workspace|catalog|link|portal|file):|\.{0,2}/")


@PACKAGE.requires(
    "builds",
    "A copy of the project builds and packs, with only what its manifest declares.",
    "Run that command in a fresh clone. A tool that the build uses must be among its dev dependencies.",
    NPM_SCRIPTS,
    exceptions="A missing npm or uv, a failed download and a timeout give no verdict.",
)
def builds(evidence: PackageEvidence) -> Unmets:
    if failure := evidence.package.build_failure:
        yield unmet_by(failure)


@PACKAGE.requires(
    "builds-when-published",
    "Publishing builds the package, so that it cannot ship an old build or none.",
    'Add the script "prepack": "npm run build" to package.json.',
    NPM_SCRIPTS,
    Level.WARNING,
    "It is met if a script or a workflow both builds and publishes, or if the folder's build is up to date.",
)
def _builds_when_published(evidence: PackageEvidence) -> Unmets:
    if evidence.archive and (build := evidence.package.unhooked_build) and not build.is_automated:
        start = "`npm publish` does not run the script `build`, so from this folder it would ship"
        if build.stale:
            yield Unmet(f"{start} an old {some_of(build.stale, 3)}")
        elif build.missing:
            yield Unmet(f"{start} no {some_of(build.missing, 3)}")


@PACKAGE.requires(
    "publishable",
    "npm or PyPI would take the package: it is not private, and nor are its version and dependencies.",
    "Mend its manifest.",
    f"{NPM_MANIFEST}#private",
    exceptions="A version with a local part is a warning, since a release is mostly built on a tag.",
)
def _publishable(evidence: PackageEvidence) -> Unmets:
    archive = evidence.archive
    if evidence.package.ecosystem is Ecosystem.NPM:
        if archive.manifest.get("private"):
            fix = "Take `private` out, or name the folder of the package that you publish."
            yield Unmet("package.json has `private`, so npm refuses to publish it", cause="private", fix=fix)
        if not SEMANTIC_VERSION.fullmatch(archive.version):
            yield Unmet(f"its version {archive.version} is no semantic version", cause="version")
        return
    if private := [each for each in archive.classifiers if each.startswith("Private ::")]:
        yield Unmet(f'PyPI refuses a package with the classifier "{private[0]}"', cause="private")
    if "+" in archive.version:
        message = f"PyPI refuses the version {archive.version}, which has a local part"
        yield Unmet(
            message, cause="version", level=Level.WARNING, fix="Build on a tag, with no changed files."
        )
    for name in (name for name, versions in archive.dependencies.items() if versions.startswith("@")):
        message = f"PyPI refuses a package that depends on a URL, as this one does for {name}"
        yield Unmet(message, name, "url", fix="Depend on a released version.")


@PACKAGE.requires(
    "version-unused",
    "Its version has not been published yet.",
    "Raise the version before you publish. An index never takes one twice.",
    NPM_PUBLISH,
    Level.WARNING,
    "It asks the index that npm or uv is set to use.",
)
def _version_unused(evidence: PackageEvidence) -> Unmets:
    if evidence.archive and evidence.package.is_published is None:
        raise NotChecked("the index did not say")
    if evidence.package.is_published:
        yield Unmet(f"{evidence.subject} is already published")


@PACKAGE.requires(
    "no-secrets",
    "The archive has no .env file and no key.",
    "Leave it out, with `files` in package.json or the backend's `exclude`. Revoke a published key.",
    f"{NPM_PUBLISH}#files-included-in-package",
    Level.WARNING,
    "Examples of .env files, placeholders, and the keys in tests are left alone.",
)
def _no_secrets(evidence: PackageEvidence) -> Unmets:
    archive, is_npm = evidence.archive, evidence.package.ecosystem is Ecosystem.NPM
    for where, files in (("tarball" if is_npm else "wheel", archive.files), ("sdist", archive.sdist_files)):
        for name, line, what in secrets_in(files):
            place = f"{name}, with {what} on line {line}" if line else f"{name}, {what}"
            yield Unmet(f"the {where} has {place}", name)


@PACKAGE.requires(
    "installs",
    "It installs into an empty folder, with the newest versions that its ranges allow.",
    "Mend the dependency or the install script that the output names.",
    f"{NPM_MANIFEST}#dependencies",
    exceptions="A public package of the same workspace that is not yet published is a warning.",
)
def _installs_afresh(evidence: PackageEvidence) -> Unmets:
    yield from installs(evidence)
    package = evidence.package
    if package.index_failure and package.is_installed and evidence.archive.dependencies:
        unmet = unmet_by(package.index_failure)
        unmet.message = f"its dependencies came from the cache, and may be old: {unmet.message}"
        yield unmet


def installs(evidence: PackageEvidence) -> Unmets:
    package, archive = evidence.package, evidence.archive
    bundled = archive.manifest.get("bundleDependencies") or archive.manifest.get("bundledDependencies")
    local = {name: each for name, each in archive.dependencies.items() if _LOCAL_RANGE.match(each)}
    local = {
        name: each
        for name, each in local.items()
        if not bundled
        and f"{each.removeprefix('file:').removeprefix('./')}/package.json" not in archive.files
    }
    for name, versions in local.items():
        fix = "Depend on a published version, or bundle it. Only pnpm, Yarn and Bun replace `workspace:`."
        yield Unmet(f'it depends on {name} as "{versions}", which no user has', name, "local", fix=fix)
    for name in package.unpublished:
        if package.siblings[name]:
            fix = "Publish that package too, or bundle it and make it a dev dependency."
            yield Unmet(f"it depends on {name}, a private package of its workspace", name, "private", fix=fix)
        else:
            message = f"the index lacks the version of {name} that it needs, so the workspace's was installed"
            yield Unmet(message, name, "unpublished", Level.WARNING, "Publish that package first.")
    if package.install_failure and not local:
        yield unmet_by(package.install_failure)


@PACKAGE.requires(
    "has-program",
    "It has a program, which `npx NAME` or `uvx NAME` finds.",
    "Name one program after the package, under `bin` in package.json or under [project.scripts].",
    NPX,
    exceptions="One that can be started only by its own name is a warning.",
)
def has_program(evidence: PackageEvidence) -> Unmets:
    archive, ecosystem = evidence.archive, evidence.package.ecosystem
    if not archive.programs:
        kind = "bin" if ecosystem is Ecosystem.NPM else "script"
        yield Unmet(f"it declares no {kind}, so `{ecosystem.launcher} {archive.name}` has nothing to start")
    elif evidence.package.default_program() is None:
        flag = "--package" if ecosystem is Ecosystem.NPM else "--from"
        message = (
            f"`{ecosystem.launcher} {archive.name}` fails, since no program has the package's name. "
            f"Users must write `{ecosystem.launcher} {flag} {archive.name} {evidence.program or 'PROGRAM'}`"
        )
        yield Unmet(message, level=Level.WARNING)


@PACKAGE.requires(
    "interpreter-line",
    "Each bin starts with a #! line that works on any machine.",
    "Make `#!/usr/bin/env node` the first line of its source, in UTF-8 with no byte order mark and with LF.",
    f"{NPM_MANIFEST}#bin",
    exceptions="A CR is a warning, since npm takes it out and others may not. A wheel needs no line.",
)
def interpreter_line(evidence: PackageEvidence) -> Unmets:
    archive = evidence.archive
    if evidence.package.ecosystem is Ecosystem.NPM:
        for file in sorted({*archive.programs.values()} & archive.files.keys()):
            yield from _flaws_of_first_line(file, archive.files[file].partition(b"\n")[0], evidence)


def needs_node_named(evidence: PackageEvidence) -> bool:
    """Whether the chosen bin cannot be started by its own first line."""
    file = evidence.archive.programs.get(evidence.program or "")
    return any(
        each.subject == file and each.cause in ("", "bom", "path") for each in interpreter_line(evidence)
    )


def _flaws_of_first_line(file: str, line: bytes, evidence: PackageEvidence) -> Unmets:
    if line.startswith(BOM_UTF8 + b"#!"):
        yield Unmet(f"{file} has a byte order mark before its #! line, so a shell runs it", file, "bom")
    elif not line.startswith(b"#!"):
        if re.search(r"\.[cm]?[jt]s$", file) or b"\0" not in line:
            yield Unmet(f"{file} has no #! line, so a shell runs it in place of Node.js", file)
    elif not re.match(rb"#!\s*(?:/usr/bin/env\s|/bin/(?:ba)?sh\b)", line):
        yield Unmet(f"the #! line of {file} names a path that other machines lack", file, "path")
    elif line.endswith(b"\r"):
        yield Unmet(f"the #! line of {file} ends with CRLF", file, "crlf", Level.WARNING)
    elif runner := re.search(rb"env\s+(?:-S\s+)?(tsx|ts-node\S*|bun|deno)\b", line):
        name = runner[1].decode()
        engines = as_object(evidence.archive.manifest.get("engines"))
        if name.removesuffix("-esm") not in evidence.archive.dependencies and not as_text(engines.get(name)):
            message = f"the #! line of {file} needs {name}, which npx does not install"
            symptoms = [
                each for failure in evidence.failures if failure.is_start for each in failure.findings
            ]
            fix = "Build it for Node.js, or make that a dependency."
            yield Unmet(message, file, "runner", fix=fix, replaces=symptoms)
