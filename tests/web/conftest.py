import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import MCPRIG, processes_in

expect.set_options(timeout=30_000)


@pytest.fixture
def ui(folder):
    """Starts `mcprig ui`, and gives the URL that it prints."""

    @contextmanager
    def running(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([*MCPRIG, "ui", "--no-open", *map(str, words)], text=True, **pipes) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                process.send_signal(signal.SIGINT)
                complaints = process.communicate()[1]
                assert (complaints, process.returncode) == ("", 130), complaints[-1500:]

    with ExitStack() as stack:
        yield lambda *words: stack.enter_context(running(*words))
    assert processes_in(folder) == []


@pytest.fixture
def page(browser, ui):
    """No script of ours may throw, and nothing may be blocked by the page's own policy."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser)
        context = chromium.new_context(viewport={"width": 1024, "height": 768})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append(dialog)
        )
        yield page
        chromium.close()
    assert problems == []
