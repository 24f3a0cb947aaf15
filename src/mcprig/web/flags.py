"""The forms that start something are command lines: each control is a flag, and any other can be typed."""

from collections.abc import Sequence
from typing import Protocol

from mcprig.core.settings import RunSettings
from mcprig.planning.run_options import RunRequest


class FlagReader(Protocol):
    """The command line's own parser. Each method raises `UsageError`."""

    def check(self, typed: Sequence[str], are_for_a_run: bool) -> None:
        """Refuses what a page cannot do, such as writing a report or naming a server."""

    def settings(self, words: Sequence[str]) -> RunSettings: ...

    def run(self, words: Sequence[str]) -> RunRequest: ...

    def as_given(self, stored: list[str]) -> list[str]:
        """The words of a stored run, with the values of its variables."""
