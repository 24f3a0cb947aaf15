"""Checks a schema, and validates values against it, offline and in bounded time."""

from __future__ import annotations

from copy import deepcopy
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, json_path
from mcprig.core.regexes import CannotMatch, SharedTimeLimit
from mcprig.core.text import clip, quote
from mcprig.schemas import references
from mcprig.schemas.matching import UNPORTABLE, PatternKeyword, can_run, engine_options, keys_in, quick_match
from mcprig.schemas.walk import Location, resolve, subschemas

if TYPE_CHECKING:  # the import takes 7 ms, so each function does it when it needs it
    import jsonschema_rs

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
_DIALECTS = {
    "draft-04": "http://json-schema.org/draft-04/schema#",
    "draft-06": "http://json-schema.org/draft-06/schema#",
    "draft-07": DRAFT_7,
    "draft/2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft/2020-12": DRAFT_2020,
    "json-schema.org/schema": DRAFT_2020,
}
_MAX_LOOPS = 20


class SchemaDefect(Enum):
    INVALID = auto()
    BAD_REFERENCE = auto()
    TOO_COMPLEX = auto()


class BrokenSchema(Struct, frozen=True):
    defect: SchemaDefect
    message: str


class Schema:
    """A JSON Schema. It honours `$schema`, and otherwise takes the first of `dialects` that it fits.

    Patterns that cannot be run are ignored, as suits a server's schema. With `is_strict`, for a user's
    schema, they raise CannotMatch instead.
    """

    def __init__(
        self,
        source: JsonObject,
        dialects: tuple[str, ...] = (DRAFT_2020, DRAFT_7),
        *,
        is_strict: bool = False,
    ) -> None:
        self.source = source
        self._is_strict = is_strict
        self._patterns = PatternKeyword()
        declared = as_text(source.get("$schema"))
        known = next((uri for name, uri in _DIALECTS.items() if name in declared), None)
        self.unknown_dialect = declared if declared and not known else None
        self._dialects = (known,) if known else dialects
        self._dialect = self._dialects[0]
        self._validators: dict[tuple[bool, Location], jsonschema_rs.Validator] = {}

    @cached_property
    def nodes(self) -> list[tuple[Location, JsonObject]]:
        return subschemas(self.source)

    @cached_property
    def patterns(self) -> list[tuple[Location, str]]:
        return [
            (location, pattern)
            for location, node in self.nodes
            for pattern in (node.get("pattern"), *as_object(node.get("patternProperties")))
            if isinstance(pattern, str)
        ]

    @cached_property
    def problem(self) -> BrokenSchema | None:
        """The reason why this schema cannot be used, if there is one."""
        with SharedTimeLimit():
            return self._find_problem()

    def _find_problem(self) -> BrokenSchema | None:
        import jsonschema_rs

        try:
            if errors := self._meta_errors:
                return BrokenSchema(SchemaDefect.INVALID, errors[0])
            analysis = references.analyze(self.source, self.nodes)
            if analysis.too_complex:
                return BrokenSchema(SchemaDefect.TOO_COMPLEX, "its references expand to too many subschemas")
            if analysis.loop is not None:
                return BrokenSchema(
                    SchemaDefect.BAD_REFERENCE, f"the $ref at {json_path(analysis.loop)} leads only to itself"
                )
            self._validator(formats=False)
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
                return BrokenSchema(SchemaDefect.BAD_REFERENCE, self._describe_reference(error.message))
            return BrokenSchema(SchemaDefect.INVALID, _describe(error))
        except jsonschema_rs.ReferencingError as error:
            return BrokenSchema(SchemaDefect.BAD_REFERENCE, self._describe_reference(str(error)))
        except CannotMatch:
            return BrokenSchema(SchemaDefect.TOO_COMPLEX, "its patterns take too long to compile")
        except (ValueError, RecursionError):
            return BrokenSchema(SchemaDefect.TOO_COMPLEX, "it is nested too deeply")
        return None

    def violation(self, value: Any, *, formats: bool = False, at: Location = ()) -> str | None:
        """Describes the first way in which `value` violates the schema, or its subschema `at`.

        Call this only if `problem` is None.
        """
        if not self.patterns:
            return self._violation(value, formats, at)
        with SharedTimeLimit():
            violation = self._certain_violation(value, formats, at)
        if self._is_strict and self.unchecked and not violation:
            raise self.unchecked
        return violation

    @property
    def unchecked(self) -> CannotMatch | None:
        """The reason why a part of the last value could not be validated, if there is one."""
        return self._patterns.failure

    def _certain_violation(self, value: Any, formats: bool, at: Location) -> str | None:
        """Returns only a violation that holds however the patterns that could not be run would match."""
        patterns = self._patterns
        patterns.failure, patterns.assumes_a_match = None, True
        try:
            self._check_key_patterns(value)
        except CannotMatch as error:
            patterns.failure = error
            return self._without_key_patterns.violation(value, formats=formats, at=at)
        violation = self._violation(value, formats, at)
        patterns.assumes_a_match = False  # under `not`, `oneOf` or `if`, a match can be the fault
        if violation and patterns.failure and not self._violation(value, formats, at):
            return None
        return violation

    @cached_property
    def _without_key_patterns(self) -> Schema:
        source = deepcopy(self.source)
        for _, node in subschemas(source):
            _drop_key_patterns(node)
        return Schema(source, (self._dialect,))

    def _check_key_patterns(self, value: Any) -> None:
        """Raises CannotMatch if `patternProperties`, which the validator runs itself, could be slow."""
        keys = set(keys_in(value)) if self._key_patterns else set()
        for pattern in self._key_patterns:
            if not can_run(pattern) and keys:
                raise CannotMatch(f"{quote(pattern)} in patternProperties is not portable, or can run away")
            for key in keys:
                if quick_match(pattern, key) is None:
                    raise CannotMatch(f"{quote(pattern)} in patternProperties is too slow on {quote(key)}")

    @cached_property
    def _key_patterns(self) -> set[str]:
        nodes = self.nodes if self._is_strict else subschemas(self._usable)
        return {pattern for _, node in nodes for pattern in as_object(node.get("patternProperties"))}

    def _violation(self, value: Any, formats: bool, at: Location) -> str | None:
        import jsonschema_rs

        try:
            validator = self._validator(formats, at)
        except (ValueError, KeyError, jsonschema_rs.ReferencingError):
            return None  # a subschema that cannot stand without the rest
        try:
            if not validator.is_valid(value):
                validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            return _describe(error)
        except ValueError:
            return "$: it is nested too deeply to validate"
        return None

    @cached_property
    def _meta_errors(self) -> list[str]:
        errors = []
        for dialect in self._dialects:
            self._dialect = dialect
            if (message := meta_violation(self._usable, dialect)) is None:
                return []
            errors.append(message)
        return errors

    @cached_property
    def _usable(self) -> JsonObject:
        """The schema without the patterns that cannot be run here, some of which JavaScript can run."""
        if all(can_run(pattern) for _, pattern in self.patterns):
            return self.source
        usable = deepcopy(self.source)
        for _, node in subschemas(usable):
            if not can_run(pattern := as_text(node.get("pattern"))):
                del node["pattern"]
                if self._is_strict:
                    node[UNPORTABLE] = pattern
            if not all(map(can_run, as_object(node.get("patternProperties")))):
                _drop_key_patterns(node)
        return usable

    @cached_property
    def checkable(self) -> Schema:
        """The schema without its bad references, so that the rest of it is still enforced."""
        if self.problem is None or self.problem.defect is not SchemaDefect.BAD_REFERENCE:
            return self
        source = deepcopy(self.source)
        nodes = subschemas(source)
        for _, node in nodes:
            if resolve(source, node.get("$ref")) is None:
                node.pop("$ref", None)
        for _ in range(_MAX_LOOPS):
            loop = references.analyze(source, nodes).loop
            if loop is None or dict(nodes)[loop].pop("$ref", None) is None:
                break
        return Schema(source, self._dialects)

    def _validator(self, formats: bool, at: Location = ()) -> jsonschema_rs.Validator:
        import jsonschema_rs

        if (formats, at) not in self._validators:
            schema: Any = self._usable
            for step in at:
                schema = schema[step]
            if at and any("$ref" in node for _, node in subschemas(schema)):
                definitions = self._usable.keys() & {"$defs", "definitions"}
                schema = {key: self._usable[key] for key in sorted(definitions)} | schema
            self._validators[formats, at] = jsonschema_rs.validator_for(
                schema | {"$schema": self._dialect},
                validate_formats=formats,
                pattern_options=engine_options(),
                keywords=self._patterns.keywords() if self.patterns else None,
                offline=True,
            )
        return self._validators[formats, at]

    def _describe_reference(self, message: str) -> str:
        for location, node in self.nodes:
            reference = as_text(node.get("$ref"))
            document, _, fragment = reference.partition("#")
            if reference and (document or fragment) in message:
                reason = (
                    "points outside the schema, and hosts fetch nothing" if document else "points at nothing"
                )
                return f"$ref {quote(reference)} at {json_path(location)} {reason}"
        return clip(message)


def _drop_key_patterns(node: JsonObject) -> None:
    if node.pop("patternProperties", None):
        node.pop("additionalProperties", None)
        node.pop("unevaluatedProperties", None)


def meta_violation(schema: JsonObject, dialect: str) -> str | None:
    import jsonschema_rs

    try:
        jsonschema_rs.meta.validate(schema | {"$schema": dialect})
    except jsonschema_rs.ValidationError as error:
        if error.instance_path[-1:] == ["type"]:
            return f"{json_path(error.instance_path)}: {quote(error.instance)} is not a JSON Schema type"
        return _describe(error)
    return None


def fits_format(text: str, name: str) -> bool:
    return _format_validator(name).is_valid(text)


@lru_cache
def _format_validator(name: str) -> jsonschema_rs.Validator:
    import jsonschema_rs

    return jsonschema_rs.validator_for({"format": name}, validate_formats=True)


def _describe(error: jsonschema_rs.ValidationError) -> str:
    message = error.message
    if len(message) > 200:  # the message starts with the whole value, and ends with what is wrong
        message = f"{clip(message, 80)} {message[-100:].partition(' ')[2]}"
    return f"{json_path(error.instance_path)}: {message}"
