"""Reads a moka.json by translating one of its workspaces into a native spec."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.templates import escaped
from mcprig.core.text import some_of
from mcprig.specs.lines import LineFinder, Place, places_in
from mcprig.specs.moka_syntax import MokaConfig, MokaModel, MokaServer, MokaTest
from mcprig.specs.native import read_native
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.system.paths import relative_path

_PROVIDERS = {"google": "gemini", "openai-compatible": "openai"}
_PROTOCOLS = {"2025": "legacy", "2026": "modern"}
_TEST_KEYS = MokaTest.__struct_encode_fields__
_TOOL_TIMEOUT_MS = 120_000
_NOTHING_EXPECTED = "it expects nothing, so it would check nothing"


class MokaFile:
    def __init__(self, source: SpecSource, workspace: str | None = None, needs_tests: bool = True) -> None:
        self._source = source
        self.config = config = source.convert(source.document, MokaConfig)
        ids = [each.id for each in config.workspaces]
        if workspace and workspace not in ids:
            raise UsageError(
                f"it has no workspace {workspace!r}. It has: {some_of(ids) or 'none'}", str(source.path)
            )
        wanted = workspace or config.active_workspace_id
        self.place = ("workspaces", ids.index(wanted) if wanted in ids else 0)
        if not ids:
            raise source.error("it has no workspace, and so no tests", self.place)
        if needs_tests and not config.workspaces[self.place[1]].tests:
            raise source.error("the workspace has no tests", self.place)
        self.workspace = config.workspaces[self.place[1]]
        self._refuse_misspelt_keys()
        self._server_index = {server.id: index for index, server in enumerate(config.mcp_servers)}
        for index, name in enumerate(self.workspace.mcp_server_ids):
            if name not in self._server_index:
                message = (
                    f"there is no server {name!r} under mcpServers.{did_you_mean(name, self._server_index)}"
                )
                raise source.error(message, (*self.place, "mcpServerIds", index))
        self.servers = [
            config.mcp_servers[self._server_index[name]] for name in self.workspace.mcp_server_ids
        ]

    def llm_named(self, name: str) -> MokaModel:
        llms = self.config.llms
        if found := next((llm for llm in llms if name in (llm.id, llm.name, llm.model)), None):
            return found
        raise UsageError(
            f"it has no model {name!r}. It has: {some_of([llm.id for llm in llms]) or 'none'}",
            str(self._source.path),
        )

    def spec(self) -> Spec:
        document = self.as_native(self._source.path.parent)
        spec = read_native(_Translation(self._source, document, self._origin_of), needs_tests=False)
        spec.notes += self._notes()
        for case in spec.tests:  # Moka ignores its settings for a tool that is gone
            case.overrides = case.overrides and structs.replace(case.overrides, must_exist={})
        return spec

    def as_native(self, folder: Path) -> JsonObject:
        """Returns the native document for a file in `folder`."""
        workspace, llms = self.workspace, self.config.llms
        default = [llm.id for llm in llms if llm.id == workspace.llm_id] or [llm.id for llm in llms[:1]]
        timeouts = (
            server.tool_timeout_ms or server.timeout_ms or _TOOL_TIMEOUT_MS for server in self.servers
        )
        tools = {
            "hide": [f"{server.id}/{name}" for server in self.servers for name in server.disabled_tools],
            "describe": {
                f"{server.id}/{name}": _without_empty(to_builtins(override))
                for server in self.servers
                for name, override in server.tool_overrides.items()
            },
        }
        agent = {"system": workspace.system_prompt, "max_turns": workspace.max_steps, "prefix_tools": True}
        return _without_empty(
            {
                "servers": {server.id: _server(server, folder) for server in self.servers},
                "timeout": max(timeouts, default=0) / 1000 or None,
                "models": {llm.id: _model(llm) for llm in llms},
                "matrix": _without_empty({"models": default}),
                "agent": _without_empty(agent),
                "tools": _without_empty(tools),
                "tests": list(map(_test, workspace.tests)),
            }
        )

    def _origin_of(self, place: Place) -> Place:
        if len(place) > 1 and place[0] == "tests":
            return (*self.place, *place[:2])
        if len(place) > 1 and place[0] == "servers":
            return ("mcpServers", self._server_index[str(place[1])])
        return ("llms",) if place and place[0] == "models" else self.place

    def _refuse_misspelt_keys(self) -> None:
        """Moka ignores a misspelt key, so the test would pass without its expectation."""
        for index, test in enumerate(self._source.document["workspaces"][self.place[1]].get("tests", ())):
            for key in test:
                if key not in _TEST_KEYS and (hint := did_you_mean(key, _TEST_KEYS, closeness=0.7)):
                    raise self._source.error(
                        f"unknown key {key!r}.{hint}", (*self.place, "tests", index, key)
                    )

    def _notes(self) -> Iterator[str]:
        workspace = self.workspace
        if workspace.skill_ids or workspace.agent_id:
            yield "skills and remote agents are not used: the model gets only the servers' tools"
        for server in self.servers:
            if server.faults:
                yield f"the faults of {server.id} are not injected. Convert the file, and write `inject`"
            if isinstance(server.oauth, dict):
                yield f"the oauth of {server.id} is not used. Run `mcprig login` with its URL"
        for llm in self.config.llms:
            if llm.provider_options or (llm.provider == "anthropic" and _effort(llm)):
                yield f"the providerOptions and reasoning of {llm.id} are not sent: see `extra`"
        for test in workspace.tests:
            if "skip" in _test(test):
                yield f"the test {test.id} is skipped: {_NOTHING_EXPECTED}"


class _Translation(SpecSource):
    """A native document whose errors point into the file that it was made from."""

    def __init__(
        self, original: SpecSource, document: JsonObject, origin_of: Callable[[Place], Place]
    ) -> None:
        self.path, self.document, self.text = original.path, document, compact(document)
        self.uncommented, self.as_typed = self.text, document
        self.lines = _TranslatedLines(original.uncommented, len(document.get("tests", ())), origin_of)


class _TranslatedLines(LineFinder):
    def __init__(self, text: str, tests: int, origin_of: Callable[[Place], Place]) -> None:
        self._origin_of, self._lines = origin_of, dict(places_in(text))
        self.test_lines = [self.of(("tests", index)) for index in range(tests)]

    def of(self, place: Place) -> int:
        return self._lines.get(tuple(self._origin_of(place)), 1)


def _without_empty(entry: JsonObject) -> JsonObject:
    return {key: value for key, value in entry.items() if value or value == 0}


def _with_references(value: Any) -> Any:
    """Rewrites Moka's `env:NAME` and `${NAME}` as `${env:NAME}`."""
    if isinstance(value, dict):
        return {key: _with_references(member) for key, member in value.items()}
    if whole := re.fullmatch(r"env:(\w+)", value):
        return f"${{env:{whole[1]}}}"
    return re.sub(r"\$\$\{(\w+)\}", r"${env:\1}", escaped(value))


