"""Putting off work at start-up that many commands never need."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any


class LazyModule:
    """Stands in for a module, and imports it when one of its names is first used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


class LazyPattern:
    """A regular expression that is compiled when it is first used."""

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self._pattern = pattern
        self._flags = flags

    def search(self, text: str) -> re.Match[str] | None:
        return re.search(self._pattern, text, self._flags)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return re.fullmatch(self._pattern, text, self._flags)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return re.finditer(self._pattern, text, self._flags)
