"""Tests that were tried on a server, made safe to write into a spec."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcprig.core.credentials import ReadableValueName
from mcprig.core.jsonvalue import JsonObject, as_text, compact
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.target import Server, ServerFlags
from mcprig.drafting.drafts import TODO
from mcprig.drafting.server_entry import ServerEntryWriter
from mcprig.planning.spec_servers import is_server_of
from mcprig.specs.spec import Spec

TRIED_ELSEWHERE = "it may change real data, and was made for a server with other settings than this spec's"
_PROSE = ("id", "name", "description", "skip")
_WITH_VALUES = ("with", "read", "ask", "paths", "text", "mentions", "args", "uri", "value")


class NewTestWriter:
    def __init__(self, naming: ServerFlags, server: Server, path: Path | None) -> None:
        self._server = server
        self._redactor = Redactor(server.secrets).for_reports
        self._readable = {
            value: name for value, name in server.secrets.items() if isinstance(name, ReadableValueName)
        }
        self.entry = ServerEntryWriter(naming, server, path.parent if path else Path())
        self.listed: set[str] = set()  # the names of the server's tools and prompts

    def native(self, test: JsonObject, spec: Spec | None, may_write: bool = False) -> JsonObject:
        """The test as it goes into `spec`, or with None into a new one with this server's `entry`."""
        test = self._without_secrets(test, by_name=True)
        if _has_a_secret(test):
            test = _with_first(test, skip=f"{TODO}: it had a secret. Refer to a variable in its place")
        self.entry.warn_of_unset_variables(test)
        # A call may have been harmless only because of the sandbox, whatever its tool is marked.
        if self._server.is_sandboxed and spec and not spec.is_sandboxed:
            return _with_first(test, sandbox=True)
        if may_write and spec and self.is_other_than(spec):
            return _with_first(test, skip=f"{TODO}: {TRIED_ELSEWHERE}")
        return test

    def is_other_than(self, spec: Spec) -> bool:
        """Then a call may have been harmless only because of this server's data."""
        return not (spec.is_sandboxed or is_server_of(spec, self._server, self.entry.references.values))

    def workbench(self, test: JsonObject) -> JsonObject:
        test = self._without_secrets(test, by_name=False)
        return test | {"skip": True} if _has_a_secret(test) else test

    def _without_secrets(self, test: JsonObject, by_name: bool) -> JsonObject:
        def within(value: Any, holds_values: bool) -> Any:
            if isinstance(value, dict):
                return {key: within(each, holds_values or key in _WITH_VALUES) for key, each in value.items()}
            if isinstance(value, list):
                return [within(each, holds_values) for each in value]
            if not (holds_values and isinstance(value, str)):
                return value
            return outside_names(value, in_a_value)

        def in_a_value(text: str) -> str:
            referring = self.entry.references.in_text(text, self._readable, True) if by_name else text
            return self._redactor.text(referring)

        def outside_names(text: str, change: Callable[[str], str]) -> str:
            pieces = re.split(f"({'|'.join(map(re.escape, names))})", text) if names else [text]
            return "".join(piece if at % 2 else change(piece) for at, piece in enumerate(pieces))

        # With TABLE=orders, the tool is still called search_orders.
        own = {as_text(test.get(key)) for key in ("call", "prompt")}
        names = [
            name
            for name in sorted(self.listed | own, key=len, reverse=True)
            if any(value in name for value in self._readable)
        ]
        return {
            key: outside_names(value, self._redactor.text)
            if key in _PROSE and isinstance(value, str)
            else within(value, key in _WITH_VALUES)
            for key, value in test.items()
        }


def _has_a_secret(test: JsonObject) -> bool:
    """In what it sends or expects, where the mask would only make it fail."""
    return MASK in compact({key: value for key, value in test.items() if key not in _PROSE})


def _with_first(test: JsonObject, **keys: Any) -> JsonObject:
    """After its name, where a reader sees them. A key that it has already stays."""
    return {"name": test["name"], **keys, **test}
