"""Decides from a document's `servers` whether a request is meant for it, and strips the base path."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import Any

from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, as_words, objects_in
from mcprig.core.target import Endpoint

_ANY = "*"
_MAX_URLS = 500  # of one server, with its variables filled in
# People also leave the scheme out.
_URL = re.compile(r"(?:(?:[^/]*:)?//|(?=\*|[\w-]+[.:]))(?:[^/@]*@)?(\[[^\]]*\]|[^/:]*)[^/]*(.*)", re.DOTALL)


class ApiServers:
    def __init__(self, servers: Iterable[Any]) -> None:
        urls = dict.fromkeys(url for server in objects_in(list(servers)) for url in _urls_of(server))
        places = dict.fromkeys(map(_host_and_base, urls))
        self._named = [(_pattern(host), base) for host, base in places if host.strip("*.")]
        self._relative = [base for host, base in places if not host]
        self._anywhere = [base for host, base in places if host and not host.strip("*.")]

    def paths_for(self, host: str, path: str) -> tuple[list[str], bool]:
        """Returns what `path` may be without its base, and whether the host is surely this API's.

        It is not sure where only a variable stands for the whole host.
        """
        bases = [base for pattern, base in self._named if re.fullmatch(pattern, host.rstrip("."))]
        if (
            not self._named
            or Endpoint(url=f"http://[{host}]" if ":" in host else f"http://{host}").is_loopback
        ):
            bases = [*(base for _, base in self._named), ""]
        is_sure = bool(bases)
        bases += self._anywhere + (self._relative if is_sure else [])
        found = (re.match(rf"{_pattern(base)}(?=/|\Z)", path) for base in dict.fromkeys(bases))
        return sorted({path[each.end() :] for each in found if each}, key=len), is_sure


def _urls_of(server: JsonObject) -> Iterator[str]:
    pieces = re.split(r"\{([^{}]*)\}", as_text(server.get("url")).strip())
    variables = as_object(server.get("variables"))
    choices = [
        _values_of(as_object(variables.get(piece))) if index % 2 else [piece]
        for index, piece in enumerate(pieces)
    ]
    if prod(map(len, choices)) > _MAX_URLS:
        yield "".join(values[0] for values in choices)
        choices = [values if len(values) == 1 else [_ANY] for values in choices]
    yield from map("".join, product(*choices))


def _values_of(variable: JsonObject) -> list[str]:
    values = [variable.get("default"), *(as_list(variable.get("enum")) or [_ANY])]
    return list(dict.fromkeys(as_words(value) for value in values if value is not None)) or [_ANY]


def _host_and_base(url: str) -> tuple[str, str]:
    host, base = found.groups() if (found := _URL.fullmatch(url)) else ("", url)
    return host.strip("[]").lower(), "".join(f"/{part}" for part in base.split("/") if part.strip("."))


def _pattern(text: str) -> str:
    return "[^/]*".join(map(re.escape, re.split(r"\*+", text)))
