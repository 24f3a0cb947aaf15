"""Is each tool's name, description and schema one that a host can use?"""

import re
from collections.abc import Iterator

from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, json_path
from mcprig.core.protocol import MODERN, since
from mcprig.core.regexes import CannotMatch, SharedTimeLimit, within_limit
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.schemas.matching import pattern_compiles
from mcprig.schemas.patterns import runaway_input
from mcprig.schemas.validate import Schema, SchemaDefect
from mcprig.schemas.walk import IN_PLACE, Location
from mcprig.wire.headers import annotation_faults

NAME_FORMAT = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_MAX_MEMBERS = 100
_FIELDS = ("inputSchema", "outputSchema")
_SHARES_PROPERTIES = IN_PLACE | {"$ref", "patternProperties"}


def schemas_of(tool: JsonObject, context: RuleContext) -> Iterator[tuple[str, Schema]]:
    for field in _FIELDS:
        if isinstance(tool.get(field), dict):
            yield field, context.server.schemas.get(tool[field], context.revision)


def _without_place(message: str) -> str:
    """The same mistake in another property or tool has the same cause."""
    return re.sub(r"\$[.\[]\S*", "", message)


TOOL_NAME_FORMAT = ProtocolRule(
    "tool-name-format",
    "A tool's name is 1 to 128 of A-Z, a-z, 0-9, _, . and -.",
    WARNING,
    "Rename the tool, and put its display name in title.",
    spec="server/tools#tool-names",
    revisions=since("2025-11-25"),
)


@TOOL_NAME_FORMAT.on(topics.TOOL)
def _tool_name_format(tool: JsonObject, context: RuleContext) -> Violations:
    name = tool.get("name")
    if isinstance(name, str) and not NAME_FORMAT.fullmatch(name):
        forbidden = NAME_FORMAT.sub("", name)
        yield Violation(
            f"the name has {quote(forbidden[0])}" if forbidden else f"the name is {len(name)} characters long"
        )


TOOL_DESCRIPTION = ProtocolRule(
    "tool-description",
    "A tool has a description.",
    WARNING,
    "Say what the tool does and when to use it. It is all that a model has to go on.",
    spec="server/tools#tool",
    exceptions="An empty string, which the Python SDKs send when there is no docstring, is info.",
)


@TOOL_DESCRIPTION.on(topics.TOOL)
def _tool_description(tool: JsonObject, context: RuleContext) -> Violations:
    if tool.get("description") == "":
        yield Violation("the description is empty", cause="empty", level=INFO)
    elif not as_text(tool.get("description")).strip():
        yield Violation("the tool has no description")


def _schema_faults(tool: JsonObject, field: str, must_be_object: bool, context: RuleContext) -> Violations:
    source = tool.get(field)
    if not isinstance(source, dict):
        yield Violation(f"{field} is {'not an object' if field in tool else 'missing'}", cause="absent")
        return
    schema = context.server.schemas.get(source, context.revision)
    properties = as_object(source.get("properties"))
    booleans = [name for name, member in properties.items() if isinstance(member, bool)]
    if must_be_object and source.get("type") != "object":
        yield Violation(f'{field} lacks "type": "object": it is {quote(source)}', cause="type")
    elif schema.problem and schema.problem.defect is not SchemaDefect.BAD_REFERENCE:
        message = schema.problem.message
        yield Violation(f"{field} is not a usable JSON Schema: {message}", cause=_without_place(message))
    elif booleans and not context.is_modern:
        message = (
            f"in {field}, the schema of {quote(booleans[0])} is a boolean, which {context.revision} forbids"
        )
        yield Violation(message, cause="boolean", fix="Write {} for a property that takes anything.")
    elif schema.unknown_dialect:
        message = f"{field} names the unknown dialect {quote(schema.unknown_dialect)}"
        yield Violation(message, cause="dialect", level=WARNING, fix="Leave out $schema, and write 2020-12.")


INPUT_SCHEMA_VALID = ProtocolRule(
    "input-schema-valid",
    'inputSchema has "type": "object", and is valid JSON Schema in its dialect.',
    ERROR,
    "Correct the schema: one bad tool makes a host drop them all. If a library generates it, check that "
    "the library's version suits the SDK.",
    spec="basic#json-schema-usage",
    exceptions="An unknown $schema is a warning.",
)


@INPUT_SCHEMA_VALID.on(topics.TOOL)
def _input_schema_valid(tool: JsonObject, context: RuleContext) -> Violations:
    return _schema_faults(tool, "inputSchema", True, context)


OUTPUT_SCHEMA_VALID = ProtocolRule(
    "output-schema-valid",
    'outputSchema is valid JSON Schema in its dialect, with "type": "object" before 2026-07-28.',
    ERROR,
    "Correct the schema, or leave it out. Wrap a result that is not an object in one.",
    spec="server/tools#output-schema",
    revisions=since("2025-06-18"),
    exceptions="An unknown $schema is a warning.",
)


@OUTPUT_SCHEMA_VALID.on(topics.TOOL)
def _output_schema_valid(tool: JsonObject, context: RuleContext) -> Violations:
    if "outputSchema" in tool:
        yield from _schema_faults(tool, "outputSchema", not context.is_modern, context)


