"""The requirements that a server.json decides by itself."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import urlsplit

from mcprig.core.credentials import is_secret_name
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact, leaves_of
from mcprig.core.server_json import TEMPLATE_VARIABLE, JsonPlace, ListedPackage, placed, unfilled_in
from mcprig.core.target import Endpoint
from mcprig.core.text import quote, some_of
from mcprig.requirements.profile import NotChecked, Unmets
from mcprig.requirements.registry.evidence import FORMAT, MCP_REGISTRY, OFFICIAL, VALIDATORS, RegistryEvidence
from mcprig.requirements.registry.fields import PUBLISHERS_META, misfits
from mcprig.rules.texts.keys import keys_in

_SCHEMAS = ("2025-07-09", "2025-09-16", "2025-09-29", "2025-10-11", "2025-10-17", "2025-12-11")
_SCHEMA_FIX = (
    f'Write "$schema": "https://static.modelcontextprotocol.io/schemas/{_SCHEMAS[-1]}/server.schema.json".'
)
_NAME = re.compile(r"(?ai)[a-z\d][a-z\d.-]*[a-z\d]/[a-z\d][\w.-]*[a-z\d]")
_RANGE = re.compile(
    r"latest|\s*(?:[\^~<>=].*\d.*|.*\d\s+-\s*v?\d.*|.*\|\|.*|(?:v?\d+\.){1,2}[xX*](?:\.[xX*])?)\s*"
)
_REPOSITORY = r"https?://(?:www\.)?{}\.com/[\w.-]+/[\w.-]+/?"
_SUBFOLDER = re.compile(r"(?a)(?!(?:.*/)?\.\.?(?:/|$))[\w.-]+(?:/[\w.-]+)*")
# By registry type: the fields that it must have, and those that it must not.
_PACKAGE_FIELDS = {
    **dict.fromkeys(("npm", "pypi", "nuget", "cargo"), (("version",), ("fileSha256",))),
    "oci": ((), ("version", "registryBaseUrl", "fileSha256")),
    "mcpb": (("fileSha256",), ()),
}
_MAX_BYTES, _MAX_PART_BYTES = 128 * 1024, 4 * 1024


@MCP_REGISTRY.requires(
    "schema",
    "server.json has the fields of the current schema, within their lengths.",
    "Mend that field.",
    FORMAT,
    exceptions="An unknown field, and an earlier schema with the same spelling, are warnings.",
)
def _schema(evidence: RegistryEvidence) -> Unmets:
    named = re.search(r"/schemas/([^/]+)/server\.schema\.json", as_text(evidence.document.get("$schema")))
    date = named[1] if named else ""
    if date in _SCHEMAS[:-1]:
        level = Level.ERROR if date == _SCHEMAS[0] else Level.WARNING
        yield evidence.unmet(("$schema",), f"the schema of {date} is deprecated", level, _SCHEMA_FIX)
    elif not (re.fullmatch(r"\d{4}-\d\d-\d\d", date) and date >= _SCHEMAS[-1]):
        yield evidence.unmet(("$schema",), "it names no schema that the registry has", fix=_SCHEMA_FIX)
    for place, message, level in misfits(evidence.document):
        unmet = evidence.unmet(place, message, level)
        unmet.cause = "snake_case" if message.startswith("snake_case") else unmet.cause
        yield unmet
    if as_text(evidence.document.get("title")).isspace():
        yield evidence.unmet(("title",), "it is blank")


@MCP_REGISTRY.requires(
    "size", "It has at most 128 KiB, and 4 KiB in its own _meta and in any one text.", "Shorten it.", OFFICIAL
)
def _size(evidence: RegistryEvidence) -> Unmets:
    document = evidence.document
    parts = [((), compact(document), _MAX_BYTES), (("_meta",), compact(_own_meta(document)), _MAX_PART_BYTES)]
    texts = ((place, value) for place, value in leaves_of(document) if isinstance(value, str))
    for place, text, limit in (
        *parts,
        *((place, text, _MAX_PART_BYTES) for place, text in texts if place[0] in ("packages", "remotes")),
    ):
        if (size := len(text.encode(errors="replace"))) > limit:
            yield evidence.unmet(place, f"it has {size:,} bytes, and may have {limit:,}")


def _own_meta(document: JsonObject) -> object:
    return as_object(document.get("_meta")).get(PUBLISHERS_META)


@MCP_REGISTRY.requires(
    "name",
    "Its name is a reversed domain, a slash and a name.",
    "Write it as io.github.USER/weather or com.example/weather. A part starts and ends with a-z or 0-9.",
    VALIDATORS,
)
def _name(evidence: RegistryEvidence) -> Unmets:
    if not evidence.name:
        raise NotChecked("it has no name")
    if not _NAME.fullmatch(evidence.name) or "." not in evidence.name.partition("/")[0]:
        yield evidence.unmet(("name",), f"{quote(evidence.name)} is not of the form NAMESPACE/NAME")


MCP_REGISTRY.leaves_to_a_person(
    "namespace",
    "The publisher owns the namespace.",
    "Log in to mcp-publisher as that GitHub user or organization, in the same case, or with that domain.",
    f"{OFFICIAL}#namespace-authentication",
)


@MCP_REGISTRY.requires(
    "exact-versions", "Each version is one version, and no range.", "Write the version in full.", VALIDATORS
)
def _exact_versions(evidence: RegistryEvidence) -> Unmets:
    for place, owner in (((), evidence.document), *evidence.listing.packages):
        if _RANGE.fullmatch(version := as_text(owner.get("version"))):
            yield evidence.unmet((*place, "version"), f"the registry refuses {quote(version)}")


@MCP_REGISTRY.requires(
    "links",
    "Its repository is on GitHub or GitLab, and its website and icons are on HTTPS.",
    "Write https://github.com/OWNER/NAME as `url`, and put a folder in `subfolder`.",
    VALIDATORS,
)
def _links(evidence: RegistryEvidence) -> Unmets:
    repository = as_object(evidence.document.get("repository"))
    source, url, subfolder = (as_text(repository.get(key)) for key in ("source", "url", "subfolder"))
    if source and source not in ("github", "gitlab"):
        yield evidence.unmet(("repository", "source"), "it must be github or gitlab")
    elif source and url and not re.fullmatch(_REPOSITORY.format(source), url):
        yield evidence.unmet(("repository", "url"), f"it is not the address of a repository on {source}.com")
    if subfolder and not _SUBFOLDER.fullmatch(subfolder):
        fix = "Write it as packages/weather: with no slash at either end, and no . or .. in it."
        yield evidence.unmet(("repository", "subfolder"), "it is no plain relative path", fix=fix)
    icons = ((place, "src", icon) for place, icon in placed(evidence.document, (), "icons"))
    for place, key, owner in (((), "websiteUrl", evidence.document), *icons):
        if ":" in (link := as_text(owner.get(key))) and not link.startswith("https://"):
            yield evidence.unmet((*place, key), "it must be an https URL", fix="Serve it over HTTPS.")


@MCP_REGISTRY.requires(
    "package-entries",
    "Each package has the fields that its registry type needs, and none that it forbids.",
    "Mend that field.",
    OFFICIAL,
    exceptions="A file with neither a package nor a remote is a warning.",
)
def _package_entries(evidence: RegistryEvidence) -> Unmets:
    if not (evidence.document.get("packages") or evidence.document.get("remotes")):
        fix = "List one under `packages` or `remotes`."
        yield evidence.unmet((), "it has no package and no remote, so no host can use it", Level.WARNING, fix)
    for listed in evidence.listing.packages:
        for key, message in _flaws_of_entry(listed):
            yield evidence.unmet((*listed.place, *key.split(".")), message)


def _flaws_of_entry(listed: ListedPackage) -> Iterator[tuple[str, str]]:
    entry, kind = listed.entry, listed.kind
    if kind and kind not in _PACKAGE_FIELDS:
        yield "registryType", f"it is {quote(kind)}, and must be one of {', '.join(_PACKAGE_FIELDS)}"
    needed, forbidden = _PACKAGE_FIELDS.get(kind, ((), ()))
    yield from ((key, f"a package of the type {kind} must have it") for key in needed if key not in entry)
    yield from (
        (key, f"a package of the type {kind} must not have it") for key in forbidden if entry.get(key)
    )
    if " " in listed.identifier:
        yield "identifier", "it has a space"
    if kind == "mcpb" and not re.match(r"https://.*(?i:mcp)", listed.identifier):
        yield "identifier", 'it must be an https URL that has "mcp" in it'
    base = as_text(entry.get("registryBaseUrl"))
    if listed.ecosystem and base and not re.fullmatch(rf"https://(?:\w+\.)?{kind}\w*\.\w+", base):
        yield "registryBaseUrl", "only the public index is taken, with no path or last slash: leave it out"
    url = as_text(listed.transport.get("url"))
    if url and listed.transport.get("type") == "stdio":
        yield "transport.url", "a transport over stdio must not have it"
    inputs = (each for field in _INPUT_LISTS for _, each in listed.inputs(field))
    known = {as_text(each.get(key)) for each in inputs for key in ("name", "valueHint")}
    if unknown := [name for name in TEMPLATE_VARIABLE.findall(url) if name not in known]:
        yield "transport.url", f"no variable's name, argument's name or valueHint is {some_of(unknown)}"


_INPUT_LISTS = ("runtimeArguments", "packageArguments", "environmentVariables")


@MCP_REGISTRY.requires(
    "arguments",
    "A named argument has only its flag in `name`, and only what follows it in `value`.",
    'Write {"type": "named", "name": "--port", "value": "8080"}.',
    VALIDATORS,
)
def _arguments(evidence: RegistryEvidence) -> Unmets:
    lists = (listed.inputs(field) for listed in evidence.listing.packages for field in _INPUT_LISTS[:2])
    for place, argument in (each for inputs in lists for each in inputs if each[1].get("type") == "named"):
        if re.search(r"[<> $]", name := as_text(argument.get("name"))):
            yield evidence.unmet((*place, "name"), "it has a space, a $ or an angle bracket")
        for key in ("value", "default"):
            if name and as_text(argument.get(key)).startswith(name):
                yield evidence.unmet((*place, key), f"it repeats the flag {name}")


@MCP_REGISTRY.requires(
    "templates",
    "Each {name} in a value is among that value's `variables`.",
    "Describe it under `variables`, with no $ before its braces, or leave `value` out for the user to give.",
    FORMAT,
    Level.WARNING,
)
def _templates(evidence: RegistryEvidence) -> Unmets:
    lists = (listed.inputs(field) for listed in evidence.listing.packages for field in _INPUT_LISTS[:2])
    for place, field in chain(*lists, _named_inputs(evidence)):
        if unfilled := unfilled_in(field):
            message = f"its `variables` lack {some_of(unfilled)}, so a host passes the braces on as they are"
            yield evidence.unmet((*place, "value"), message)


@MCP_REGISTRY.requires(
    "remotes",
    "Each remote has a public https URL, whose variables it declares.",
    "Give the address at which users reach the server. One that they run themselves goes under `packages`.",
    VALIDATORS,
    exceptions="No remote is connected to.",
)
def _remotes(evidence: RegistryEvidence) -> Unmets:
    for place, remote in placed(evidence.document, (), "remotes"):
        url, declared = as_text(remote.get("url")), as_object(remote.get("variables"))
        if unknown := [name for name in TEMPLATE_VARIABLE.findall(url) if name not in declared]:
            fix = "Describe each under `variables`."
            yield evidence.unmet((*place, "url"), f"its `variables` lack {some_of(unknown)}", fix=fix)
        if problem := _flaw_of_remote(TEMPLATE_VARIABLE.sub("1", url)):
            yield evidence.unmet((*place, "url"), problem)


def _flaw_of_remote(url: str) -> str | None:
    try:
        if url.startswith("https://") and not urlsplit(url).hostname:
            return "it names no host"
        is_local = Endpoint(url=url).is_loopback
    except ValueError:
        return "it is no valid URL"
    return "it is on loopback" if is_local else "it must be an https URL" if url.startswith("http:") else None


@MCP_REGISTRY.requires(
    "secrets",
    "It has no key in it, and each variable or header that takes one is marked isSecret.",
    'Add "isSecret": true, so that hosts hide the value.',
    FORMAT,
    Level.WARNING,
)
def _secrets(evidence: RegistryEvidence) -> Unmets:
    for place, value in leaves_of(evidence.document):
        if isinstance(value, str) and (keys := keys_in(value, is_example=True)):
            fix = "Take it out, and revoke it if the file was published."
            yield evidence.unmet(place, f"it has {next(iter(keys.values()))}", fix=fix)
    for place, field in _named_inputs(evidence):
        name = as_text(field.get("name"))
        is_asked_for = not field.keys() & {"value", "choices"} and field.get("format") in (None, "string")
        if is_secret_name(name) and is_asked_for and field.keys().isdisjoint({"isSecret", "is_secret"}):
            yield evidence.unmet(place, f"{name} looks like a secret, and is not marked as one")


def _named_inputs(evidence: RegistryEvidence) -> Iterator[tuple[JsonPlace, JsonObject]]:
    for listed in evidence.listing.packages:
        yield from listed.inputs("environmentVariables")
    for place, remote in placed(evidence.document, (), "remotes"):
        yield from placed(remote, place, "headers")
