"""The pages' token reaches mcprig alone, and a browser that has it can still go everywhere."""

import os
import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from mcprig.core.target import Command
from mcprig.sandbox.environment import environment_for
from tests.support import MCPRIG, ROOT, mcprig, processes_in, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, IS_WINDOWS, interrupt
from tests.web.support import Visitor

REFUSAL = "This page needs its token"
# Like a real one, it is in no terminal, so Ctrl-C does not reach it.
BROWSER = """
import pathlib, subprocess, sys, time
if sys.argv[1:]:
    detached = {"creationflags": getattr(subprocess, "DETACHED_PROCESS", 0), "start_new_session": True}
    subprocess.Popen([sys.executable, "-S", __file__], **detached)
    sys.exit()
pathlib.Path("opened").touch()
while not pathlib.Path("asked").exists():
    time.sleep(0.01)
pathlib.Path("still open").touch()
"""


@pytest.fixture
def neighbour():
    """Another port of 127.0.0.1: its URL, and all that it is sent."""
    heard = []

    class Recording(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.requestline}\n{self.headers}".lower())
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Next door</p>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Recording) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/", heard
        server.shutdown()


@contextmanager
def running(*words, **env):
    with subprocess.Popen(
        [*MCPRIG, "ui", *words], stdout=subprocess.PIPE, text=True, env=os.environ | env, **INTERRUPTIBLE
    ) as ui:
        try:
            yield ui.stdout.readline().strip()
        finally:
            interrupt(ui)


def shows(page, heading):
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
    assert "token" not in page.url


def test_another_port_and_an_app_are_given_nothing(page, ui, neighbour):
    elsewhere, heard = neighbour
    url = ui("--", sys.executable, ROOT / "examples/tasks_server.py")
    token = url.partition("token=")[2]
    known = """JSON.stringify([location.href, [...location.ancestorOrigins], document.referrer, name,
        ...["localStorage", "sessionStorage"].map((kind) => { try { return window[kind] } catch {} })])"""
    page.goto(url)
    page.get_by_role("button", name="Call", exact=True).click()
    expect(page.frame_locator("iframe").frame_locator("iframe").get_by_label("Task")).to_be_visible()
    assert [token in frame.evaluate(known) for frame in page.frames] == [True, False, False]

    for address in (elsewhere, elsewhere.removeprefix("http:")):
        page.goto(url)
        page.evaluate("(to) => Object.assign(document.querySelector('.brand'), {href: to}).click()", address)
        expect(page.get_by_text("Next door")).to_be_visible()
        assert token not in page.evaluate(known)
    page.goto(elsewhere + "history")

    assert len(heard) >= 3
    for word in (token.lower(), "cookie", Visitor(url).origin, "authorization"):
        assert word not in "".join(heard)
    assert page.context.cookies() == []


@pytest.mark.slow
def test_every_way_to_a_page_works(page, ui):
    write_spec("".join(f"- {{name: t{number}, call: add, with: {{a: 1, b: 2}}}}\n" for number in range(60)))
    mcprig("run")
    mcprig("run")
    page.goto(url := ui())
    origin = Visitor(url).origin
    shows(page, "Suites")

    page.goto(f"{origin}/history#main")
    shows(page, "History")
    assert page.url == f"{origin}/history#main"
    page.reload()
    shows(page, "History")
    page.go_back()
    shows(page, "Suites")
    page.go_forward()
    shows(page, "History")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Compare the two selected").click()
    shows(page, "Two runs compared")
    page.go_back()
    shows(page, "History")

    with page.context.expect_page() as opened:
        page.locator("tbody a").first.click(modifiers=["ControlOrMeta"])
    tab = opened.value
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download report").click()
    report = download.value.path().read_text()
    assert "t59" in report
    assert url.partition("token=")[2] not in report

    tab.evaluate("scrollTo(0, 300)")
    wait_until(lambda: tab.evaluate("history.state?.top") == 300)
    tab.reload()
    shows(tab, "passed")
    wait_until(lambda: tab.evaluate("scrollY") == 300)