SCHEMA_REFS_RESOLVE = ProtocolRule(
    "schema-refs-resolve",
    "Every $ref resolves inside its schema, and none leads only back to itself.",
    WARNING,
    "Put the definition under $defs in the same schema. Until then, that part of a value goes unchecked.",
    spec="basic#ref-resolution",
    legacy_spec="basic#json-schema-usage",
)


@SCHEMA_REFS_RESOLVE.on(topics.TOOL)
def _schema_refs_resolve(tool: JsonObject, context: RuleContext) -> Violations:
    for field, schema in schemas_of(tool, context):
        if schema.problem and schema.problem.defect is SchemaDefect.BAD_REFERENCE:
            message = f"in {field}, {schema.problem.message}"
            yield Violation(message, cause=_without_place(schema.problem.message))


SCHEMA_CONSISTENT = ProtocolRule(
    "schema-consistent",
    "Required names exist, defaults and enum members fit their own schema, and no enum is empty.",
    WARNING,
    "Make the schema agree with itself. Models copy defaults, and some model APIs refuse the rest.",
    spec="basic#json-schema-usage",
    exceptions="A default of null, which the Python SDKs write for `x: int = None`, is info.",
)


@SCHEMA_CONSISTENT.on(topics.TOOL)
def _schema_consistent(tool: JsonObject, context: RuleContext) -> Violations:
    for field, schema in schemas_of(tool, context):
        if schema.problem:
            continue
        for location, node in schema.nodes:
            for fault, cause, level in _contradictions(schema, location, node):
                yield Violation(f"in {field} at {json_path(location)}, {fault}", cause=cause, level=level)


def _contradictions(schema: Schema, location: Location, node: JsonObject) -> Iterator[tuple[str, str, Level]]:
    has_all_properties = "properties" in node and _SHARES_PROPERTIES.isdisjoint((*location[-2:], *node))
    if has_all_properties:
        for name in as_list(node.get("required")):
            if name not in node["properties"]:
                yield f"{quote(name)} is required but is not a property", "required", WARNING
    for member in as_list(node.get("enum", [node["const"]] if "const" in node else []))[:_MAX_MEMBERS]:
        if member is not None and (violation := schema.violation(member, at=location)):
            yield f"a listed value does not fit: {violation.removeprefix('$: ')}", "member", WARNING
            break
    if node.get("enum") == []:
        yield "the enum is empty", "enum", WARNING
    elif "default" in node and (violation := schema.violation(node["default"], at=location)):
        level = INFO if node["default"] is None else WARNING
        yield f"the default does not fit: {violation.removeprefix('$: ')}", f"default {level}", level


SCHEMA_PATTERNS_SAFE = ProtocolRule(
    "schema-patterns-safe",
    "Each pattern in a schema compiles everywhere, and cannot backtrack catastrophically.",
    WARNING,
    "Rewrite the pattern so that a text can match it in only one way: (a+)+ is a+.",
    spec="basic#json-schema-usage",
)


@SCHEMA_PATTERNS_SAFE.on(topics.TOOL)
def _schema_patterns_safe(tool: JsonObject, context: RuleContext) -> Violations:
    for field, schema in schemas_of(tool, context):
        try:
            with SharedTimeLimit():
                violations = [
                    _pattern_violation(field, location, pattern) for location, pattern in schema.patterns
                ]
        except CannotMatch:
            fix = "Use fewer, or simpler ones."
            violations = [Violation(f"the patterns in {field} take too long to read", fix=fix)]
        yield from filter(None, violations)


def _pattern_violation(field: str, location: Location, pattern: str) -> Violation | None:
    where = f"in {field} at {json_path(location)}, the pattern {quote(pattern)}"
    if not pattern_compiles(pattern):
        fix = "Keep to the regular expressions that ECMA-262 accepts with the u flag."
        return Violation(f"{where} is not a portable regular expression", cause=pattern, fix=fix)
    if repeated_text := within_limit(pattern, lambda _: runaway_input(pattern)):
        message = f"{where} backtracks catastrophically: a long run of {quote(repeated_text)} can hang a host"
        return Violation(message, cause=pattern)
    return None


HEADER_ANNOTATIONS_VALID = ProtocolRule(
    "header-annotations-valid",
    "x-mcp-header is a unique header name, on a string, integer or boolean reached through properties.",
    ERROR,
    "Correct or remove the annotation: an HTTP client must drop the tool.",
    spec="server/tools#x-mcp-header",
    revisions=MODERN,
)


@HEADER_ANNOTATIONS_VALID.on(topics.TOOL)
def _header_annotations_valid(tool: JsonObject, context: RuleContext) -> Violations:
    return map(Violation, annotation_faults(tool))


ANNOTATIONS_CONSISTENT = ProtocolRule(
    "annotations-consistent",
    "A tool is not marked both read-only and destructive.",
    WARNING,
    "Keep the hint that is true. Hosts skip their confirmation for a read-only tool.",
    spec="schema#toolannotations",
    revisions=since("2025-03-26"),
)


@ANNOTATIONS_CONSISTENT.on(topics.TOOL)
def _annotations_consistent(tool: JsonObject, context: RuleContext) -> Violations:
    hints = as_object(tool.get("annotations"))
    if hints.get("readOnlyHint") is True and hints.get("destructiveHint") is True:
        yield Violation("readOnlyHint and destructiveHint are both true")