def _server(server: MokaServer, folder: Path) -> JsonObject:
    protocol = _PROTOCOLS.get(server.protocol or ("auto" if server.transport == "http" else "2025"))
    if server.transport != "stdio":
        return _without_empty(
            {
                "url": _with_references(server.url),
                "headers": _with_references(server.headers),
                "transport": server.transport,
                "protocol": protocol,
            }
        )
    program = ["moka", "demo-server"] if server.command == "moka:demo" else [server.command]
    cwd = server.cwd if Path(server.cwd).is_absolute() else relative_path(server.cwd or ".", folder)
    return _without_empty(
        {
            "command": list(map(_with_references, filter(None, program)))
            + list(map(_with_references, server.args)),
            "env": _with_references(server.env),
            "cwd": None if cwd == "." else escaped(cwd),
            "protocol": protocol,
        }
    )


def _effort(llm: MokaModel) -> str | None:
    return llm.reasoning if llm.reasoning in ("low", "medium", "high") else None


def _model(llm: MokaModel) -> JsonObject:
    api = None if llm.provider == "anthropic" else "chat"
    if llm.provider in ("openai", "azure") and not llm.use_chat_api:
        api = "responses"
    azure = llm.resource_name and f"https://{_with_references(llm.resource_name)}.openai.azure.com"
    base_url = _with_references(llm.base_url) or azure
    extras = {
        "responses": {"reasoning": {"effort": _effort(llm)}},
        "chat": {"reasoning_effort": _effort(llm)},
    }
    return _without_empty(
        {
            "provider": _PROVIDERS.get(llm.provider, llm.provider),
            "model": escaped(llm.model),
            "api": api,
            "base_url": base_url,
            "api_key": _with_references(llm.api_key),
            "headers": _with_references(llm.headers),
            "temperature": llm.temperature,
            "max_tokens": llm.max_output_tokens,
            "timeout": llm.timeout_ms / 1000,
            "extra": extras.get(api or "") if _effort(llm) else None,
        }
    )


def _test(test: MokaTest) -> JsonObject:
    wanted: dict[str, JsonObject] = {tool: {} for tool in test.expect_tools} | test.expect_args
    calls = [
        _without_empty({"tool": tool, "with": arguments, "lenient": True})
        for tool, arguments in wanted.items()
    ]
    expect = _without_empty(
        {"calls": calls, "never": test.forbid_tools, "mentions": list(filter(None, test.answer_includes))}
    )
    named = {"id": test.id, "name": test.name or test.prompt[:60]}
    checks = {"expect": escaped(expect)} if expect else {"skip": _NOTHING_EXPECTED}
    return named | {"ask": escaped(test.prompt)} | checks
