"""Reads MCP Workbench specs. Unknown keys are ignored, as Workbench does, unless that hides a mistake."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from mcprig.core.client_script import ClientScript, sampling_result
from mcprig.core.errors import did_you_mean
from mcprig.core.jsonvalue import JsonObject, as_list, is_number
from mcprig.core.plan import DEFAULT_SERVER, SuiteConfig, TestCase
from mcprig.core.protocol import LEGACY, MODERN
from mcprig.core.steps import Text, WorkbenchStep
from mcprig.core.syntax import Word
from mcprig.core.templates import escaped
from mcprig.matchers import workbench_paths
from mcprig.specs.eval_keys import SpecProblem
from mcprig.specs.expect_checks import regex_problems, schema_problems
from mcprig.specs.native import refuse_duplicates
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec, SpecServer
from mcprig.specs.spelling import typing_slips, with_digits
from mcprig.specs.syntax import ServerEntry

API_VERSION = "mcp-workbench.dev/v0alpha1"
SNAPSHOTS = ".mcp-workbench/snapshots"
_UNCHECKED_NOTE = "MCP Workbench would pass this without checking it."
# The required and the optional keys of each kind of assertion.
_ASSERTION_KEYS = {
    "status": (("equals",), ()),
    "protocolError": (("equals",), ()),
    "executionError": (("equals",), ()),
    "jsonpath": (("path",), ("notEmpty", "equals", "contains", "matches")),
    "contains": (("value",), ("path",)),
    "equals": (("value",), ("path",)),
    "notEmpty": ((), ("path",)),
    "count": ((), ("path", "equals", "min", "max")),
    "contentType": ((), ("equals", "contains")),
    "schema": (("schema",), ("path",)),
    "outputSchemaValid": ((), ("equals",)),
    "snapshot": ((), ("name", "ignorePaths")),
}
_COMMON_KEYS = ("kind", "label", "description", "message", "comment", "note")
_REQUIRED_ACT_KEYS = {
    "tools/call": ("tool",),
    "resources/read": ("uri",),
    "prompts/get": ("name",),
    "completion/complete": ("ref", "argument"),
}


class _WorkbenchServer(Struct, kw_only=True, rename="camel"):
    transport: Literal["stdio", "streamable-http", "sse"] | None = None
    command: str | None = None
    args: list[Text] | None = None
    env: dict[str, Text | bool] | None = None
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, Text] | None = None
    headers_from_env: dict[str, str] | None = None


class _WorkbenchClient(Struct, kw_only=True, rename="camel"):
    client_info: JsonObject | None = None
    capabilities: JsonObject | None = None
    protocol_version: str | None = None


class _WorkbenchFixtures(Struct, kw_only=True):
    roots: list[JsonObject] | None = None
    sampling: JsonObject | None = None
    elicitation: JsonObject | None = None


class _WorkbenchAct(Struct, kw_only=True):
    method: Literal[
        "ping",
        "tools/list",
        "resources/list",
        "prompts/list",
        "tools/call",
        "resources/read",
        "prompts/get",
        "completion/complete",
    ]
    tool: str | None = None
    uri: str | None = None
    name: str | None = None
    args: JsonObject | None = None
    ref: JsonObject | None = None
    argument: JsonObject | None = None
    cursor: str | None = None


class _WorkbenchTest(Struct, kw_only=True):
    id: Word
    description: Text | None = None
    skip: bool | None = None
    tags: list[Text] | None = None
    act: _WorkbenchAct
    assertions: list[JsonObject] | None = field(default=None, name="assert")


class _WorkbenchFile(Struct, kw_only=True, rename="camel"):
    api_version: Literal["mcp-workbench.dev/v0alpha1"]
    server: _WorkbenchServer
    client: _WorkbenchClient | None = None
    fixtures: _WorkbenchFixtures | None = None
    tests: Annotated[list[_WorkbenchTest], Meta(min_length=1)]


def read_workbench(source: SpecSource, snapshots: str | None = None) -> Spec:
    file = source.convert(
        with_digits(source, source.document, source.as_typed, _WorkbenchFile), _WorkbenchFile
    )
    source.raise_first(typing_slips(source), ())
    client = file.client or _WorkbenchClient()
    spec = Spec(
        source=source,
        suite=SuiteConfig(file=source.path.as_posix(), snapshots=snapshots or SNAPSHOTS),
        servers={DEFAULT_SERVER: _server(file.server, client.protocol_version, source)},
        script=_script(client, file.fixtures or _WorkbenchFixtures()),
        tests=[_test(test, index, source) for index, test in enumerate(file.tests)],
        is_workbench=True,
    )
    refuse_duplicates(spec)
    return spec


def _server(server: _WorkbenchServer, revision: str | None, source: SpecSource) -> SpecServer:
    is_stdio = server.transport == "stdio" or (server.transport is None and not server.url)
    if not (server.command if is_stdio else server.url):
        raise source.error(f"the server needs `{'command' if is_stdio else 'url'}`", ["server"])
    if is_stdio:
        argv = escaped([server.command, *(server.args or ())])
        entry = ServerEntry(
            command=argv, env=escaped(server.env or {}), cwd=escaped(server.cwd) or None, inherit_env=True
        )
    else:
        from_env = {
            name: f"${{env:{variable}}}" for name, variable in (server.headers_from_env or {}).items()
        }
        entry = ServerEntry(url=escaped(server.url), headers=escaped(server.headers or {}) | from_env)
    entry.protocol = "modern" if revision in MODERN else "legacy"
    return SpecServer(entry, ("server",), revision if revision in LEGACY else None)


def _script(client: _WorkbenchClient, fixtures: _WorkbenchFixtures) -> ClientScript:
    declared = {} if fixtures.roots is None else {"roots": {"listChanged": False}}
    declared |= client.capabilities or {}
    return ClientScript(
        roots=escaped(fixtures.roots),
        sampling=fixtures.sampling and escaped(sampling_result(fixtures.sampling)),
        elicitation=escaped(fixtures.elicitation)
        or ({"action": "decline"} if "elicitation" in declared else None),
        capabilities=declared,
        info={"name": "mcp-workbench", "version": "0.1.0"} | (client.client_info or {}),
    )


def _test(test: _WorkbenchTest, index: int, source: SpecSource) -> TestCase:
    act, place = test.act, ("tests", index)
    for key in _REQUIRED_ACT_KEYS.get(act.method, ()):
        if getattr(act, key) is None:
            raise source.error(f"{act.method} needs `{key}`", (*place, "act"))
    raw = source.document["tests"][index]
    if test.assertions is None and (misspelt := [key for key in raw if did_you_mean(key, ["assert"])]):
        raise source.error(
            f"unknown key {misspelt[0]!r}. Did you mean 'assert'? {_UNCHECKED_NOTE}", (*place, misspelt[0])
        )
    for number, assertion in enumerate(test.assertions or ()):
        source.raise_first(_assertion_problems(assertion, test.id), (*place, "assert", number))
    params_of: dict[str, JsonObject] = {
        "tools/call": {"name": act.tool, "arguments": act.args or {}},
        "resources/read": {"uri": act.uri},
        "prompts/get": {"name": act.name, "arguments": act.args or {}},
        "completion/complete": {"ref": act.ref, "argument": act.argument},
    }
    params = params_of.get(act.method) or ({} if act.cursor is None else {"cursor": act.cursor})
    return TestCase(
        id=test.id,
        name=test.id,
        line=source.lines.test_lines[index],
        index=index,
        steps=(
            WorkbenchStep(request=act.method, arguments=params or None, assertions=test.assertions or []),
        ),
        tags=list(map(str, test.tags or ())),
        skip="skipped in the spec" if test.skip else None,
    )


def _assertion_problems(assertion: JsonObject, test_id: str) -> Iterator[SpecProblem]:
    kind = assertion.get("kind")
    if not isinstance(kind, str) or kind not in _ASSERTION_KEYS:
        hint = did_you_mean(str(kind), _ASSERTION_KEYS) or f" The kinds are: {', '.join(_ASSERTION_KEYS)}."
        yield ("kind",), f"there is no assertion kind {kind!r}.{hint}"
        return
    needed, optional = _ASSERTION_KEYS[kind]
    for key in needed:
        if key not in assertion:
            yield (), f"a {kind} assertion needs `{key}`"
    operators = [key for key in optional if key != "path"]
    unknown = [key for key in assertion if key not in (*needed, *optional, *_COMMON_KEYS)]
    if unknown and operators and not any(key in assertion for key in operators):
        hint = did_you_mean(unknown[0], operators) or f" Use {', '.join(operators)}."
        yield (unknown[0],), f"{kind} has no key {unknown[0]!r}.{hint} {_UNCHECKED_NOTE}"
    yield from _value_problems(kind, assertion)
    for path in (assertion.get("path", ""), *as_list(assertion.get("ignorePaths"))):
        try:
            workbench_paths.parse(path)
        except (ValueError, TypeError, AttributeError) as error:
            why = error if isinstance(error, ValueError) else "a path is text"
            yield ("path",), f"the path {path!r} can never match in Workbench's syntax: {why}."
    name = assertion.get("name", test_id) if kind == "snapshot" else ""
    if (
        not isinstance(name, str)
        or name.startswith(("/", "\\"))
        or ".." in name.replace("\\", "/").split("/")
    ):
        yield ("name",), f"the snapshot name {name!r} would leave the snapshots folder"


def _value_problems(kind: str, assertion: JsonObject) -> Iterator[SpecProblem]:
    equals: Any = assertion.get("equals")
    if kind == "status" and equals not in ("success", "error"):
        message = f"status equals success or error, not {equals!r}. MCP Workbench would take it for error."
        yield ("equals",), message
    is_boolean_kind = kind in ("protocolError", "executionError", "outputSchemaValid")
    if is_boolean_kind and not isinstance(assertion.get("equals", True), bool):
        yield ("equals",), f"{kind} equals true or false"
    if kind == "count":
        bounds = [assertion[key] for key in ("equals", "min", "max") if key in assertion]
        if not bounds or not all(map(is_number, bounds)):
            yield (), f"count needs a number for equals, min or max. {_UNCHECKED_NOTE}"
    if kind == "jsonpath" and "matches" in assertion:
        if isinstance(pattern := assertion["matches"], str):
            yield from regex_problems(pattern, ("matches",))
        else:
            yield ("matches",), "`matches` takes text"
    if kind == "schema":
        if isinstance(schema := assertion["schema"], dict):
            yield from schema_problems(schema, ("schema",))
        else:
            yield ("schema",), "`schema` takes a mapping"
    if not isinstance(assertion.get("ignorePaths", []), list):
        yield ("ignorePaths",), "`ignorePaths` takes a list"
