"""A call's form holds every value of its schema."""

import json

import pytest

from mcprig.core.errors import UsageError
from mcprig.fuzz.random_choices import RandomChoices
from mcprig.schemas.validate import Schema
from mcprig.schemas.values import ValueMaker
from mcprig.web.server.form_fields import fields_of
from mcprig.web.server.schema_form import arguments_from, typed_for

TEXT, NULL = {"type": "string"}, {"type": "null"}
DEFINITIONS = {
    "Size": {"enum": ["s", "", "null"]},
    "Tree": {"type": "object", "properties": {"name": TEXT, "left": {"$ref": "#/$defs/Tree"}}},
    "Loop": {"$ref": "#/$defs/Loop"},
}
CAT, DOG = ({"type": "object", "properties": {"is": {"const": name}, name: TEXT}} for name in ("cat", "dog"))
KINDS = [
    ("text", TEXT),
    ("text", {}),
    ("text", True),
    ("text", {"type": ["string", "integer", "null"]}),
    ("number", {"anyOf": [{"type": "number"}, NULL]}),
    ("choice", {"type": ["boolean", "null"]}),
    ("choice", {"anyOf": [{"$ref": "#/$defs/Size"}, NULL]}),
    ("choice", {"oneOf": [{"const": "1"}, {"const": 1}, {"const": {"a": []}}]}),
    ("choice", {"allOf": [{"$ref": "#/$defs/Size"}]}),
    ("lines", {"type": "array", "items": TEXT}),
    ("lines", {"type": ["array", "null"], "items": {"type": "integer"}}),
    ("group", {"$ref": "#/$defs/Tree"}),
    ("group", {"oneOf": [CAT, DOG, NULL]}),
    ("group", {"allOf": [CAT, {"properties": {"age": {"type": "integer"}}}]}),
    ("json", {"type": "object"}),
    ("json", {"type": "array", "items": CAT}),
]


def schema_of(node, name="a"):
    return {"type": "object", "properties": {name: node}, "required": [name], "$defs": DEFINITIONS}


@pytest.mark.parametrize(("kind", "node"), KINDS)
def test_generated_arguments_come_back_as_they_were(kind, node):
    schema = schema_of(node) | {"$defs": {name: DEFINITIONS[name] for name in ("Size", "Tree")}}
    fields, maker = fields_of(schema), ValueMaker(Schema(schema))

    assert [field.kind for field in fields] == [kind]
    for seed in range(40):
        arguments = maker.arguments(RandomChoices(str(seed)))
        back = arguments_from(fields, typed_for(fields, arguments))
        assert json.dumps(back, sort_keys=True) == json.dumps(arguments, sort_keys=True)


@pytest.mark.parametrize("name", ["", "more", "a/b", "a.b[0]", 'say "é"\n', "%2F"])
def test_an_odd_name_has_a_field_of_its_own(name):
    inner = {"type": "object", "properties": {"b": TEXT}}
    fields = fields_of({"properties": {name: TEXT, "a": inner}})
    typed = typed_for(fields, arguments := {name: "x", "a": {"b": "y"}})

    assert sorted(typed.values()) == ["x", "y"]
    assert arguments_from(fields, typed) == arguments


@pytest.mark.parametrize(
    "node", [{"$ref": "#/$defs/Loop"}, {"$ref": "#"}, {"$ref": 7}, {"enum": 1}, [], False]
)
def test_a_broken_schema_still_takes_json(node):
    assert arguments_from(fields_of(schema_of(node)), {"as/a": "json", "json/a": "[1]", "arg/a": "[1]"}) == {
        "a": [1]
    }


def test_numbers_are_read_as_people_write_them():
    fields = fields_of(schema_of({"type": "number"}))
    written = {" 007 ": 7, "+5": 5, "-.5": -0.5, "0": 0, "0.10": 0.1, "1e3": 1000, "9" * 30: int("9" * 30)}

    assert {text: arguments_from(fields, {"arg/a": text})["a"] for text in written} == written
    with pytest.raises(UsageError, match="a takes a number"):
        arguments_from(fields, {"arg/a": "1,5"})
