"""Our message shapes, and the rules that complete them, against the official schemas."""

import json
from copy import deepcopy

import jsonschema_rs
import pytest

from mcprig.core.catalog import Identity, ListKind
from mcprig.core.evidence import Connected, Exchange, Frame, ListEnd, Listing, Opened
from mcprig.core.limits import Limits
from mcprig.core.protocol import MODERN, REVISIONS, since
from mcprig.core.secrets import Redactor
from mcprig.core.target import TransportKind
from mcprig.rules import Grader
from mcprig.rules.context import ServerRuleState
from tests.rules.records import asked, found, frame
from tests.support import reference_data

RESULTS = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
}
# Optional detail that no host acts on, and serverInfo in _meta, which is a SHOULD and so a warning.
NOT_HELD = ("tasks", "$schema", "io.modelcontextprotocol/serverInfo")
NOT_HELD_IN_A_QUESTION = {"_meta", "task", "tools", "toolChoice"}
TEXT = {
    "resultType": "complete",
    "mimeType": "a/b",
    "data": "AAAA",
    "blob": "AAAA",
    "$schema": "http://json-schema.org/schema",
}


def fullest(schema, definitions, revision, name="", branch=0):
    """A valid value with every optional field."""
    if "$ref" in schema:
        return fullest(definitions[schema["$ref"].rpartition("/")[2]], definitions, revision, name, branch)
    if "anyOf" in schema:
        return fullest(schema["anyOf"][branch % len(schema["anyOf"])], definitions, revision, name, branch)
    if "const" in schema or "enum" in schema:
        return schema.get("const") or schema["enum"][0]
    if schema.get("type") == "object":
        members = schema.get("properties", {}).items()
        return {key: fullest(member, definitions, revision, key, branch) for key, member in members}
    if schema.get("type") == "array":
        return [fullest(schema["items"], definitions, revision, name, branch)]
    text = revision if "Version" in name else TEXT.get(name, "a:b")
    return {"string": text, "boolean": False}.get(str(schema.get("type")), 1)


def mutations(value, path=()):
    """Each place, with each way to spoil it."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in NOT_HELD:
            wrong = (
                None,
                "text" if not isinstance(member, str) else 5,
                *([...] if isinstance(value, dict) else []),
            )
            yield from (((*path, key), replacement) for replacement in wrong)
            if isinstance(member, dict | list):
                yield from mutations(member, (*path, key))


def mutated(value, path, replacement):
    copy = holder = deepcopy(value)
    for key in path[:-1]:
        holder = holder[key]
    if replacement is ...:
        del holder[path[-1]]
    else:
        holder[path[-1]] = replacement
    return copy


def errors_in(method, result, revision):
    def exchange_of(method, result):
        request = Frame(0, True, b"", {"id": 1, "method": method})
        exchange = Exchange(request, method, {}, revision)
        exchange.answer_with(Frame(0, False, b"", {"result": result}))
        return exchange

    exchange = exchange_of(method, result)
    is_opening = method in ("initialize", "server/discover")
    identity = Identity(name="a", version="1", protocol=revision, transport=TransportKind.STDIO)
    plain = {
        "protocolVersion": revision,
        "supportedVersions": [revision],
        "capabilities": {},
        "serverInfo": {"name": "a", "version": "1"},
    }
    opened = Opened(identity, exchange if is_opening else exchange_of("initialize", plain), 0)
    records = [Connected(0, TransportKind.STDIO), opened, exchange]
    for kind in ListKind:
        if kind.method == method and isinstance(items := result.get(kind.field), list):
            records.append(
                Listing(
                    kind, [item for item in items if isinstance(item, dict)], [exchange], ListEnd.COMPLETE
                )
            )
    grader = Grader(ServerRuleState(Redactor({}), Limits()), review_catalog=True)
    return [finding.message for finding in grader.grade(records) if finding.level == "error"]


@pytest.mark.parametrize("revision", REVISIONS)
def test_we_refuse_what_the_official_schema_refuses(revision):
    official = json.loads(reference_data(f"mcp-schema/{revision}.json").read_text())
    key = "$defs" if "$defs" in official else "definitions"
    tried = 0
    for method, name in RESULTS.items():
        if name not in official[key]:
            continue
        validator = jsonschema_rs.validator_for(
            official | {"$ref": f"#/{key}/{name}"}, validate_formats=False, offline=True
        )
        for branch in range(5):
            valid = fullest(official[key][name], official[key], revision, branch=branch)
            for tool in valid.get("tools", ()):
                tool.get("outputSchema", {}).setdefault("type", "object")
            assert validator.is_valid(valid)
            assert errors_in(method, valid, revision) == []
            for path, replacement in mutations(valid):
                spoiled = mutated(valid, path, replacement)
                tried += 1
                if not validator.is_valid(spoiled):
                    assert errors_in(method, spoiled, revision), (method, path, replacement)
                elif replacement is ...:  # and we never require what it leaves optional
                    assert errors_in(method, spoiled, revision) == [], (method, path)
    assert tried > 1000


def errors_in_a_question(method, params, revision):
    if revision in MODERN:
        result = {
            "resultType": "input_required",
            "inputRequests": {"q": {"method": method, "params": params}},
        }
        record = asked(result=result)
    else:
        record = frame(id=1, method=method, params=params)
    return found("message-schema", record, revision=revision)


@pytest.mark.parametrize("revision", since("2025-06-18"))
def test_we_refuse_the_questions_that_the_official_schema_refuses(revision):
    official = json.loads(reference_data(f"mcp-schema/{revision}.json").read_text())
    key = "$defs" if "$defs" in official else "definitions"
    definitions, tried = official[key], 0
    fields = [
        fullest(definitions["PrimitiveSchemaDefinition"], definitions, revision, branch=branch)
        for branch in range(8)
    ]
    for method, name in (
        ("elicitation/create", "ElicitRequest"),
        ("sampling/createMessage", "CreateMessageRequest"),
    ):
        shape = definitions[name]["properties"]["params"]
        validator = jsonschema_rs.validator_for(official | shape, validate_formats=False, offline=True)
        for branch in range(2):
            valid = fullest(shape, definitions, revision, branch=branch)
            if "requestedSchema" in valid:
                valid["requestedSchema"]["properties"] = {
                    str(place): each for place, each in enumerate(fields)
                }
            assert validator.is_valid(valid)
            assert errors_in_a_question(method, valid, revision) == []
            for path, replacement in mutations(valid):
                if NOT_HELD_IN_A_QUESTION.intersection(path) or "content" in path[:-1]:
                    continue
                spoiled = mutated(valid, path, replacement)
                tried += 1
                if not validator.is_valid(spoiled):
                    assert errors_in_a_question(method, spoiled, revision), (path, replacement)
                elif replacement is ...:
                    assert errors_in_a_question(method, spoiled, revision) == [], path
    assert tried > 100
