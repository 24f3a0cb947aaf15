import pytest

from tests.upstream.openapi.support import (
    BOOLEAN,
    INTEGER,
    TEXT,
    array,
    document,
    giving,
    record,
    ref,
    request,
)


def made(schema, **schemas):
    return document({"/a": {"get": giving(schema=schema)}}, schemas=schemas).answer(request()).json


@pytest.mark.parametrize(
    ("codes", "status"),
    [(["404", "202", "201"], 201), (["default", "2XX"], 200), (["304", "302", "404"], 302), ([], 200)],
)
def test_the_first_success_is_chosen(codes, status):
    answer = document({"/a": {"get": {"responses": {code: {} for code in codes}}}}).answer(request())

    assert (answer.status, "location" in answer.headers) == (status, status == 302)


@pytest.mark.parametrize(
    ("accept", "body"),
    [
        ("", b"{}"),
        ("*/*", b"{}"),
        ("application/vnd.other+json", b"{}"),
        ("text/*", b"a,b"),
        ("application/json;q=0.5, text/csv", b"a,b"),
    ],
)
def test_accept_is_honoured(accept, body):
    content = {"text/csv": {"example": "a,b"}, "application/json": {"example": {}}}
    api = document({"/a": {"get": {"responses": {"200": {"content": content}}}}})

    assert api.answer(request(accept=accept)).body == body


def test_only_required_headers_are_sent_and_never_a_link():
    needed = {"required": True, "schema": INTEGER}
    headers = {"X-Left": needed, "Link": needed, "ETag": {"schema": TEXT}}
    api = document({"/a": {"get": {"responses": {"204": {"headers": headers}}}}})

    api.answer(request()).headers.clear()

    assert api.answer(request()).headers == {"x-left": "1"}


@pytest.mark.parametrize(
    ("media", "value"),
    [
        ({"examples": {"far": {"externalValue": "x"}, "one": ref("one", "examples")}}, {"$ref": "data"}),
        ({"example": '{"a": 2}', "schema": record(a=INTEGER)}, {"a": 2}),
        ({"example": {"a": 2}, "schema": array(INTEGER)}, [1]),
        ({"schema": record(a=INTEGER) | {"example": {"a": 2}}}, {"a": 2}),
    ],
)
def test_an_example_of_the_right_type_comes_first(media, value):
    api = document({"/a": {"get": giving(**media)}}, examples={"one": {"value": {"$ref": "data"}}})

    assert api.answer(request()).json == value


def test_a_made_answer_is_full_and_tells_of_success():
    schema = record(
        "secret",
        ok=BOOLEAN,
        error=TEXT,
        secret=TEXT | {"writeOnly": True},
        note=TEXT | {"nullable": True},
        size={"type": ["null", "integer"], "minimum": 3, "exclusiveMinimum": True, "example": "wrong"},
        created_at=TEXT,
        tags=array({"enum": ["a", "b"]}, minItems=2, uniqueItems=True),
        counts={"additionalProperties": INTEGER},
    )

    assert made(schema) == {
        "ok": True,
        "note": "example",
        "size": 4,
        "created_at": "2024-01-15T12:00:00Z",
        "tags": ["a", "b"],
        "counts": {"key1": 1},
    }


def test_a_branch_is_chosen_that_only_one_of_one_of_fits():
    assert made({"oneOf": [record(a=INTEGER), record("b", a=INTEGER, b=TEXT), record("a", a=INTEGER)]}) == {}


def test_a_discriminator_names_the_branch():
    pet = {"oneOf": [ref("Cat")], "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}}}

    assert made(pet, Cat=record(kind=TEXT)) == {"kind": "cat"}


def test_recursion_ends():
    tree = record("id", "kids", id=INTEGER, kids=array(ref("Tree")))

    assert made(ref("Tree"), Tree=tree) == {"id": 1, "kids": [{"id": 1, "kids": []}]}
    assert made(ref("Loop"), Loop=record("again", again=ref("Loop"))) == {}


def test_a_huge_schema_gives_a_small_answer():
    levels = {f"L{n}": record(**{f"p{m}": ref(f"L{n + 1}") for m in range(30)}) for n in range(10)}

    answer = made(ref("L0"), **levels, L10=TEXT)

    assert len(answer) == 30
    assert len(str(answer)) < 50_000


def test_an_example_is_made_the_last_page():
    example = {
        "items": [{"cursor": "c", "next_payment": 5}],
        "total_count": 40,
        "has_more": True,
        "pageInfo": {"hasNextPage": True, "isLast": False},
        "next": "https://api.example.test/a?page=2",
        "nextPageToken": "t",
        "next_cursor": "c",
    }
    schema = record("next_cursor", next=TEXT | {"nullable": True}, nextPageToken=TEXT, next_cursor=TEXT)
    api = document({"/a": {"get": giving(schema=schema, example=example)}})

    assert api.answer(request()).json == {
        "items": [{"cursor": "c", "next_payment": 5}],
        "total_count": 1,
        "has_more": False,
        "pageInfo": {"hasNextPage": False, "isLast": True},
        "next": None,
        "next_cursor": "",
    }


def test_a_later_page_is_empty():
    api = document({"/a": {"get": giving(schema=array(INTEGER))}})

    assert [api.answer(request(f"/a?page={page}")).json for page in (1, 2)] == [[1], []]
