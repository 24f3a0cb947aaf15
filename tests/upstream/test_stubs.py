"""Stubs and `expect.requests`, in a spec."""

import json
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.steps import RequestMatch
from mcprig.specs.discover import read_spec
from tests.published.install import offline
from tests.servers.faults_upstream import DOCUMENT
from tests.support import mcprig, program_with, stdio, write_spec
from tests.upstream.support import real_api, run, sending, stub, write

USERS = "https://api.example.com/users"
FAILS = {"error": True}


def test_stubs_answer_as_written():
    Path("user.json").write_text('{"name": "from a file"}')
    in_turn = {"request": "/next", "reply": [{"json": {"n": 1}}, {"json": {"n": 2}}]}
    by_body = [{**stub("POST /users", json={"n": n}), "json": {"a": {"b": n}}} for n in (1, 2)]
    saved = [{**sending("/me"), "save": {"id": "$.id"}}, sending("/users/${id}", {"data": {"n": 7}})]
    tests = {
        "the file's": sending("/me?unnamed=1", {"data": {"id": 7}}),
        "its own first": sending(
            "/me", {"data": {"id": 8}}, [stub("GET https://*.example.com/*", json={"id": 8})]
        ),
        "gone again": sending("/me", {"data": {"id": 7}}),
        "in turn": {
            "upstream": [in_turn],
            "steps": [sending("/next", {"data": {"n": n}}) for n in (1, 2, 2)],
        },
        "by query": sending(
            "/a?q=x%20y", {"data": {"n": 2}}, [stub("/a?q=z", json={"n": 1}), stub("/a?q=x y", json={"n": 2})]
        ),
        "by body": sending(
            "/users", {"data": {"n": 2}}, by_body, method="POST", body={"a": {"b": 2, "c": 3}}
        ),
        "a file": sending("/a", {"data": {"name": "from a file"}}, [stub("/a", file="user.json")]),
        "a saved value": {"upstream": [stub("/users/${id}", json={"n": "${id}"})], "steps": saved},
        "a status": sending("/a", {"error": {"contains": "418"}}, [stub("/a", status=418, text="no")]),
        "a reset": sending("/a", {"error": {"matches": "reset|closed"}}, [stub("/a", fault="reset")]),
        "a cut": sending("/a", {"error": {"contains": "IncompleteRead"}}, [stub("/a", fault="truncated")]),
        "a hang": sending(
            "/a", {"error": {"contains": "timed out"}}, [stub("/a", fault="hang")], timeout=0.3
        ),
        "a delay": sending("/a", {"error": {"contains": "timed out"}}, [stub("/a", delay=5)], timeout=0.3),
        "ignored": sending("https://ads.example/a", FAILS | {"requests": []}, {"ignore": ["*.example"]}),
    }
    write(tests, [stub("GET https://api.example.com/me", json={"id": 7})])
    ran = run()

    assert (ran.findings(), ran.code) == ([], 0)
    assert ran.json["upstream"]["sandboxed"] is False
    assert ran.json["results"][0]["upstream"]["requests"] == [
        {
            "request": "GET https://api.example.com/me?unnamed=1",
            "answer": "a 200",
            "source": "stub",
            "tool": "send",
        }
    ]


def test_an_unmatched_request_is_the_tests_fault_and_shows_the_nearest_stub():
    stubs = [stub("POST https://other.example/orders"), stub(f"GET {USERS}/1")]
    write({"succeeds": sending("/users/2", {"data": {"a": 1}}), "fails": sending("/users/2", FAILS)}, stubs)
    ran = run()

    assert (ran.by_name(), ran.code) == ({"succeeds": "failed", "fails": "failed"}, 1)
    (finding,) = ran.findings()
    assert (finding["rule"], finding["blame"], finding["line"]) == ("upstream-unmatched", "test", 4)
    assert f"The nearest stub, GET {USERS}/1, does not fit: the path is /users/2" in finding["message"]
    assert finding["stub"] == f'- {{request: "GET {USERS}/2", reply: {{json: {{}}}}}}'


