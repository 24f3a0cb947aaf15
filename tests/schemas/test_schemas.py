import pytest
from hypothesis import given, strategies as st

from mcprig.schemas.arguments import invalid_variants, parse_arguments
from mcprig.schemas.examples import example_for
from mcprig.schemas.patterns import runaway_input
from mcprig.schemas.validate import DRAFT_7, DRAFT_2020, Schema, SchemaDefect

TREE = {
    "type": "object",
    "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
    "required": ["children"],
}
KEYWORDS = (
    "type properties required items prefixItems anyOf allOf oneOf enum const default $ref if then not pattern"
)
KEYWORDS += (
    " minimum exclusiveMaximum multipleOf minLength maxItems minItems minProperties dependentRequired x"
)
ANY_SCHEMA = st.recursive(
    st.sampled_from(
        [None, True, 0, 3, -1.5, 10**30, "object", "array", "string", "integer", "#", "#/x", "x", "("]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
)


def taking(member):
    return Schema({"type": "object", "properties": {"x": member}, "required": ["x"], "$defs": {"tree": TREE}})


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ({"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5}, 15),
        ({"type": "integer", "maximum": -3}, -3),
        ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, 0.5),
        ({"type": "string", "format": "date"}, "2024-01-15"),
        ({"type": "string", "minLength": 9}, "examplexx"),
        ({"type": "string", "pattern": r"^[A-Z]{2}-\d+$", "minLength": 6}, "AA-000"),
        ({"type": "string", "examples": ["Oslo"], "default": "Rome"}, "Oslo"),
        ({"type": "integer", "default": "wrong"}, 1),
        ({"anyOf": [{"type": "null"}, {"enum": ["on", "off"]}]}, "on"),
        ({"type": ["null", "boolean"]}, False),
        ({"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True}, [1, 2, 0]),
        ({"type": "array", "prefixItems": [{"const": "a"}, {"type": "number"}], "items": False}, ["a", 1]),
        (
            {"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"required": ["b"]}]},
            {"a": 1, "b": "example"},
        ),
        (
            {"type": "object", "minProperties": 1, "additionalProperties": {"type": "boolean"}},
            {"key1": False},
        ),
    ],
)
def test_examples(member, value):
    assert example_for(taking(member)) == {"x": value}


def test_a_recursive_schema_has_a_finite_example():
    assert "children" in example_for(taking({"$ref": "#/$defs/tree"}))["x"]


@pytest.mark.parametrize(
    "member",
    [
        False,
        {"$ref": "#"},
        {"type": "integer", "minimum": 2, "maximum": 1},
        {"minItems": 10**9, "type": "array"},
    ],
)
def test_no_example_is_better_than_an_invalid_one(member):
    assert example_for(taking(member)) is None


@given(ANY_SCHEMA)
def test_any_schema_gives_a_valid_example_or_none(member):
    schema = taking(member)
    if (example := example_for(schema)) is not None:
        assert schema.violation(example) is None
        assert all(schema.violation(wrong) for _, wrong in invalid_variants(schema, example))


def test_the_dialect_decides_what_is_valid():
    pair = {"type": "array", "items": [{"type": "string"}]}
    assert Schema(pair, (DRAFT_2020,)).problem.defect is SchemaDefect.INVALID
    for schema in (Schema(pair), Schema(pair | {"$schema": DRAFT_7}, (DRAFT_2020,))):
        assert schema.problem is None
        assert schema.violation([1]) == '$[0]: 1 is not of type "string"'


def test_a_pattern_that_only_javascript_compiles_does_not_spoil_the_schema():
    schema = taking({"type": "string", "pattern": r"^[\w-.]+$"})
    assert schema.problem is None
    assert schema.violation({"x": "a"}) is None
    assert schema.violation({"x": 1})


def test_a_long_chain_of_references_is_refused_before_it_is_compiled():
    links = {f"n{number}": {"$ref": f"#/$defs/n{number + 1}"} for number in range(50_000)}
    assert Schema({"$defs": links, "$ref": "#/$defs/n0"}).problem.defect is SchemaDefect.TOO_COMPLEX


@pytest.mark.parametrize(
    "pattern", [r"^(a+)+$", r"(a|aa)*b", r"^(\w+\s?)*$", r"^([a-z]+\.?)+@", r"(x+x+)+y", r"^(a*)*$"]
)
def test_catastrophic_patterns(pattern):
    assert runaway_input(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        r"^[a-z]+(-[a-z]+)*$",
        r"^(\d+\.){3}\d+$",
        r"^(/[^/]+)+$",
        r"^(?:[\w+/]{4})*={0,2}$",
        r"^(a?b)*$",
        r"^(a?)*$",
        r"^.*a.*$",
        "(",
    ],
)
def test_harmless_patterns(pattern):
    assert runaway_input(pattern) is None


def test_words_take_the_type_that_the_schema_gives():
    optional = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    schema = {
        "properties": {"zip": {"type": "string"}, "n": {"type": "integer"}, "a": optional, "b": optional}
    }
    words = {"zip": "12345", "n": "3", "a": "true", "b": "null", "list": "[1]", "text": "hi"}
    assert parse_arguments(words, schema) == {
        "zip": "12345",
        "n": 3,
        "a": "true",
        "b": None,
        "list": [1],
        "text": "hi",
    }
