"""A call becomes a test that passes: after the calls that it needs, and with its API gone."""

import json
import re
import shlex
from pathlib import Path

import pytest

from mcprig.web.server.schema_form import FURTHER
from tests.support import mcprig
from tests.upstream.support import COOKIE, TOKEN, WEBHOOK_SECRET, real_api
from tests.web.server.support import call, connect, notes, sent_to, ticked_in
from tests.web.support import Visitor

KEY = "sk-made-up-7f3a9c21XyZ"


def passed():
    report = mcprig("run", "--json").json
    return report["summary"]["passed"] if report["verdict"] == "passed" else report["findings"]


def test_the_call_that_was_seen_is_saved_after_a_reconnect(ui):
    visitor = Visitor(ui("--", *notes("one")))
    seen, _ = call(visitor, "echo", text="seen")
    visitor.post("/connect", how="again")
    call(visitor, "echo", text="other")
    visitor.post(f"/calls/{seen}/save", suite="mcprig.yaml")

    assert "text: seen" in Path("mcprig.yaml").read_text()
    assert "other" not in Path("mcprig.yaml").read_text()
    assert "no longer kept" in visitor.post("/calls/1/save", suite="mcprig.yaml")["error"]


def test_a_call_is_saved_with_the_write_whose_id_it_uses(ui):
    visitor = Visitor(ui("--", *notes("one")))
    call(visitor, "echo", text="only reads")
    call(visitor, "add_note")  # it fails
    write, page = call(visitor, "add_note", text="Buy tea")
    read, page = call(visitor, "get_note", id=re.search(r"[0-9a-f-]{36}", page)[0])
    assert ticked_in(page) == [write]
    visitor.post(f"/calls/{read}/save", suite="mcprig.yaml", earlier=[write])

    assert "${id}" in Path("mcprig.yaml").read_text()
    assert passed() == 1


@pytest.mark.slow
def test_a_secret_argument_is_saved_as_its_variable(ui):
    visitor = Visitor(ui("--env", f"API_KEY={KEY}", "--", *notes("one")))
    visitor.post(f"/calls/{call(visitor, 'add_note', text=KEY)[0]}/save", suite="mcprig.yaml")

    assert KEY not in Path("mcprig.yaml").read_text()
    assert mcprig("run", "--json", env={"API_KEY": KEY}).json["summary"]["passed"] == 1
    assert sent_to("one") == [{"text": KEY}] * 2


def test_recorded_calls_pass_with_the_api_gone_and_no_key(ui):
    visitor = Visitor(ui())
    with real_api() as api:
        connect(visitor, "one", env=f"API_URL={api.url}\nAPI_KEY={KEY}\nLOGS_IN=1", upstream="record")
        for name in ("ada", "bob"):
            id, page = call(visitor, "get_user", name=name)
            assert re.search(rf'row nested"(?:(?!</details>).)*/users/{name}.*user {name}', page, re.DOTALL)
            assert KEY not in page
            assert "__cassettes__" in visitor.post(f"/calls/{id}/save", suite="mcprig.yaml")["say"]

    written = "".join(path.read_text() for path in (Path("mcprig.yaml"), *Path().glob("__cassettes__/*/*")))
    assert not [secret for secret in (KEY, TOKEN, WEBHOOK_SECRET, COOKIE) if secret in written]
    assert passed() == 2

    visitor.post("/connect", offered="spec\nmcprig.yaml\n")
    assert "a 200 from the cassette" in call(visitor, "get_user", name="bob")[1]
    unanswered, _ = call(visitor, "get_user", name="eve")
    assert "no answer to save" in visitor.post(f"/calls/{unanswered}/save", suite="mcprig.yaml")["error"]


@pytest.mark.slow
def test_a_recorded_call_is_kept_out_of_a_suite_that_reaches_the_real_api(ui):
    visitor = Visitor(ui("--", *notes("one")))
    visitor.post(f"/calls/{call(visitor, 'echo')[0]}/save", suite="mcprig.yaml")
    connect(visitor, "one", upstream="record")
    id, page = call(visitor, "echo")

    assert 'name="suite" value="calls.rig.yaml"' in page.replace(' required=""', "")
    assert "reach the real API" in visitor.post(f"/calls/{id}/save", suite="mcprig.yaml")["error"]


def test_two_servers_whose_keys_have_one_name_each_get_their_own(ui):
    visitor = Visitor(ui())
    for name in ("one", "two"):
        connect(visitor, name, env=f"API_KEY={KEY}{name}")
        visitor.post(f"/calls/{call(visitor, 'add_note', text=KEY + name)[0]}/save", suite=name)
    visitor.wait_for(visitor.post("/runs")["go"], "Pass rate 100% 2 of 2")

    assert "${env:API_KEY_2}" in Path("two.rig.yaml").read_text()
    assert [sent_to(name)[-1]["text"] for name in ("one", "two")] == [KEY + "one", KEY + "two"]


@pytest.mark.slow
def test_a_typed_password_or_token_reaches_no_spec_and_no_history(ui):
    visitor = Visitor(ui("--", *notes("one")))
    arguments = {"text": "tea", "password": "hunter2hunter", "key": "colour"}
    address = visitor.post("/server/tools", name="echo", **{FURTHER: json.dumps(arguments)})["show"]
    visitor.post(f"/calls/{re.search('call=([0-9a-f]+)', address)[1]}/save", suite="saved")
    visitor.post("/suite/settings", name="typed", server=shlex.join(notes("two", "--token", KEY)))
    visitor.post("/suite/test", file="typed.rig.yaml", text="- {name: a, list: tools}", **{"as": "text"})
    visitor.wait_for(visitor.post("/runs")["go"], "Pass rate 100% 2 of 2")

    assert sent_to("one") == [arguments] * 2
    assert "colour" in Path("saved.rig.yaml").read_text()
    for path in (*Path().glob("*.yaml"), *Path(".mcprig").glob("history.db*")):
        assert not re.search(f"hunter2|{KEY}".encode(), path.read_bytes()), path
