import pytest
from msgspec import UNSET

from mcprig.core.http_messages import FORM
from tests.upstream.openapi.support import BOOLEAN, INTEGER, TEXT, array, document, record, ref, request

STATE = {"type": "string", "enum": ["open", "closed"]}


def taking(schema, media="application/json", **more):
    body = {"required": True, "content": {media: {"schema": schema}}}
    return document({"/a": {"post": {"requestBody": body}}}, **more)


def test_required_parameters_come_from_the_path_item_and_from_references():
    item = {
        "parameters": [ref("q", "parameters"), {"name": "old", "in": "query", "required": True}],
        "get": {
            "parameters": [
                {"name": "X-Key", "in": "header", "required": True},
                {"name": "Accept", "in": "header", "required": True},
                {"name": "old", "in": "query"},
                {"name": "spread", "in": "query", "required": True, "schema": record(a=TEXT)},
            ]
        },
    }
    api = document({"/a": item}, parameters={"q": {"name": "q", "in": "query", "required": True}})

    assert [(each.operation, each.message) for each in api.mismatches(request())] == [
        ("GET /a", "the query parameter 'q' is required, but missing"),
        ("GET /a", "the header parameter 'x-key' is required, but missing"),
    ]
    assert api.mismatches(request("/a?q=1", x_key="k")) == []


@pytest.mark.parametrize(
    ("schema", "good", "bad", "value"),
    [
        (INTEGER, ["p=-1", "p=", "p=1.0"], "p=undefined", "undefined"),
        (INTEGER | {"minimum": 0, "exclusiveMinimum": True}, ["p=1"], "p=0", "0"),
        (BOOLEAN, ["p=true", "p=False", "p=1"], "p=maybe", "maybe"),
        (STATE, ["p=open"], "p=all", "all"),
        (TEXT | {"format": "uuid", "maxLength": 3}, ["p=123"], "p=1234", "1234"),
        (TEXT | {"enum": [1, 2]}, ["p=1"], "p=3", "3"),
        (array(INTEGER), ["p=1,2", "p=1&p=2", "p[]=1", "p=1|2", "p[0]=1", "p=[1,2]"], "p=1,x", "1,x"),
        (array(TEXT | {"enum": [1, 2]}), ["p=1,2"], "p=3", "3"),
        (TEXT | {"pattern": "/^[a-z]+$/i", "maxLength": 1}, ["p=a"], "p=ab", "ab"),
        (array(STATE), ["p=open,closed"], "p=open&p=x", ["open", "x"]),
        ({"anyOf": [record(gt=INTEGER), INTEGER]}, ["p=1", "p[gt]=1"], "p[gt]=x", "x"),
    ],
)
def test_a_parameter_is_wrong_only_if_no_reading_fits(schema, good, bad, value):
    api = document({"/a": {"get": {"parameters": [{"name": "p", "in": "query", "schema": schema}]}}})

    assert [query for query in good if api.mismatches(request(f"/a?{query}"))] == []
    assert [(each.kind, each.value) for each in api.mismatches(request(f"/a?{bad}"))] == [
        ("parameter", value)
    ]


SCHEMAS = {
    "Id": INTEGER | {"readOnly": True},
    "Base": record("id", "name", name=TEXT) | {"additionalProperties": False},
    "Tree": record(size=INTEGER, kids=array(ref("Tree"))),
}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "value"),
    [
        (record("a", a=TEXT | {"nullable": True}), {"a": None}, {}, UNSET),
        (record(a=STATE | {"nullable": True}), {"a": None}, {"a": "x"}, "x"),
        (record(a={"allOf": [ref("Tree")], "nullable": True}), {"a": None}, {"a": {"size": "x"}}, "x"),
        (record(a=TEXT | {"format": "date"}), {"a": "soon"}, {"a": [1]}, [1]),
        (record("id", "a", id=ref("Id")), {"a": 1}, {"id": 1}, UNSET),
        ({"allOf": [ref("Base"), record(id=ref("Id"), b=TEXT)]}, {"name": "n", "b": "b"}, {}, UNSET),
        ({"oneOf": [record(a=TEXT), record("b", a=TEXT)]}, {"a": "x", "b": 1}, {"a": 5}, 5),
        ({"allOf": [ref("Tree")], "additionalProperties": False}, {"size": 1}, {"size": "x"}, "x"),
        (ref("Tree"), {"kids": [{}]}, {"kids": [{"kids": [{"size": "big"}]}]}, "big"),
        (record(nullable=BOOLEAN, required=TEXT), {"nullable": True}, {"required": 1}, 1),
        (record(a=TEXT), {"a": "\ud83d"}, {"a": None}, None),
    ],
)
def test_a_json_body_is_held_against_its_schema(schema, good, bad, value):
    api = taking(schema, schemas=SCHEMAS)

    assert api.mismatches(request("/a", "POST", good)) == []
    assert [(each.kind, each.value) for each in api.mismatches(request("/a", "POST", bad))] == [
        ("body", value)
    ]


@pytest.mark.parametrize(("version", "count"), [("3.0.3", 0), ("3.1.0", 1)])
def test_what_is_beside_a_reference_counts_only_in_3_1(version, count):
    api = taking(ref("Tree") | {"required": ["size"]}, version=version, schemas=SCHEMAS)

    assert len(api.mismatches(request("/a", "POST", {}))) == count


def test_a_broken_schema_checks_nothing():
    assert taking(record(a={"maxLength": "long"})).mismatches(request("/a", "POST", {"a": "x"})) == []


@pytest.mark.parametrize(
    ("body", "media_type", "messages"),
    [
        (b"", "", ["a body is required, but missing"]),
        (b"{}", "text/plain", ["the body is text/plain, but the operation takes application/json"]),
        (b"{", "application/json", ["the body is not valid JSON"]),
        (b"{}", "application/vnd.api+json; charset=utf-8", []),
        (b"{}", "", []),
    ],
)
def test_a_body_must_be_there_and_of_an_accepted_type(body, media_type, messages):
    found = taking(record()).mismatches(request("/a", "POST", body, content_type=media_type))

    assert [each.message for each in found] == messages


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("amount=5&items[0][price]=p&shipping=", None),
        ("amount=5&shipping%5Bname%5D=n&other=1", None),
        ("", "'amount' is required"),
        ("amount=five", "'amount' is not valid"),
        ("amount=5&items[0][price]=p&items[1][count]=1", "'items[1][price]' is required"),
        ("amount=5&shipping[phone]=1", "'shipping[name]' is required"),
    ],
)
def test_a_form_is_checked_through_its_brackets(body, message):
    shipping = {"anyOf": [record("name", name=TEXT), TEXT | {"enum": [""]}]}
    api = taking(record("amount", amount=INTEGER, items=array(record("price")), shipping=shipping), FORM)

    found = api.mismatches(request("/a", "POST", body.encode(), content_type=FORM))

    assert [message in each.message for each in found] == [True] * bool(message)


def test_a_multipart_form_needs_its_required_parts():
    api = taking(record("file", "purpose"), "multipart/form-data")
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="purpose"\r\n\r\nx\r\n--b--'

    [found] = api.mismatches(request("/a", "POST", body, content_type="multipart/form-data; boundary=b"))

    assert "'purpose' is required" in found.message
