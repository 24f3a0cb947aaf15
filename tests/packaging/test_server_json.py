"""The registry's requirements that need no package."""

import json
from copy import deepcopy
from pathlib import Path

import jsonschema_rs
import pytest

from mcprig.core.jsonvalue import leaves_of
from mcprig.packaging.server_json import read_server_json
from mcprig.requirements.grading import grade
from mcprig.requirements.registry import MCP_REGISTRY
from mcprig.requirements.registry.evidence import RegistryEvidence
from mcprig.requirements.registry.fields import PUBLISHERS_META
from tests.packaging.projects import assert_unmet, entry, items, listing, ready, write
from tests.support import reference_data

KEY = "ghp_" + "Zk4q8Xw2Lp7Vn3Rt9Bc5Hy6Md1Fs0Gj8Ue2A"
REMOTE = {
    "type": "streamable-http",
    "url": "https://{tenant}.example.com/mcp",
    "variables": {"tenant": {"isRequired": True, "choices": ["a"], "placeholder": "a"}},
    "headers": [{"name": "Authorization", "isSecret": True}],
}
SOUND = listing(
    entry(
        transport={"type": "streamable-http", "url": "http://localhost:{port}/mcp"},
        runtimeHint="npx",
        packageArguments=[
            {"type": "named", "name": "--port", "valueHint": "port", "default": "80", "format": "number"},
            {"type": "positional", "value": "serve", "isRepeated": False},
        ],
        environmentVariables=[{"name": "WEATHER_API_KEY", "isSecret": True, "description": "The key"}],
    ),
    {"registryType": "oci", "identifier": "example/weather:1.0.0", "transport": {"type": "stdio"}},
    entry("mcpb", identifier="https://example.com/weather.mcpb", fileSha256="a" * 64),
    title="Weather",
    description="é" * 100,
    websiteUrl="https://example.com",
    repository={
        "source": "github",
        "url": "https://github.com/someone/weather",
        "subfolder": "a/b",
        "id": "1",
    },
    icons=[
        {"src": "https://example.com/a.png", "mimeType": "image/png", "sizes": ["48x48"], "theme": "dark"}
    ],
    remotes=[REMOTE],
    _meta={PUBLISHERS_META: {"tool": "ci"}},
)
GONE = object()


def changed(place, value):
    parent = document = deepcopy(SOUND)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    if value is GONE:
        del parent[place[-1]]
    return document


def findings_in(document):
    write({"server.json": document})
    evidence = RegistryEvidence(read_server_json(Path("server.json")), {}, [])
    graded = (grade(rule, judge, evidence) for rule, judge in MCP_REGISTRY.requirements)
    return [finding for each in graded for finding in each.findings()]


def test_a_sound_file_has_no_finding():
    assert findings_in(SOUND) == []