def test_going_back_keeps_what_was_typed(page, ui):
    write_spec("- {name: a, list: tools}")
    page.goto(ui())
    page.get_by_role("link", name="mcprig").last.click()
    page.get_by_role("link", name="Add a test").click()
    page.locator("textarea").first.fill("half typed")
    page.get_by_role("link", name="History").first.click()
    shows(page, "History")
    page.go_back()

    expect(page.locator("textarea").first).to_have_value("half typed")
    assert "token" not in page.url


def test_the_address_of_a_file_opens_nothing_else(page, ui):
    write_spec("- {name: a, list: tools}")
    run = mcprig("run", "--json").json["run"]
    visitor = Visitor(url := ui())
    page.goto(url.replace("/?", f"/runs/{run}?"))
    path = page.get_by_role("link", name="Download report").get_attribute("href").removeprefix(visitor.origin)
    key = path.partition("key=")[2]

    assert url.partition("token=")[2] not in path
    assert visitor.get(path, Authorization="")[0] == 200
    for other in (f"/history?key={key}", f"/history?token={key}", path.replace(key, "x" * 16)):
        assert visitor.get(other, Authorization="")[0] == 401


def test_a_wrong_token_is_reported_once_and_spoils_no_good_one(page):
    with running("--no-open") as url:
        origin = Visitor(url).origin
        page.goto(f"{origin}/history")
        expect(page.get_by_text(REFUSAL)).to_be_visible()
        page.goto(url)
        page.goto(f"{origin}/history?token=wrong")
        shows(page, "History")

    with running("--no-open", "--port", str(urlsplit(url).port)) as new:
        asked = []
        page.on("request", lambda request: request.is_navigation_request() and asked.append(request.url))
        for stale in (url, f"{origin}/history"):
            page.goto(stale)
            expect(page.get_by_text(REFUSAL)).to_be_visible()
        assert len(asked) == 3
        page.goto(new.replace("/?", "/history?"))
        shows(page, "History")


def test_a_program_gives_the_token_in_the_query_or_a_header(ui):
    visitor = Visitor(url := ui())
    token = url.partition("token=")[2]

    assert visitor.get("/")[0] == 200
    status, body = visitor.get(f"/?token={token}", Authorization="")  # which is redirected
    assert status == 200
    assert token not in body
    assert visitor.get(f"/disconnect?token={token}", b"", Authorization="", Origin=visitor.origin)[0] == 200
    assert visitor.get("/", Authorization="", Cookie=f"mcprig-{urlsplit(url).port}={token}")[0] == 401


def test_the_browsers_command_line_holds_a_url_that_works_once(folder):
    if IS_WINDOWS:
        (browser := folder / "browser.bat").write_text("@>part echo %*\n@ren part opened\n")
    else:
        (browser := folder / "browser").write_text('#!/bin/sh\nprintf %s "$1" > part && mv part opened\n')
    browser.chmod(0o755)
    with running(BROWSER=str(browser)) as url:
        wait_until(Path("opened").exists)
        visitor = Visitor(url)
        path = Path("opened").read_text().strip().removeprefix(visitor.origin)

        assert [visitor.get(path, Authorization="")[0] for _ in range(2)] == [200, 401]


def test_the_users_browser_stays_open(folder):
    Path("browser.py").write_text(BROWSER)
    with running(BROWSER=shlex.join([sys.executable, "-S", "browser.py", "%s"])):
        wait_until(Path("opened").exists)
    Path("asked").touch()

    wait_until(Path("still open").exists, 10)
    wait_until(lambda: not processes_in(folder))


def test_no_program_inherits_the_token_of_serve(monkeypatch):
    monkeypatch.setenv("MCPRIG_TOKEN", "a-token-that-is-long-enough")
    assert os.environ.keys() - environment_for(Command(argv=("a",), inherit_env=True)).keys() == {
        "MCPRIG_TOKEN"
    }
