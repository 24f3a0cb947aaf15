"""A change that is safe for an input breaks an output, and the other way round."""

import pytest

from mcprig.changes.catalogs import list_changes
from mcprig.core.catalog import ListKind

STRING, NULLABLE = {"type": "string"}, {"anyOf": [{"type": "string"}, {"type": "null"}]}


def holding(member, required=()):
    return {
        "type": "object",
        "properties": {"x": member} if member is not None else {},
        "required": list(required),
    }


def changes(old, new, kind=ListKind.TOOLS):
    return list(list_changes(kind, *({item["name"]: item for item in side} for side in (old, new))))


def breaks(field, old, new):
    found = changes([{"name": "t", field: old}], [{"name": "t", field: new}])
    assert found
    return any(change.breaking for change in found)


def tree(leaf):
    node = {
        "type": "object",
        "properties": {"leaf": leaf, "kids": {"type": "array", "items": {"$ref": "#/$defs/n"}}},
    }
    return holding({"$ref": "#/$defs/n"}) | {"$defs": {"n": node}}


def shapes(*names):
    return holding({"oneOf": [holding({"const": name}, ["x"]) for name in names]})


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (holding(STRING), holding(STRING, ["x"])),
        (holding({"type": "number"}), holding({"type": "integer"})),
        (holding(NULLABLE), holding(STRING)),
        (holding({}), holding(STRING)),
        (holding({"enum": ["a", "b"]}), holding({"const": "a"})),
        (holding(STRING), holding({"enum": ["a"]})),
        (holding({"maximum": 9}), holding({"maximum": 5})),
        (holding({"minimum": 0}), holding({"exclusiveMinimum": 0})),
        (holding({"multipleOf": 2}), holding({"multipleOf": 4})),
        (holding(STRING), holding(STRING | {"minLength": 1})),
        (holding(STRING), holding(STRING | {"pattern": "^a"})),
        (holding({"type": "array", "items": NULLABLE}), holding({"type": "array", "items": STRING})),
        (holding(holding(STRING)), holding(holding(STRING, ["x"]))),
        (tree(NULLABLE), tree(STRING)),
        (shapes("a", "b", "c"), shapes("c", "b")),
    ],
)
def test_narrowing_breaks_callers_and_widening_breaks_readers(wide, narrow):
    assert breaks("inputSchema", wide, narrow) is True
    assert breaks("inputSchema", narrow, wide) is False
    assert breaks("outputSchema", wide, narrow) is False
    assert breaks("outputSchema", narrow, wide) is True


@pytest.mark.parametrize("field", ["inputSchema", "outputSchema"])
def test_what_is_the_same_in_both_directions(field):
    assert breaks(field, holding(STRING), holding(None))
    assert not breaks(field, holding(None), holding(STRING))
    assert breaks(field, holding(STRING), holding({"type": "integer"}))
    assert not breaks(field, holding(STRING), holding(STRING | {"description": "New words."}))
    assert breaks(field, holding(None), holding(STRING, ["x"])) == (field == "inputSchema")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (holding(NULLABLE), holding({"type": ["null", "string"], "title": "X"})),
        (holding({"enum": ["a", "b"]}), holding({"anyOf": [{"const": "b"}, {"const": "a"}]})),
        (holding(STRING), holding({"allOf": [{"$ref": "#/$defs/s"}]}) | {"$defs": {"s": STRING}}),
        (shapes("a", "b"), shapes("b", "a")),
        (holding({"anyOf": [{"type": "integer"}, {"type": "number"}]}), holding({"type": "number"})),
        (holding({"type": "integer", "minimum": 1}), holding({"type": "integer", "exclusiveMinimum": 0})),
        (holding({"type": "integer"}), holding({"type": "integer", "maximum": 2**53 - 1})),
    ],
)
def test_another_spelling_of_the_same_schema_is_no_change(one, other):
    assert changes([{"name": "t", "inputSchema": one}], [{"name": "t", "inputSchema": other}]) == []


def test_tools_that_come_go_and_change():
    old = [
        {"name": "a", "description": "Adds."},
        {"name": "b"},
        {"name": "c", "annotations": {"readOnlyHint": True}},
    ]
    new = [{"name": "sum", "description": "Adds."}, {"name": "c", "description": "New."}, {"name": "d"}]
    assert [(change.breaking, change.subject, change.message) for change in changes(old, new)] == [
        (True, "a", "it was renamed to sum"),
        (True, "b", "it was removed"),
        (False, "c", "its description changed"),
        (True, "c", "readOnlyHint went from true to false"),
        (False, "d", "it was added"),
    ]


def test_a_prompts_newly_required_argument_breaks():
    old, new = (
        [{"name": "p", "arguments": [{"name": "a", "required": required}]}] for required in (False, True)
    )
    assert [
        change.breaking
        for change in changes(old, new, ListKind.PROMPTS) + changes(new, old, ListKind.PROMPTS)
    ] == [True, False]