WRONG_REQUESTS = {
    "none": ([], "expected no request"),
    "path": ([f"POST {USERS}/2"], "the path is /users, not /users/2"),
    "method": ([f"PUT {USERS}"], "the method is POST"),
    "host": (["POST https://other.example/users"], "the host is https://api.example.com"),
    "query": ([{"request": USERS, "query": {"a": 2}}], "the query has a=1, not 2"),
    "header": ([{"request": USERS, "headers": {"X-Team": "b"}}], 'the header X-Team is "a"'),
    "key": ([{"request": USERS, "headers": {"Authorization": "b"}}], "the header Authorization differs"),
    "json": ([{"request": USERS, "json": {"name": "Bob"}}], '$.name of the body is "Ada"'),
    "text": ([{"request": USERS, "text": {"contains": "Bob"}}], "does not fit `text`"),
    "count": ([{"request": USERS, "count": 2}], "was sent 1 time, expected 2"),
    "never": ([{"request": USERS, "count": 0}], "was sent 1 time, expected 0"),
    "twice": ([USERS, USERS], "was not sent after"),
}


def test_each_part_of_an_expected_request_counts():
    keys = {
        key
        for requests, _ in WRONG_REQUESTS.values()
        for each in requests
        if isinstance(each, dict)
        for key in each
    }
    assert keys == set(RequestMatch.__struct_fields__)
    headers = {"X-Team": "a", "Authorization": "Bearer a-token-of-its-own"}
    sent = {"method": "POST", "body": {"name": "Ada", "age": 36}, "headers": headers}
    right = {"request": f"POST {USERS}?a=1", "headers": headers, "json": {"name": "Ada"}, "count": 1}
    wanted = {name: requests for name, (requests, _) in WRONG_REQUESTS.items()} | {"right": [right]}
    write(
        {name: sending("/users?a=1", {"requests": each}, **sent) for name, each in wanted.items()},
        [stub("*", json={})],
    )
    ran = run(program=program_with("engine.spec.request_step", _LATE_WAIT=0.01))

    reasons = {result["name"]: result["reason"] for result in ran.json["results"]}
    assert reasons.pop("right") is None
    assert {name: says in reasons[name] for name, (_, says) in WRONG_REQUESTS.items()} == dict.fromkeys(
        reasons, True
    )
    assert {(each["rule"], each["blame"]) for each in ran.findings()} == {("expect-requests", "server")}
    shown = mcprig("show", ran.json["run"], "right").out
    assert f"POST {USERS}?a=1" in shown
    assert '"authorization":"[redacted]"' in shown


def test_mutate_shows_what_an_expected_request_leaves_open():
    expect = {"requests": [{"request": f"POST {USERS}", "json": {"name": "Ada"}}]}
    write(
        {"a": sending("/users", expect, method="POST", body={"name": "Ada", "admin": False})},
        [stub("*", json={})],
    )

    assert run("--mutate").json["results"][0]["mutations"]["unnoticed"] == [
        "POST /users sent twice",
        "POST /users with $.admin dropped",
        "POST /users with $.admin changed",
    ]


def test_a_hang_that_we_caused_fails_its_test_alone():
    hangs = sending("/a", FAILS, [stub("/a", fault="hang")], timeout=None) | {"timeout": 0.5}
    write({"hangs": hangs, "after": sending("/a")}, [stub("/a", json={})])
    ran = run()

    assert [each["rule"] for each in ran.findings()] == ["upstream-timeout"]
    assert ran.by_name() == {"hangs": "failed", "after": "passed"}


def test_when_live_a_test_that_needs_a_stand_in_is_skipped():
    with real_api() as api:
        url = f"{api.url}/users/1"
        tests = {
            "own": sending(url, upstream=[stub("*")]),
            "expects": sending(url, {"requests": []}),
            "plain": sending(url),
        }
        write(tests, [stub("*", status=500)])
        ran = run("--upstream", "live")

    assert ran.by_name() == {"own": "skipped", "expects": "skipped", "plain": "passed"}
    assert (api.seen, ran.json["upstream"]) == (["/users/1"], None)


def test_openapi_answers_after_the_stubs_and_checks_each_request():
    Path("api.json").write_text(json.dumps(DOCUMENT))
    tests = {
        "made up": {
            "call": "get_user",
            "with": {"id": "1"},
            "expect": {"paths": {"$.name": {"type": "string"}}},
        },
        "stubbed": sending("/users/2", {"data": {"name": "Bob"}}),
        "unknown": sending("/people/1", FAILS),
    }
    write(tests, {"openapi": "api.json", "stubs": [stub("/users/2", json={"name": "Bob"})]})
    ran = run()

    assert ran.json["results"][0]["upstream"]["requests"][0]["source"] == "openapi"
    assert [ran.by_name()[name] for name in ("made up", "stubbed")] == ["passed", "passed"]
    (finding,) = ran.findings()
    assert (finding["rule"], "/people/1" in finding["message"]) == ("upstream-request-valid", True)


