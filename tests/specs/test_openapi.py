import json

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.limits import FILE_BYTES
from mcprig.specs.openapi import read_openapi
from tests.upstream.openapi.support import giving, ref, request

HEAD = "openapi: 3.1.0\npaths:\n"
GET = HEAD + "  /a:\n    get:\n"
MANY = "".join(f"  /p{n}:\n    get:\n      description: |\n        {'word ' * 40}\n" for n in range(400))


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "api").write_bytes(text.encode())
        return read_openapi(tmp_path / "api")

    return read


def test_harmless_flaws_are_let_through(read):
    text = """\ufeffopenapi: 3.0
x-shared: &shared {description: fine}
paths:
  x-note: 1
  /a:
    parameters:
    get:
      responses:
        x-note: 1
        404:
        201:
          <<: *shared
          content:
            application/json:
              schema: {properties: {$ref: {type: string}}, default: {$ref: nowhere}}
              example: {$ref: nowhere, <<: *shared}
components: {schemas: {Unused: {$ref: other.yaml}}}
"""
    answer = read(text.replace("\n", "\r\n")).answer(request())

    assert (answer.status, answer.json) == (201, {"$ref": "nowhere", "description": "fine"})


def test_json_may_have_comments(read):
    api = read('// ours\n{"openapi": "3.1.0", "paths": {"/a": {"get": {}},}}')

    assert api.answer(request()).status == 200


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "not an OpenAPI document"),
        ("- a", 1, "not an OpenAPI document"),
        ("info: {}\nswagger: '2.0'", 2, "Swagger 2.0. Convert"),
        ("info: {}\nopenapi: 3.2.0", 2, "only 3.0 and 3.1"),
        (HEAD, 2, "no paths"),
        (HEAD + "  - /a", 2, "`paths` must be a mapping"),
        (HEAD + "  /a: get", 3, "a path item must be"),
        (GET + "      - 1", 4, "an operation must be"),
        (GET + "      parameters: {name: a}", 5, "`parameters` must be a list"),
        (
            GET + "      parameters:\n      - {name: a, in: query}\n      - name: b",
            7,
            "needs `name` and `in`",
        ),
        (GET + "      responses: [200]", 5, "`responses` must be a mapping"),
        (GET + "      responses:\n        200: fine", 6, "a response must be"),
        (GET + "      requestBody:\n        $ref: '#/x'", 6, "points at nothing"),
        (GET + "      requestBody:\n        $ref: #/x", 6, "in quotes"),
        (GET + "      requestBody:\n        $ref: https://example.test/a.yaml", 6, "Bundle"),
        (GET + "      requestBody: {$ref: '#/x'}\nx: {$ref: '#/y'}\ny: {$ref: '#/x'}", 5, "only to itself"),
        ('{"openapi": "3.0.0",\n"paths": {]}', 2, "not valid JSON"),
        (
            '{"openapi": "3.0.0", "paths": {"/a": {"parameters": [{"name": "a", "in": "b"},\n 5]}}}',
            2,
            "not 5",
        ),
    ],
)
def test_a_wrong_document_is_refused_at_its_line(read, text, line, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        read(text)

    assert caught.value.line == line


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("  '/z':\n    get:\n      responses: 5\n", "must be a mapping"),
        ("  /z:\n    get: {}\n    get: {}\n", "twice"),
        ("  /p0: {}\n", "twice"),
        ("  /z:\n    get: a: b\n", "not valid YAML"),
    ],
)
def test_lines_are_right_in_yaml_that_is_read_in_pieces(read, end, cause):
    text = "---\n# ours\n" + HEAD + "\n" + MANY + end

    with pytest.raises(UsageError, match=cause) as caught:
        read(text)

    assert caught.value.line == text.count("\n")


def test_no_piece_of_large_yaml_is_lost(read):
    api = read(HEAD + MANY + "servers:\n- url: https://api.example.test/v1\n")

    assert {api.answer(request(f"/v1/p{n}")).status for n in range(400)} == {200}


def test_a_flaw_behind_a_reference_is_found_in_json(read):
    schemas = {"A": {"allOf": [{"enum": [[1, 2], "]"]}, ref("Gone")]}}
    root = {"openapi": "3.0.3", "paths": {"/a": {"get": giving(schema=ref("A"))}}}
    text = json.dumps(root | {"components": {"schemas": schemas}}, indent=2)

    with pytest.raises(UsageError, match="points at nothing") as caught:
        read(text)

    assert "Gone" in text.splitlines()[caught.value.line - 1]


def test_too_large_a_file_is_refused(tmp_path):
    with (tmp_path / "api").open("wb") as file:
        file.truncate(FILE_BYTES + 1)

    with pytest.raises(UsageError, match="larger than 64 MB"):
        read_openapi(tmp_path / "api")
