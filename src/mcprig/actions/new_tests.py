"""Tests that were tried on a server, made safe to write into a spec."""

from pathlib import Path
from typing import Any

from mcprig.core.credentials import Readable
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.target import Naming, Server
from mcprig.drafting.drafts import TODO
from mcprig.drafting.server_entry import EntryWriter
from mcprig.specs.spec import Spec

_PROSE = ("id", "name", "description", "skip")
_WITH_VALUES = ("with", "read", "ask", "paths", "text", "mentions", "args", "uri", "value")


class NewTests:
    def __init__(self, naming: Naming, server: Server, path: Path | None) -> None:
        self._server = server
        self._redactor = Redactor(server.secrets).for_reports
        self._readable = {value: name for value, name in server.secrets.items() if isinstance(name, Readable)}
        self.entry = EntryWriter(naming, server, path.parent if path else Path())

    def native(self, test: JsonObject, spec: Spec | None) -> JsonObject:
        """The test as it goes into `spec`, or with None into a new one with this server's `entry`."""
        test = self._without_secrets(test, by_name=True)
        if _has_a_secret(test):
            test = _with_first(test, skip=f"{TODO}: it had a secret. Write ${{env:NAME}} in its place")
        self.entry.ask_for_variables(test)
        # A call may have been harmless only because of the sandbox, whatever its tool is marked.
        if self._server.is_sandboxed and spec and not spec.is_sandboxed:
            test = _with_first(test, sandbox=True)
        return test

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
            referring = self.entry.references.in_text(value, self._readable, True) if by_name else value
            return self._redactor.text(referring)

        return {
            key: self._redactor.data(value) if key in _PROSE else within(value, key in _WITH_VALUES)
            for key, value in test.items()
        }


def _has_a_secret(test: JsonObject) -> bool:
    """In what it sends or expects, where the mask would only make it fail."""
    return MASK in compact({key: value for key, value in test.items() if key not in _PROSE})


def _with_first(test: JsonObject, **keys: Any) -> JsonObject:
    """After its name, where a reader sees them. A key that it has already stays."""
    return {"name": test["name"], **keys, **test}
