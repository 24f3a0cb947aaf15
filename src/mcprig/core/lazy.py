"""Putting off an import that many commands never need."""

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
