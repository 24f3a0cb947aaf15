"""The generator, held against a validator that is not the one it uses."""

import jsonschema
import pytest
from hypothesis import find, given, settings, strategies as st

from mcprig import UsageError, arguments_for
from mcprig.fuzz.random_choices import RandomChoices
from mcprig.schemas.validate import Schema
from mcprig.schemas.values import ValueMaker

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
FILTER = {
    "anyOf": [
        {"type": "object", "properties": {"not": {"$ref": "#/$defs/filter"}}, "required": ["not"]},
        {"type": "string", "minLength": 1},
    ]
}
MEMBERS = {
    "bounds": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    "fraction": {"type": "number", "multipleOf": 0.25, "minimum": -1},
    "multiple": {"type": "integer", "multipleOf": 7, "exclusiveMinimum": 7, "maximum": 700},
    "pattern": {"type": "string", "pattern": r"^[A-Z]{2}-\d+(/[a-z]+)*$", "minLength": 6},
    "format": {"type": "string", "format": "date-time"},
    "nullable": {"type": ["string", "null"], "maxLength": 3},
    "tuple": {"type": "array", "prefixItems": [STRING, INTEGER], "items": False, "minItems": 2},
    "unique": {"type": "array", "items": {"enum": [1, 2, 3, 4]}, "uniqueItems": True, "minItems": 3},
    "contains": {"type": "array", "items": INTEGER, "contains": {"minimum": 500}, "minContains": 2},
    "recursive": {"$ref": "#/$defs/tree"},
    "recursive union": {"$ref": "#/$defs/filter"},
    "allOf": {"allOf": [{"type": "number", "minimum": 3}, {"type": "integer", "minimum": 5, "maximum": 99}]},
    "oneOf": {"oneOf": [{"type": "integer", "multipleOf": 2}, {"type": "integer", "multipleOf": 3}]},
    "not": {"type": "string", "not": {"const": ""}},
    "map": {
        "type": "object",
        "propertyNames": {"pattern": "^[a-z]+$"},
        "additionalProperties": INTEGER,
        "minProperties": 1,
    },
    "by pattern": {"type": "object", "patternProperties": {"^x-": INTEGER}, "additionalProperties": False},
    "dependent": {
        "type": "object",
        "properties": {"a": STRING, "b": INTEGER},
        "dependentRequired": {"a": ["b"]},
    },
    "condition": {
        "type": "object",
        "properties": {"kind": {"enum": ["a", "b"]}, "size": INTEGER},
        "required": ["kind"],
        "if": {"properties": {"kind": {"const": "a"}}},
        "then": {"required": ["size"]},
        "unevaluatedProperties": False,
    },
}


def holding(member):
    return {
        "type": "object",
        "properties": {"x": member},
        "required": ["x"],
        "$defs": {"tree": TREE, "filter": FILTER},
    }


@pytest.mark.parametrize("name", MEMBERS)
def test_values_are_valid_and_varied(name):
    schema = holding(MEMBERS[name])
    maker, chance = ValueMaker(Schema(schema)), RandomChoices(name)
    made = [maker.arguments(chance) for _ in range(100)]

    assert all(map(jsonschema.Draft202012Validator(schema).is_valid, made))
    assert len(set(map(repr, made))) >= 5


@pytest.mark.parametrize("valid", [True, False])
@pytest.mark.parametrize("name", MEMBERS)
@settings(max_examples=15)
@given(data=st.data())
def test_the_strategy_gives_what_was_asked_for(name, valid, data):
    schema = holding(MEMBERS[name])
    assert (
        jsonschema.Draft202012Validator(schema).is_valid(data.draw(arguments_for(schema, valid=valid)))
        == valid
    )


def test_the_strategy_shrinks():
    schema = {"type": "object", "properties": {"n": INTEGER, "s": STRING}}
    assert find(arguments_for(schema), lambda given: given.get("n", 0) > 41) == {"n": 42}


@pytest.mark.parametrize(
    ("schema", "valid", "says"),
    [
        (holding({"type": "integer", "minimum": 2, "maximum": 1}), True, "none that were tried fit"),
        (holding({"$ref": "https://example.com/a.json"}), True, "hosts fetch nothing"),
        ({"type": "string"}, True, "no object"),
        ({"type": "object"}, False, "forbids nothing"),
    ],
)
def test_a_schema_that_cannot_be_served_is_reported(schema, valid, says):
    with pytest.raises(UsageError, match=says):
        arguments_for(schema, valid=valid)