def test_a_test_that_was_tried_with_a_stand_in_never_reaches_the_real_api():
    Path("api.json").write_text(json.dumps(DOCUMENT))
    words = (
        "generate",
        "--depth",
        "deep",
        "--tools",
        "run",
        "--include",
        "create_user",
        "--openapi",
        "api.json",
    )
    server = stdio("legacy", "wraps_an_api")
    mcprig(*words, "-o", "new.yaml", *server)
    write_spec("- {name: a, list: tools}", ("legacy", "wraps_an_api"))
    mcprig(*words, "--merge", *server)

    assert run("new.yaml").json["results"][0]["upstream"]["requests"][0]["source"] == "openapi"
    assert "Give this spec an `upstream`" in read_spec(Path("mcprig.yaml")).tests[1].skip


def test_shards_keep_the_requests():
    for name in "ab":
        write({name: sending(f"/{name}")}, [stub("*", json={})], name=f"{name}.rig.yaml")
    for number in (1, 2):
        Path(f"{number}.json").write_text(run("--shard", f"{number}/2").out)
    merged = mcprig("merge", "1.json", "2.json", "--json", "--junit", "a.xml", "--html", "a.html")

    assert (merged.code, merged.json["upstream"]["tools"]) == (0, ["send"])
    assert all(
        "GET https://api.example.com/b got a 200" in Path(name).read_text("utf-8")
        for name in ("a.xml", "a.html")
    )


@pytest.mark.parametrize(("is_sandboxed", "requests"), [(True, "passed"), (False, "failed")])
def test_a_model_may_write_where_nothing_can_leave(is_sandboxed, requests):
    offline()
    call = {"call": "send", "with": {"path": "/users/1", "method": "DELETE"}}
    Path("script.yaml").write_text(json.dumps({"replies": [{"steps": [call, {"say": "Done."}]}]}))
    test = {"ask": "Remove user 1", "expect": {"calls": ["send"], "requests": [f"DELETE {USERS}/1"]}}
    write({"a": test}, [stub("DELETE /users/*", json={})], entry={"sandbox": is_sandboxed})

    assert run("--models", f"scripted:{Path.cwd()}/script.yaml").by_name() == {"a": requests}


@pytest.mark.parametrize(
    ("upstream", "says"),
    [
        ("- request: api.example.com/users", "is not a request"),
        ("- request: GTE https://a.example/", "Did you mean 'GET'?"),
        ("- request: GET https://a.example/users/{id}", "Write * for any value"),
        ("- {request: /a, replay: {}}", "Did you mean 'reply'?"),
        ("- {request: /a, reply: {status: 99}}", "`status`"),
        ("- {request: /a, reply: {json: 1, text: a}}", "one body"),
        ("- {request: /a, reply: [{file: none.json}]}", "there is no file none.json"),
        ("- {request: /a, reply: {fault: slow}}", "Use one of"),
        ("- {request: /a, reply: {fault: reset, status: 500}}", "would be ignored"),
        ('- {request: /a, reply: {headers: {a: "b\\nc"}}}', "HTTP forbids"),
        ("- {request: /a, text: {matches: '('}}", "regular expression"),
        ("- {request: '/${nobody}'}", "no earlier step saves"),
        ("pass: ['https://db.internal']", "takes a host"),
        ("openapi: none.yaml", "there is no file"),
    ],
)
def test_a_wrong_stub_is_refused_with_its_line(upstream, says):
    Path("a.yaml").write_text(
        f"server: python a.py\nupstream:\n  {upstream}\ntests: [{{name: a, list: tools}}]\n"
    )

    with pytest.raises(UsageError) as refusal:
        read_spec(Path("a.yaml"))
    assert (says in refusal.value.message, refusal.value.line) == (True, 3), refusal.value


def test_a_count_of_0_cannot_pass_for_want_of_the_paths_prefix():
    def never(request):
        return sending("/v1/users/1", {"requests": [{"request": request, "count": 0}]})

    write({"short": never("GET /users/*"), "other": never("GET /teams/*")}, [stub("*", json={})])
    ran = run()

    assert [(each["blame"], "/v1/users/1 was sent" in each["message"]) for each in ran.findings()] == [
        ("test", True)
    ]
    assert ran.by_name()["other"] == "passed"
