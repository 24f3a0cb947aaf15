import json
import re
from html import unescape
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from playwright.sync_api import expect

from tests.published.install import npm
from tests.support import wait_until


class Visitor:
    """A program with no script."""

    def __init__(self, url):
        self.origin, _, token = url.partition("/?token=")
        self._opener = build_opener(ProxyHandler({}))
        self._opener.addheaders = [("Authorization", f"Bearer {token}")]

    def get(self, path, data=None, **headers):
        try:
            response = self._opener.open(Request(self.origin + path, data, headers))
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def post(self, path, /, **form):
        return json.loads(self.get(path, urlencode(form, doseq=True).encode(), Origin=self.origin)[1])

    def wait_for(self, path, words):
        """Returns the page once its text has these words."""
        return wait_until(lambda: words in text_of(page := self.get(path)[1]) and page, 60)


def text_of(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).last.click()


def clipboard(page):
    expect(page.get_by_role("alert")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def assert_fit_for_everyone(page):
    """axe-core finds nothing serious in either theme, and no part or menu runs off the window's side."""
    page.wait_for_load_state()
    page.evaluate((npm("axe-core@4.10.3").parent / "axe-core/axe.min.js").read_text(encoding="utf-8"))
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme)
        found = page.evaluate("axe.run({iframes: false, resultTypes: ['violations']})")["violations"]
        serious = [
            (each["id"], each["nodes"][0]["html"])
            for each in found
            if each["impact"] in ("serious", "critical")
        ]
        assert serious == [], (page.url, theme, serious)
    size = page.viewport_size
    for width in (375, 700, 1440, size["width"]):
        page.set_viewport_size(size | {"width": width})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
        for menu in page.locator("details.menu:visible").all():
            _assert_opens_within(menu, width)


def _assert_opens_within(menu, width):
    menu.page.keyboard.press("Escape")
    menu.locator("> summary").click()
    card = menu.locator("> .card")
    expect(card).to_be_in_viewport()
    card.evaluate("() => new Promise(requestAnimationFrame)")
    box = card.bounding_box()
    assert 0 <= box["x"] <= width - box["width"], (menu.page.url, width, box)
    menu.page.keyboard.press("Escape")