@pytest.mark.parametrize(
    ("place", "value", "rule", "said"),
    [
        ("description", "x" * 101, "schema", "error it has 101 characters"),
        ("description", GONE, "schema", "error it is missing"),
        ("title", " ", "schema", "error it is blank"),
        ("$schema", GONE, "schema", "error it names no schema"),
        ("$schema", SOUND["$schema"].replace("12-11", "09-29"), "schema", "warning the schema of 2025-09-29"),
        ("websiteURL", "https://example.com", "schema", "warning the registry has no such field"),
        ("remotes", {}, "schema", "error it must be a list"),
        (
            "packages.0.runtime_arguments",
            [],
            "schema",
            "error snake_case is of an old schema: write runtimeA",
        ),
        ("packages.0.packageArguments.1.value", GONE, "schema", "error with the type positional, it needs"),
        ("packages.0.packageArguments.0.default", 80, "schema", "error it must be a string"),
        ("remotes.0.type", "stdio", "schema", 'error it is "stdio"'),
        ("_meta", {PUBLISHERS_META: {"a": "x" * 4096}}, "size", "error it has 4,104 bytes"),
        ("remotes.0.headers.0.description", "é" * 2049, "size", "error it has 4,098 bytes"),
        *(("name", each, "name", "error") for each in ("weather", "a.b/c/d", "@a/weather", "a.b/weather-")),
        ("packages.1.identifier", "a b", "package-entries", "error it has a space"),
        *(("packages.0.version", each, "exact-versions", "error") for each in ("latest", "^1.0.0", "1.x")),
        ("repository.url", "git+https://github.com/someone/weather.git", "links", "error it is not the"),
        ("repository.source", "bitbucket", "links", "error it must be github or gitlab"),
        ("repository.subfolder", "./a", "links", "error it is no plain relative path"),
        ("icons.0.src", "http://example.com/a.png", "links", "error it must be an https URL"),
        ("packages.0.registryType", "docker", "package-entries", 'error it is "docker"'),
        ("packages.0.version", GONE, "package-entries", "error a package of the type npm must have it"),
        ("packages.0.registryBaseUrl", "https://npm.example.com", "package-entries", "error only the public"),
        ("packages.1.version", "1.0.0", "package-entries", "error a package of the type oci must not"),
        ("packages.2.fileSha256", GONE, "package-entries", "error a package of the type mcpb must have it"),
        ("packages.0.transport.url", "http://localhost:{PORT}", "package-entries", "error no variable's"),
        ("packages.0.transport.type", "stdio", "package-entries", "error a transport over stdio must not"),
        ("packages.0.packageArguments.0.name", "--port <n>", "arguments", "error it has a space"),
        ("packages.0.packageArguments.0.value", "--port=80", "arguments", "error it repeats the flag"),
        ("packages.0.packageArguments.1.value", "${HOME}", "templates", "warning its `variables` lack HOME"),
        ("remotes.0.url", "http://example.com/mcp", "remotes", "error it must be an https URL"),
        ("remotes.0.url", "https://localhost/mcp", "remotes", "error it is on loopback"),
        ("remotes.0.variables", GONE, "remotes", "error its `variables` lack tenant"),
        ("packages.0.environmentVariables.0.isSecret", GONE, "secrets", "warning WEATHER_API_KEY looks like"),
        ("packages.0.environmentVariables.0.default", KEY, "secrets", "warning it has a key"),
        ("version", "0.9.0", "versions-agree", "warning it is 0.9.0, and that of its package is 1.0.0"),
    ],
)
def test_one_fault_gives_one_finding(place, value, rule, said):
    keys = [int(key) if key.isdigit() else key for key in place.split(".")]
    found = [each for each in findings_in(changed(keys, value)) if rule in each.rule or each.level == "error"]
    assert [each.rule for each in found] == [f"registry-{rule}"]
    assert f"{found[0].level} {found[0].message}".startswith(said)
    assert KEY not in found[0].message


def mutations():
    places = {place[:length] for place, _ in leaves_of(SOUND) for length in range(1, len(place) + 1)}
    for place in sorted(places, key=str):
        yield from (
            changed(place, value) for value in (GONE, None, 7, True, "", "x y", "x" * 300, [7], {"a": 7})
        )


def test_no_value_of_any_field_breaks_a_requirement(monkeypatch):
    monkeypatch.setattr("mcprig.packaging.server_json.places_in", lambda _: ())  # it is slow
    assert sum(bool(findings_in(document)) for document in mutations()) > 400


def test_what_the_official_schema_refuses_is_an_error(monkeypatch):
    schema = json.loads(reference_data("mcp-registry/server.schema.json").read_text("utf-8"))
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    monkeypatch.setattr("mcprig.packaging.server_json.places_in", lambda _: ())
    assert validator.is_valid(SOUND)
    for document in mutations():
        assert validator.is_valid(document) or any(each.level == "error" for each in findings_in(document))


def test_a_file_with_only_remotes_needs_no_build_and_reads_the_same_with_a_bom_and_crlf(temp):
    text = json.dumps(listing(remotes=[REMOTE], title="x" * 101), indent=2)
    write({"server.json": "\ufeff" + text.replace("\n", "\r\n")})
    finished = ready(env={"PATH": str(temp)})
    assert_unmet(finished, 1, registry_schema="101 characters")
    assert '"title"' in text.splitlines()[finished.findings()[0]["line"] - 1]
    assert items(finished)["registry-starts"]["reason"] == "it lists no package"
    assert items(finished)["registry-namespace"]["status"] == "for_a_person"
