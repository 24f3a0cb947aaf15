"""The cookies of one session. A balancer may pin a client to a replica with one."""

import time
from email.message import Message
from http.client import HTTPResponse
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import cast
from urllib.request import Request


class SessionCookies:
    def __init__(self) -> None:
        self._jar = CookieJar()
        self._latest: tuple[str, float, str | None] = ("", 0, None)  # a URL, until when, and its header

    def take(self, url: str, set_cookies: list[str]) -> None:
        headers = Message()
        for value in set_cookies:
            headers["Set-Cookie"] = value
        self._jar.extract_cookies(cast(HTTPResponse, SimpleNamespace(info=lambda: headers)), Request(url))
        self._latest = ("", 0, None)

    def header_for(self, url: str) -> str | None:
        """The jar takes longer than all the rest of a request, so its last answer is kept."""
        latest_url, valid_until, header = self._latest
        if url != latest_url or time.time() >= valid_until:
            request = Request(url)
            self._jar.add_cookie_header(request)
            header = request.get_header("Cookie")
            valid_until = min((each.expires for each in self._jar if each.expires), default=float("inf"))
            self._latest = (url, valid_until, header)
        return header
