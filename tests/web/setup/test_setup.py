"""Models and variables are set up on the page, and their secrets stay out of everything."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from tests.engine.evals.support import SEARCH, expects, part, write
from tests.support import ROOT, command, write_spec
from tests.web.support import Visitor, assert_fit_for_everyone, press, text_of

KEY, WRONG_KEY, TOKEN = "sk-the-right-key-0123456789", "sk-a-wrong-key-9876543210", "tok-4f9a8b7c6d5e4f3a2b1c"


@pytest.fixture
def provider(scripted):
    """Lists one model, and quotes a wrong key in its refusal, as providers do. Gives its base URL."""
    model, keys = scripted(part("Say OK", "OK"), part(".", SEARCH)), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, json.dumps({"data": [{"id": "tiny-1b"}]}).encode())

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            keys.append(key := self.headers.get("authorization", "").removeprefix("Bearer "))
            if self.path.startswith("/keyed") and key != KEY:
                return self.answer(
                    401, json.dumps({"error": {"message": f"Incorrect API key: {key}"}}).encode()
                )
            with build_opener(ProxyHandler({})).open(Request(f"{model.url}/chat/completions", body)) as reply:
                return self.answer(200, reply.read())

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    write(model, {"tea": expects(calls=["search"])}, models=None, matrix=None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        server.url, server.keys = f"http://127.0.0.1:{server.server_port}", keys
        yield server
        server.shutdown()


@pytest.fixture
def keyring(monkeypatch, tmp_path_factory):
    """A keyring in a file outside the project."""
    folder = tmp_path_factory.mktemp("keyring")
    (folder / "ring.py").write_text(
        "import pathlib, keyring.backend\n"
        "FILE = pathlib.Path(__file__).with_name('entry.json')\n"
        "class Ring(keyring.backend.KeyringBackend):\n"
        "    priority = 1\n"
        "    def get_password(self, *_): return FILE.read_text() if FILE.exists() else None\n"
        "    def set_password(self, service, name, password): FILE.write_text(password)\n"
        "    def delete_password(self, *_): FILE.unlink()\n"
    )
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "ring.Ring")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder / "entry.json"


def assert_no_file_has(*secrets):
    for path in filter(Path.is_file, Path().rglob("*")):
        assert not any(secret.encode() in path.read_bytes() for secret in secrets), path


def test_a_wrong_key_is_told_and_the_right_one_runs_a_prompt(page, ui, provider):
    page.goto(ui().replace("/?", "/suite?file=mcprig.yaml&"))
    press(page, "Run all")
    expect(page.get_by_role("alert")).to_contain_text("no model is chosen")
    press(page, "Set up a model")
    page.get_by_role("textbox", name="Model").fill("big")
    page.get_by_label("Base URL").fill(f"{provider.url}/keyed/v1")
    page.get_by_label("Key", exact=False).first.fill(WRONG_KEY)
    press(page, "Test")
    expect(page.get_by_role("alert")).to_contain_text("Incorrect API key")
    assert WRONG_KEY not in page.content() + page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert_fit_for_everyone(page)

    page.get_by_label("Key", exact=False).first.fill(KEY)
    press(page, "Test")
    expect(page.get_by_role("alert")).to_contain_text("openai:big answered in")
    press(page, "Save")
    expect(page.get_by_role("listitem")).to_contain_text("in memory")
    assert KEY not in page.content()
    press(page, "Suites")
    press(page, "Run all suites")
    expect(page.get_by_role("heading", level=1)).to_contain_text("passed")
    assert_no_file_has(KEY, WRONG_KEY)


@pytest.mark.slow
def test_a_local_model_is_found_by_itself(page, ui, provider, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", f"{provider.url}/v1")
    page.goto(ui().replace("/?", "/setup?"))
    press(page, "Use tiny-1b")
    expect(page.get_by_role("listitem")).to_contain_text("ollama:tiny-1b")
    press(page, "Suites")
    press(page, "Run all suites")
    expect(page.get_by_role("heading", level=1)).to_contain_text("passed")


@pytest.mark.slow
def test_a_key_never_follows_to_another_address(ui, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-environment-0123")
    visitor, model = Visitor(ui()), {"provider": "openai", "model": "big"}
    visitor.post("/setup/model", **model, base_url=f"{provider.url}/keyed/v1", key=KEY)

    assert (
        "answered" in visitor.post("/setup/model/test", **model, base_url=f"{provider.url}/keyed/v1")["say"]
    )
    assert (
        "answered" in visitor.post("/setup/model/test", **model, base_url=f"{provider.url}/other/v1")["say"]
    )
    assert provider.keys[0] == KEY
    assert not provider.keys[1].startswith("sk-")


def test_what_cannot_be_a_model_or_a_variable_is_refused(ui, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    visitor = Visitor(ui())
    for form, problem in (
        ({"provider": "scripted"}, "the provider is one of"),
        ({"provider": "ollama"}, "no default model"),
        ({"provider": "anthropic"}, "needs a key"),
        ({"provider": "azure", "model": "m", "key": KEY}, "needs a base URL"),
        ({"provider": "openai", "base_url": "localhost:8000"}, "starts with http"),
        ({"provider": "openai", "key": "sk-é"}, "Paste it again"),
        ({"provider": "openai", "key": KEY, "remember": "yes"}, "keyring cannot be used"),
    ):
        assert problem in visitor.post("/setup/model", **form)["error"]
    assert "no space" in visitor.post("/setup/variable", name="A B", value="c")["error"]
    assert "mcprig itself uses" in visitor.post("/setup/variable", name="MCPRIG_HOME", value="c")["error"]
    assert "in memory" not in visitor.get("/setup")[1]


def write_spec_with_a_token():
    server = {"command": command("both", "interactive"), "env": {"API_TOKEN": "${env:API_TOKEN}"}}
    write_spec("- {name: adds, call: add, with: {a: 1, b: 2}}", None, head=f"server: {json.dumps(server)}\n")


@pytest.mark.slow
def test_a_variable_that_is_not_set_leads_to_its_form(page, ui):
    write_spec_with_a_token()
    page.goto(ui())
    press(page, "Run all suites")
    press(page, "Set it")
    expect(page.get_by_role("listitem")).to_contain_text("not set")
    expect(page.get_by_label("Name", exact=True)).to_have_value("API_TOKEN")
    page.get_by_label("Value").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("listitem")).to_contain_text("in memory")
    assert TOKEN not in page.content()
    press(page, "Suites")
    press(page, "Run all suites")
    expect(page.get_by_role("heading", level=1)).to_contain_text("passed")
    assert_no_file_has(TOKEN)


@pytest.mark.slow
def test_only_what_is_remembered_outlasts_a_restart(ui, keyring):
    write_spec_with_a_token()
    first = Visitor(ui())
    first.post("/setup/model", provider="anthropic", key=KEY, remember="yes")
    first.post("/setup/model", provider="openai", key=WRONG_KEY)
    first.post("/setup/variable", name="API_TOKEN", value=TOKEN, remember="yes")
    assert json.loads(keyring.read_text()) == json.loads((ROOT / "tests/contract/keyring_1.json").read_text())
    assert_no_file_has(KEY, TOKEN)

    second = Visitor(ui())
    shown = text_of(second.get("/setup")[1])
    assert shown.count("in the keyring") == 2
    assert "openai:" not in shown
    second.wait_for(second.post("/runs")["go"], "Pass rate 100%")
    second.post("/setup/model/forget", provider="anthropic")
    second.post("/setup/variable/forget", name="API_TOKEN")
    assert not keyring.exists()
    assert "is not set" in second.post("/runs")["error"]


@pytest.mark.slow
def test_the_first_format_of_the_keyrings_entry_is_read_and_a_later_one_is_left_alone(ui, keyring):
    sample = (ROOT / "tests/contract/keyring_1.json").read_text()
    Visitor(ui()).post("/setup/variable", name="A", value="b", remember="yes")
    keyring.write_text(sample)
    assert "anthropic:claude-haiku-4-5 in the keyring" in text_of(Visitor(ui()).get("/setup")[1])

    keyring.write_text(later := sample.replace('"format": 1', '"format": 99'))
    refusal = Visitor(ui()).post("/setup/variable", name="A", value="b", remember="yes")["error"]
    assert "Upgrade mcprig" in refusal
    assert keyring.read_text() == later


@pytest.mark.slow
def test_an_exported_variable_beats_a_remembered_one(ui, keyring, monkeypatch):
    write_spec_with_a_token()
    Visitor(ui()).post("/setup/variable", name="API_TOKEN", value=TOKEN, remember="yes")
    monkeypatch.setenv("API_TOKEN", "tok-of-the-staging-system")

    assert "API_TOKEN from the environment" in text_of(Visitor(ui()).get("/setup")[1])
