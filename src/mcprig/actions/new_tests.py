"""Makes tests that were tried on a server safe to write into a spec."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mcprig.core.credentials import ReadableValueName
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_text, compact
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.text import one_line
from mcprig.drafting.drafts import TODO
from mcprig.drafting.server_entry import ServerEntryWriter
from mcprig.planning.spec_servers import is_server_of
from mcprig.specs.spec import Spec

TRIED_ELSEWHERE = "it may change real data, and was made for a server with other settings than this spec's"
_TRIED_WITH_A_STAND_IN = "it was tried with a stand-in for the API. Give this spec an `upstream`"
_PROSE_KEYS = ("id", "name", "description", "skip")
_VALUE_KEYS = ("with", "read", "ask", "paths", "text", "mentions", "args", "uri", "value")


class NewTestWriter:
    def __init__(
        self,
        server_flags: ServerFlags,
        server: Server,
        path: Path | None,
        settings: RunSettings,
        taken: Mapping[str, str] = {},
    ) -> None:
        self._server = server
        self._has_stand_in = settings.upstream.stands_in()
        self._redactor = Redactor(server.secrets).for_reports
        self._readable = {
            value: name for value, name in server.secrets.items() if isinstance(name, ReadableValueName)
        }
        self.entry = ServerEntryWriter(server_flags, server, path.parent if path else Path(), taken)
        self.listed: set[str] = set()  # the names of the server's tools and prompts

    def native(self, test: JsonObject, spec: Spec | None, may_write: bool = False) -> JsonObject:
        """Returns the test as it goes into `spec`. If that is None, it goes into a new spec with `entry`."""
        test = self._without_secrets(test, use_references=True)
        if _has_secret(test):
            test = _with_leading_keys(test, skip=f"{TODO}: it had a secret. Refer to a variable in its place")
        self.entry.warn_of_unset_variables(test)
        if self._has_stand_in and spec and not spec.suite.upstream:
            test = {key: value for key, value in test.items() if key != "upstream"}
            test = _with_leading_keys(test, skip=f"{TODO}: {_TRIED_WITH_A_STAND_IN}")
        # A call may have been harmless only because of the sandbox, whatever its tool is marked.
        if self._server.is_sandboxed and spec and not spec.is_sandboxed:
            return _with_leading_keys(test, sandbox=True)
        if may_write and spec and self.is_other_than(spec):
            return _with_leading_keys(test, skip=f"{TODO}: {TRIED_ELSEWHERE}")
        return test

    def is_other_than(self, spec: Spec) -> bool:
        """Whether the spec uses another server, on whose data a call that was harmless here may not be."""
        return not (spec.is_sandboxed or is_server_of(spec, self._server, self.entry.references.values))

    def workbench(self, test: JsonObject) -> JsonObject:
        test = self._without_secrets(test, use_references=False)
        return test | {"skip": True} if _has_secret(test) else test

    def _without_secrets(self, test: JsonObject, use_references: bool) -> JsonObject:
        def redact_nested(value: Any, holds_values: bool) -> Any:
            if isinstance(value, dict):
                return {
                    key: redact_nested(item, holds_values or key in _VALUE_KEYS)
                    for key, item in value.items()
                }
            if isinstance(value, list):
                return [redact_nested(item, holds_values) for item in value]
            if not (holds_values and isinstance(value, str)):
                return value
            return outside_names(value, redact_value)

        def redact_value(text: str) -> str:
            referring = self.entry.references.in_text(text, self._readable, True) if use_references else text
            return self._redactor.text(referring)

        def outside_names(text: str, change: Callable[[str], str]) -> str:
            pieces = re.split(f"({'|'.join(map(re.escape, names))})", text) if names else [text]
            return "".join(piece if index % 2 else change(piece) for index, piece in enumerate(pieces))

        # With TABLE=orders, the tool is still called search_orders.
        own = {as_text(test.get(key)) for key in ("call", "prompt")}
        names = [
            name
            for name in sorted(self.listed | own, key=len, reverse=True)
            if any(value in name for value in self._readable)
        ]
        return {
            key: outside_names(value, self._redactor.text)
            if key in _PROSE_KEYS and isinstance(value, str)
            else redact_nested(value, key in _VALUE_KEYS)
            for key, value in test.items()
        }


def regression_test(
    verb: str, subject: str, arguments: JsonObject | None, expect: object, skip: str | None = None
) -> JsonObject:
    """Builds the test that repeats one request."""
    name = one_line(f"{subject} {compact(arguments) if arguments else ''}", 70).replace("${", "{")
    test = {"name": name, "skip": skip} | escaped({verb: subject, "with": arguments, "expect": expect})
    return {key: value for key, value in test.items() if value}


def require_single_server_native(spec: Spec, message: str) -> None:
    if spec.is_workbench or len(spec.servers) > 1:
        raise UsageError(message, spec.suite.file)


def _has_secret(test: JsonObject) -> bool:
    """Whether a secret was masked in what the test sends or expects, which would make it fail."""
    return MASK in compact({key: value for key, value in test.items() if key not in _PROSE_KEYS})


def _with_leading_keys(test: JsonObject, **keys: Any) -> JsonObject:
    """Puts `keys` after the test's name, where a reader sees them. The test's own values win."""
    return {"name": test["name"], **keys, **test}
