"""Recording against a real API, and replaying with that API gone."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.http_messages import ApiAnswer, ApiRequest
from mcprig.core.jsonvalue import compact
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.specs.cassettes import read_cassette
from mcprig.upstream.cassettes import CassettePlayer
from mcprig.upstream.recording import CassetteRecorder
from tests.support import MCPRIG, mcprig, stdio, wait_until
from tests.systems import INTERRUPTIBLE, interrupt
from tests.upstream.support import COOKIE, TOKEN, WEBHOOK_SECRET, real_api, run, write

KEY = "live7Hq2Zx9Lm4Tp8Vw3Kd"
SECRETS = (KEY, TOKEN, WEBHOOK_SECRET, COOKIE)


def getting(id, **expect):
    return {
        "call": "get_user",
        "with": {"id": id},
        "expect": expect or {"data": {"name": f"user {id}", "key": "PROJ-1"}},
    }


def write_for(tests):
    env = {"API_KEY": "${env:API_KEY}", "API_URL": "${env:API_URL}"}
    write(tests, {"cassette": True}, "logs_in_to_its_api", entry={"env": env})


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_no_secret(*texts):
    for content in (*files().values(), *(text.encode() for text in texts)):
        assert [secret for secret in SECRETS if secret.encode() in content] == []


def test_a_replay_needs_neither_the_api_nor_a_key_and_gives_the_same_verdicts():
    tests = {
        "one": getting("1"),
        "two": getting("2"),
        "missing": getting("nobody", error=True),
        "wrong": getting("3", text="no"),
    }
    write_for(tests)
    with real_api() as api:
        env = {"API_KEY": KEY, "API_URL": api.url}
        recorded = run("--upstream", "record", env=env)
        first = files("__cassettes__")
        run("--upstream", "record", env=env)
        assert files("__cassettes__") == first

    assert recorded.by_name() == {"one": "passed", "two": "passed", "missing": "passed", "wrong": "failed"}
    assert sorted(path.name for path in first) == [
        "_start-up.json",
        *sorted(f"{name}.json" for name in tests),
    ]
    assert_no_secret(recorded.out, recorded.err)
    replayed = run()
    assert replayed.by_name() == recorded.by_name()
    assert replayed.json["upstream"]["made_up_variables"] == ["API_KEY", "API_URL"]
    assert run("mcprig.yaml::two").code == 0  # though the other test had logged in

    write_for({"one": getting("2")})
    (finding,) = run().findings()
    assert (finding["rule"], "The nearest recording" in finding["message"]) == ("upstream-unmatched", True)


def test_a_url_with_a_key_in_it_is_replayed_without_the_key():
    write({"a": getting("1")}, {"cassette": True}, entry={"env": {"API_URL": "${env:API_URL}"}})
    with real_api() as api:
        assert run("--upstream", "record", env={"API_URL": f"{api.url}/v2/{KEY}"}).code == 0

    assert_no_secret()
    assert run().by_name() == {"a": "passed"}


def test_each_isolated_test_keeps_what_the_setup_created_for_it():
    tests = {name: {"call": "show", "with": {"id": name}} for name in ("one", "two")}
    with real_api() as api:
        head = {"isolate": "test", "setup": [{"call": "open", "with": {"id": "a"}}]}
        write(tests, {"cassette": True}, "opens_a_session", entry={"env": {"API_URL": api.url}}, **head)
        run("--upstream", "record")
        assert run("--upstream", "record", "mcprig.yaml::two").err == ""

    assert [run().code, run("mcprig.yaml::two").code] == [0, 0]


def test_recording_some_tests_after_a_setup_that_creates_things_warns():
    tests = {name: {"call": "show", "with": {"id": name}} for name in ("one", "two")}
    with real_api() as api:
        setup = [{"call": "open", "with": {"id": "a"}}]
        write(tests, {"cassette": True}, "opens_a_session", entry={"env": {"API_URL": api.url}}, setup=setup)
        assert run("--upstream", "record").err == ""
        assert "Record the whole file" in run("--upstream", "record", "mcprig.yaml::two").err


def test_an_interrupted_or_failed_recording_leaves_the_old_cassettes():
    with real_api() as api:
        env = {"API_KEY": KEY, "API_URL": api.url}
        write_for({"a": getting("1")})
        run("--upstream", "record", env=env)
        old = files("__cassettes__")
        write_for({"a": getting("2"), "b": getting("slow")})
        with subprocess.Popen(
            [*MCPRIG, "run", "--upstream", "record"],
            env=os.environ | env,
            stdout=subprocess.DEVNULL,
            **INTERRUPTIBLE,
        ) as process:
            wait_until(lambda: any("slow" in path for path in api.seen))
            interrupt(process)
        assert (process.returncode, files("__cassettes__")) == (130, old)
        write_for({"a": getting("nobody")})
        assert "the old cassette was kept" in run("--upstream", "record", env=env).err
    write_for({"a": getting("1")})
    unreachable = run("--upstream", "record", env=env)

    assert (unreachable.code, files("__cassettes__")) == (3, old)
    assert {each["blame"] for each in unreachable.findings()} == {"environment"}


def test_init_records_and_its_workflow_needs_no_secret():
    with real_api() as api:
        server = ["--env", "API_KEY", "--env", f"API_URL={api.url}", *stdio("legacy", "logs_in_to_its_api")]
        made = mcprig(
            "init",
            "--upstream",
            "record",
            "--from",
            "https://git.example/mcprig",
            *server,
            env={"API_KEY": KEY},
        )

    assert made.code == 0, made.out + made.err
    workflow = Path(".github/workflows/mcprig.yml").read_text("utf-8")
    assert "secrets." not in workflow
    assert_no_secret(made.out, made.err)
    replayed = run()
    assert (replayed.code, replayed.json["upstream"]["tools"]) == (0, ["get_user"])
    assert replayed.by_name()["check"] == "passed"


@pytest.mark.parametrize(
    "words", [("check", *stdio()), ("generate", *stdio()), ("run",)], ids=lambda words: words[0]
)
def test_recording_with_nowhere_to_write_is_refused(words):
    write({"a": getting("1")}, name="a.rig.yaml")
    refused = mcprig(words[0], "--upstream", "record", *words[1:])

    assert (refused.code, "--upstream record" in refused.err) == (2, True)


def request_of(url, body=None):
    headers = {"content-type": "application/x-www-form-urlencoded"} if isinstance(body, str) else {}
    raw = b"" if body is None else (body if isinstance(body, str) else compact(body)).encode()
    return ApiRequest("POST" if raw else "GET", f"https://a.example{url}", headers=headers, body=raw)


def cassette_of(request, answer=None, arguments=()):
    recorder, params = CassetteRecorder(), [{"arguments": dict(arguments)}]
    recorder.begin_test("a")
    record = UpstreamRequest(0, request=request, answer=answer or ApiAnswer(), source=AnswerSource.NETWORK)
    recorder.learn_secrets(record, params)
    recorder.add("a", 1, record, params)
    return recorder.cassettes({}, {})["a"]


NOW = int(time.time())
TODAY, LAST_WEEK = (time.strftime("%Y-%m-%d", time.gmtime(NOW - days * 86_400)) for days in (0, 7))
UUIDS = "7c9e6679-7425-40de-944b-e07fc1f90ae7", "9b2f1c3e-5d4a-4b8c-a1e2-3f6d7c8b9a01"


@pytest.mark.parametrize(
    ("template", "values", "fits"),
    [
        ("/a?_={}", (f"{NOW}123", "4102444800123"), True),
        ("/a?t={}", (NOW, 4102444800), True),
        ("/a?nonce={}", (123, 45678), True),
        ("/a?r={}", UUIDS, True),
        ("/a?since={}T00:00:00Z", (LAST_WEEK, "2099-01-01"), True),
        ("/a?q=created:>{}", (LAST_WEEK, "2099-01-01"), True),
        ("/a?api_key={}", ("k3y0fth3s3rv3r", "x"), True),
        (("/a", {"meta": {"requestId": "{}"}}), ("a1", "b2"), True),
        (("/a", {"jsonrpc": "2.0", "id": "{}"}), (1, 2), True),
        (("/a", "sent_at={}&to=1"), (NOW, NOW + 5), True),
        ("/send/{}", (NOW, NOW + 1), True),
        ("/a/{}", UUIDS, False),
        ("/a/{}", (NOW - 86_400, NOW), False),
        (("/a", {"content": "{}"}), ("aGVsbG8gd29ybGQgMTIzNDU2", "Z29vZGJ5ZSB3b3JsZCA3ODkw"), False),
        ("/a?id={}", UUIDS, False),
        ("/a?user_id={}", (NOW, NOW + 1), False),
        ("/a?page={}", (1, 2), False),
        ("/a?api-version={}", (TODAY, "2099-01-01"), False),
        ("/a?{}", ("", "more=1"), False),
        (("/a", {"name": "{}"}), ("Ada", "Bob"), False),
    ],
)
def test_a_time_or_a_nonce_may_differ_and_a_resource_may_not(template, values, fits):
    parts = template if isinstance(template, tuple) else (template,)
    first, second = (request_of(*json.loads(json.dumps(parts).replace("{}", str(value)))) for value in values)
    player = CassettePlayer({"a": cassette_of(first)}, ["a"])

    assert (player.answer(second, []) is not None) == fits
    assert player.answer(first, []) is not None


@pytest.mark.parametrize(
    ("name", "values"), [("ts", (NOW, NOW + 1)), ("since", (TODAY, LAST_WEEK)), ("r", UUIDS)]
)
def test_what_the_call_was_given_must_stay_the_same(name, values):
    first, second = (request_of(f"/a?{name}={value}") for value in values)

    for recorded_with in ({"x": values[0]}, {}):
        player = CassettePlayer({"a": cassette_of(first, arguments=recorded_with)}, ["a"])
        assert player.answer(second, [{"arguments": {"x": values[1]}}]) is None


def test_masked_values_of_an_answer_still_name_different_resources():
    keys = ["Xq7Lm2Vb9TzR4kWc8NpY3d", "Hs5Jf1Gd6BxK0uEa7MwZ2r", "Tn4Bc8Ye1QsV6jHd0KrA9u"]
    recorder = CassetteRecorder(spec_text=f"with: {{file: {keys[2]}}}")
    answers = {"/files": [{"key": key} for key in keys]} | {f"/files/{key}": keys.index(key) for key in keys}
    for call, (path, answer) in enumerate(answers.items()):
        reply = ApiAnswer(body=compact(answer).encode())
        record = UpstreamRequest(0, request=request_of(path), answer=reply, source=AnswerSource.NETWORK)
        recorder.learn_secrets(record, [])
        recorder.add(None, call, record, [])
    cassettes = recorder.cassettes({}, {})
    player = CassettePlayer(cassettes, [])

    assert [key in compact(cassettes[None]) for key in keys] == [False, False, True]
    listed = player.answer(request_of("/files"), []).json
    assert [player.answer(request_of(f"/files/{each['key']}"), []).json for each in listed[::-1]] == [2, 1, 0]


def test_the_id_of_what_a_write_created_is_kept():
    answer = ApiAnswer(headers={"x-message-id": "m7", "x-request-id": "r1"})

    assert cassette_of(request_of("/a", {"n": 1}), answer).requests[0].reply.headers == {"x-message-id": "m7"}
    assert cassette_of(request_of("/a"), answer).requests[0].reply.headers == {}


def test_a_write_is_not_answered_more_often_than_it_was_recorded():
    write_, read = request_of("/a", {"n": 1}), request_of("/a")
    for request, answers in ((write_, [True, False]), (read, [True, True])):
        player = CassettePlayer({"a": cassette_of(request)}, ["a"])
        player.begin_test("a")
        assert [player.answer(request, []) is not None for _ in answers] == answers


@pytest.mark.parametrize(
    "body",
    [
        '{"data": [{"refreshToken": "%s"}]}',
        '{"client_secret": {"value": "%s"}}',
        '{"url": "https://files.example/a?X-Amz-Signature=%s&b=1"}',
        '{"dsn": "postgres://me:%s@db/x"}',
        '{"config": "{\\"password\\": \\"%s\\"}"}',
        '{"tokens": {"access": "%s"}}',
        '{"token": {"id": "%s"}}',
        '{"vars": [{"key": "DB_PASSWORD", "value": "%s"}, {"key": "REGION", "value": "eu-central-1"}]}',
        '{"db": {"pwd": "%s"}, "token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}',
        '{"url": "https://hooks.chat.example/services/T01/B02/%s"}',
        '{"url": "https://api.chat.example/bot123:%s/send"}',
        "access_token=%s&scope=a",
        "<Credentials><SecretAccessKey>%s</SecretAccessKey></Credentials>",
        'data: {"api_key": "%s"}\n\n',
    ],
)
def test_a_secret_in_an_answer_is_not_written(body):
    secret = "Vb7Rk2Xq9Tz4Lm8Wp3Hd6"
    answer = ApiAnswer(headers={"content-type": "application/json"}, body=(body % secret).encode())
    recorder = CassetteRecorder()
    recorder.learn_secrets(
        UpstreamRequest(0, request=request_of("/a"), answer=answer, source=AnswerSource.NETWORK), []
    )

    assert list(recorder.secrets) == [secret]


@pytest.mark.parametrize(
    ("recording", "says"),
    [
        ('{"request": "GET /a", "reply": {"status": 200}}', "a whole URL"),
        ('{"request": "GET https://a.example/", "reply": {"status": "ok"}}', "`status` takes"),
        ('{"request": "GET https://a.example/", "reply": {"status": 200, "base64": "!"}}', "`base64`"),
        ('{"request": "GET https://a.example/"}', "needs the key `reply`"),
        ("<<<<<<< HEAD", "not valid JSON"),
    ],
)
def test_a_wrong_cassette_is_refused_with_its_line(recording, says):
    Path("a.json").write_text(f'{{"format": 1, "kind": "cassette",\n"requests": [\n{recording}\n]}}')

    with pytest.raises(UsageError) as refusal:
        read_cassette(Path("a.json"))
    assert (says in refusal.value.message, refusal.value.line) == (True, 3), refusal.value
