"""What the user has begun on the suites, and no file holds yet."""

from msgspec import Struct

from mcprig.core.jsonvalue import JsonObject
from mcprig.specs.ask_test import AskTest


class SuggestedTests(Struct):
    tests: dict[int, AskTest] = {}
    warnings: list[str] = []
    is_done: bool = False


class UnsavedSuites(Struct):
    drafts: dict[str, JsonObject] = {}  # suites that have no test yet
    suggested: dict[str, SuggestedTests] = {}
