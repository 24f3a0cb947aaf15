"""Checking a schema, and checking values against it, in bounded time and offline."""

from __future__ import annotations

import re
from copy import deepcopy
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject, as_object, as_text, json_path
from mcprig.core.lazy import LazyModule
from mcprig.core.text import clip, quote
from mcprig.schemas import references
from mcprig.schemas.patterns import runaway_input
from mcprig.schemas.walk import Location, resolve, subschemas

if TYPE_CHECKING:
    import jsonschema_rs
else:
    jsonschema_rs = LazyModule("jsonschema_rs")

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
_MOST_BACKTRACKS = 10_000
_MOST_LOOPS = 20


class Defect(Enum):
    INVALID = auto()
    BAD_REFERENCE = auto()
    TOO_COMPLEX = auto()


class Problem(Struct, frozen=True):
    defect: Defect
    message: str


class Schema:
    """A server's schema. It honours `$schema`, and otherwise takes the first of `dialects` that it fits."""

    def __init__(self, source: JsonObject, dialects: tuple[str, ...] = (DRAFT_2020, DRAFT_7)) -> None:
        self.source = source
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
    def problem(self) -> Problem | None:
        """Why this schema cannot be used."""
        try:
            if complaints := self._meta_complaints:
                return Problem(Defect.INVALID, complaints[0])
            wiring = references.wiring(self.source, self.nodes)
            if wiring.too_complex:
                return Problem(Defect.TOO_COMPLEX, "its references expand to too many subschemas")
            if wiring.loop is not None:
                return Problem(
                    Defect.BAD_REFERENCE, f"the $ref at {json_path(wiring.loop)} leads only to itself"
                )
            self._validator(formats=False)
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
                return Problem(Defect.BAD_REFERENCE, self._describe_reference(error.message))
            return Problem(Defect.INVALID, _describe(error))
        except jsonschema_rs.ReferencingError as error:
            return Problem(Defect.BAD_REFERENCE, self._describe_reference(str(error)))
        except (ValueError, RecursionError):
            return Problem(Defect.TOO_COMPLEX, "it is nested too deeply")
        return None

    def violation(self, value: Any, *, formats: bool = False, at: Location = ()) -> str | None:
        """The first way in which `value` breaks the schema, or the subschema `at`. Needs no `problem`."""
        try:
            validator = self._validator(formats, at)
        except (ValueError, KeyError, jsonschema_rs.ReferencingError):
            return None  # a subschema that cannot stand without the rest
        try:
            if not validator.is_valid(value):
                validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            # The engine gave up on a pattern, which says nothing about the value.
            return None if "backtracking" in error.message[-60:] else _describe(error)
        except ValueError:
            return "$: it is nested too deeply to validate"
        return None

    @cached_property
    def _meta_complaints(self) -> list[str]:
        complaints = []
        for dialect in self._dialects:
            self._dialect = dialect
            if (complaint := meta_violation(self._usable, dialect)) is None:
                return []
            complaints.append(complaint)
        return complaints

    @cached_property
    def _usable(self) -> JsonObject:
        """The schema less the patterns that cannot be run here, some of which JavaScript can."""
        if all(_can_run(pattern) for _, pattern in self.patterns):
            return self.source
        usable = deepcopy(self.source)
        for _, node in subschemas(usable):
            if not _can_run(as_text(node.get("pattern"))):
                del node["pattern"]
            if not all(map(_can_run, as_object(node.get("patternProperties")))):
                for keyword in ("patternProperties", "additionalProperties", "unevaluatedProperties"):
                    node.pop(keyword, None)
        return usable

    @cached_property
    def checkable(self) -> Schema:
        """The schema less its bad references, so that one of them does not excuse everything else."""
        if self.problem is None or self.problem.defect is not Defect.BAD_REFERENCE:
            return self
        source = deepcopy(self.source)
        nodes = subschemas(source)
        for _, node in nodes:
            if resolve(source, node.get("$ref")) is None:
                node.pop("$ref", None)
        for _ in range(_MOST_LOOPS):
            loop = references.wiring(source, nodes).loop
            if loop is None or dict(nodes)[loop].pop("$ref", None) is None:
                break
        return Schema(source, self._dialects)

    def _validator(self, formats: bool, at: Location = ()) -> jsonschema_rs.Validator:
        if (formats, at) not in self._validators:
            schema: Any = self._usable
            for step in at:
                schema = schema[step]
            if at and any("$ref" in node for _, node in subschemas(schema)):
                schema = {
                    key: self._usable[key] for key in ("$defs", "definitions") if key in self._usable
                } | schema
            self._validators[formats, at] = jsonschema_rs.validator_for(
                schema | {"$schema": self._dialect},
                validate_formats=formats,
                pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_MOST_BACKTRACKS),
                offline=True,
            )
        return self._validators[formats, at]

    def _describe_reference(self, complaint: str) -> str:
        for location, node in self.nodes:
            reference = as_text(node.get("$ref"))
            document, _, fragment = reference.partition("#")
            if reference and (document or fragment) in complaint:
                fault = (
                    "points outside the schema, and hosts fetch nothing" if document else "points at nothing"
                )
                return f"$ref {quote(reference)} at {json_path(location)} {fault}"
        return clip(complaint)


def meta_violation(schema: JsonObject, dialect: str) -> str | None:
    try:
        jsonschema_rs.meta.validate(schema | {"$schema": dialect})
    except jsonschema_rs.ValidationError as error:
        if error.instance_path[-1:] == ["type"]:
            return f"{json_path(error.instance_path)}: {quote(error.instance)} is not a JSON Schema type"
        return _describe(error)
    return None


@lru_cache(maxsize=1024)
def pattern_compiles(pattern: str) -> bool:
    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return True


def _can_run(pattern: str) -> bool:
    """Only lookarounds and back-references make this engine backtrack, and then on every string anew."""
    backtracks = re.search(r"\(\?<?[=!]|\\[1-9k]", pattern)
    return pattern_compiles(pattern) and not (backtracks and runaway_input(pattern))


def fits_format(text: str, name: str) -> bool:
    return _format_validator(name).is_valid(text)


@lru_cache
def _format_validator(name: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for({"format": name}, validate_formats=True)


def _describe(error: jsonschema_rs.ValidationError) -> str:
    message = error.message
    if len(message) > 200:  # it starts with the whole value, and ends with what is wrong
        message = f"{clip(message, 80)} {message[-100:].partition(' ')[2]}"
    return f"{json_path(error.instance_path)}: {message}"
