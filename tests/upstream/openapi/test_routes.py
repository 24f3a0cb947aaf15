import pytest

from tests.upstream.openapi.support import document, giving, request

SPANNING = [{"name": "ref", "in": "path", "x-multi-segment": True}]
PATHS = [
    "/",
    "/users/{id}",
    "/users/me",
    "/users/{id}.json",
    "/diff/{a}...{b}",
    "/refs/{ref}",
    "/refs/{ref}/log",
]
API = document({path: {"parameters": SPANNING, "get": giving(example=path)} for path in PATHS})


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("/", "/"),
        ("/users/me", "/users/me"),
        ("/users/me/", "/users/me"),
        ("/users/a%2Fb", "/users/{id}"),
        ("/users/7.json", "/users/{id}.json"),
        ("/diff/v1.0...main", "/diff/{a}...{b}"),
        ("/refs/heads/a/b", "/refs/{ref}"),
        ("/refs/heads/a/log", "/refs/{ref}/log"),
        ("/refs/", "/refs/{ref}"),
    ],
)
def test_the_most_literal_template_wins(path, template):
    assert API.answer(request(path)).json == template
    assert API.mismatches(request(path)) == []


@pytest.mark.parametrize("path", ["/user/7", "/users/a/b", "/users//"])
def test_an_unknown_path_names_the_nearest(path):
    [found] = API.mismatches(request(path))

    assert (found.kind, API.answer(request(path)).status) == ("path", 404)
    assert "nearest is /users/{id}" in found.message


def test_an_unknown_method_names_the_others():
    [found] = API.mismatches(request("/users/me", "PUT"))
    answer = API.answer(request("/users/me", "PUT"))

    assert (found.kind, found.message) == ("method", "/users/me takes GET, not PUT")
    assert (answer.status, answer.headers["allow"], answer.media_type) == (405, "GET", "application/json")


def test_head_is_a_get_without_a_body():
    answer = API.answer(request("/users/me", "HEAD"))

    assert (answer.status, answer.body) == (200, b"")


def test_templates_of_one_shape_are_told_apart_by_their_parameters():
    def by(name, kind):
        parameter = {"name": name, "in": "path", "schema": {"type": kind}}
        return {"get": giving(example=name) | {"parameters": [parameter]}}

    api = document({"/a/{id}": by("id", "integer"), "/a/{name}": by("name", "string")})

    assert [api.answer(request(path)).json for path in ("/a/1", "/a/x")] == ["id", "name"]


def test_parameters_that_share_a_segment_are_not_checked():
    parameter = {"name": "kind", "in": "path", "schema": {"enum": ["json"]}}
    api = document({"/{name}.{kind}": {"get": {"parameters": [parameter]}}})

    assert api.mismatches(request("/a.b.json")) == []


REGION = {"url": "https://{r}.example.test/v1", "variables": {"r": {"default": "eu", "enum": ["eu", "us"]}}}
TENANT = {"url": "https://{t}.example.test", "variables": {"t": {"default": "demo"}}}
OWN_HOST = {"url": "https://{host}/v1", "variables": {"host": {"default": "api.example.test"}}}


@pytest.mark.parametrize(
    ("server", "url", "status"),
    [
        (REGION, "https://us.example.test/v1/a", 200),
        (REGION, "https://us.example.test/a", 404),
        (REGION, "https://us.example.test/v1a", 404),
        (REGION, "https://asia.example.test/v1/a", None),
        (REGION, "http://127.0.0.1:8000/v1/a", 200),
        (REGION, "http://[::1]:8000/a", 200),
        (REGION, "http://localhost/b", 404),
        (TENANT, "https://acme.example.test/a", 200),
        (TENANT, "https://acme.example.com/a", None),
        (OWN_HOST, "https://mine.test/v1/a", 200),
        (OWN_HOST, "https://mine.test/token", None),
        ({"url": "api.example.test/v1/"}, "https://api.example.test/v1/a", 200),
        ({"url": "/v1"}, "https://any.test/v1/a", 200),
        ({"url": "/v1"}, "https://any.test/b", 404),
    ],
)
def test_which_requests_a_document_is_about(server, url, status):
    api = document({"/a": {"get": {}}}, servers=[server])

    assert getattr(api.answer(request(url)), "status", None) == status
    assert bool(api.mismatches(request(url))) == (status == 404)


def test_an_operation_may_have_its_own_server():
    api = document({"/a": {"get": {"servers": [{"url": "https://uploads.example.test"}]}}})

    assert api.answer(request("https://uploads.example.test/a")).status == 200
