"""The keys of a native spec file. Steps and expectations are in `core.steps`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from mcprig.core.client_script import ElicitationMode
from mcprig.core.evals import THRESHOLD, DescriptionOverride, ErrorInjection, ModelEntry, Positive
from mcprig.core.gate import CATALOG, CHECK, CatalogEntry, CheckEntry
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.steps import CommandLine, Seconds, Service, Share, Step, Text
from mcprig.core.syntax import StrictStruct, Word
from mcprig.core.target import Readiness
from mcprig.core.upstream import Stub, UpstreamEntry

Protocol = Literal["legacy", "modern", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


class AuthEntry(StrictStruct):
    """A bearer token, or OAuth client credentials."""

    bearer: Word | None = None
    client_id: Word | None = None
    client_secret: Word | None = None
    scopes: list[Word] | Word = []
    token_url: Word | None = None


class ServerEntry(StrictStruct):
    """One of command, object, url and config.

    A command or an object with a url is started, and reached there.
    """

    command: CommandLine | None = None
    args: list[Text] = []
    env: dict[str, Text | bool] = {}
    env_file: Word | None = None
    inherit_env: bool = False
    cwd: Word | None = None
    sandbox: bool = False
    object: Word | None = None
    url: Word | None = None
    ready: Readiness | None = None
    headers: dict[str, Text] = {}
    auth: AuthEntry | None = None
    transport: Literal["http", "sse"] | None = None
    proxy: Word | None = None
    ca_cert: Word | None = None
    config: Word | None = None
    name: Word | None = None
    inputs: dict[str, Text] = {}
    protocol: Protocol | None = None


class Root(StrictStruct):
    uri: Word
    name: str | None = None


class Elicitation(StrictStruct):
    action: Literal["accept", "decline", "cancel"] = "accept"
    content: JsonObject | None = None
    modes: Annotated[list[ElicitationMode], Meta(min_length=1)] | None = None  # by default, both


class ClientEntry(StrictStruct):
    """Answers to what the server may ask."""

    roots: list[Word | Root] | None = None
    sampling: str | JsonObject | None = None
    elicitation: Elicitation | None = None
    capabilities: dict[str, JsonObject] = {}
    info: JsonObject | None = None


class ToolsEntry(StrictStruct):
    """Which tools may run when mcprig chooses the call. A call that a test names always runs."""

    mode: Literal["read-only", "run", "none"] | None = None
    allow: list[Word] = []
    deny: list[Word] = []
    rate: Annotated[float, Meta(gt=0)] | None = None
    hide: list[Word] = []  # tools that an agent is not shown
    describe: dict[str, DescriptionOverride] = {}  # replaces the server's descriptions


class AgentEntry(StrictStruct):
    system: Word | None = None
    max_turns: Positive | None = None
    timeout: Seconds | None = None
    prefix_tools: bool | None = None


class MatrixEntry(StrictStruct):
    agents: list[Word] = []
    models: list[Word] = []
    runs: Positive = 1


class JudgeEntry(StrictStruct):
    model: Word | None = None
    threshold: Share = THRESHOLD


class TestEntry(Step):
    """One step written in place, or `steps`."""

    name: Word | int | None = None
    id: Word | int | None = None
    description: str | None = None
    tags: list[Word] | None = None
    skip: bool | Word = False
    xfail: bool | Word = False
    cases: Annotated[list[JsonObject], Meta(min_length=1)] | None = None
    auth: Literal["none"] | None = None
    sandbox: bool = False
    upstream: UpstreamEntry | list[Stub] | UnsetType = UNSET
    agent: AgentEntry | None = None
    tools: ToolsEntry | None = None
    stubs: JsonObject | None = None
    client: ClientEntry | None = None
    services: list[Service] | None = None
    setup: list[Step] | None = None
    steps: Annotated[list[Step], Meta(min_length=1)] | None = None
    teardown: list[Step] | None = None


class SpecHeader(StrictStruct):
    tests: Annotated[list[Any], Meta(min_length=1)]
    schema: str | None = msgspec.field(default=None, name="$schema")
    version: int = 1
    server: Word | ServerEntry | None = None
    servers: dict[str, Word | ServerEntry] = {}
    client: ClientEntry | None = None
    tools: ToolsEntry | None = None
    models: dict[str, Word | ModelEntry] = {}
    matrix: MatrixEntry | None = None
    judge: JudgeEntry | None = None
    agent: AgentEntry | None = None
    stubs: JsonObject | None = None
    inject: dict[str, Word | ErrorInjection] | None = None
    check: bool | CheckEntry = False
    catalog: Word | CatalogEntry | list[CatalogEntry] | None = None
    timeout: Seconds | None = None
    isolate: Literal["file", "test"] = "file"
    repeatable: bool = False
    upstream: UpstreamEntry | list[Stub] | UnsetType = UNSET
    services: list[Service] = []
    setup: list[Step] = []
    teardown: list[Step] = []
    before_each: list[Step] = []
    after_each: list[Step] = []


def spec_schema() -> JsonObject:
    """Returns a spec's JSON Schema, for editors. Keys that start with `x-` are free, to hold YAML anchors."""
    (root, test), definitions = msgspec.json.schema_components([SpecHeader, TestEntry])
    header = definitions.pop(root["$ref"].rpartition("/")[2])
    # A test with `cases` may have ${…} in place of any type, so only its rows can be described.
    table = {
        "type": "object",
        "required": ["cases"],
        "properties": {"cases": {"type": "array", "minItems": 1}},
    }
    header["properties"]["tests"]["items"] = {"anyOf": [test, table]}
    # A spec that only checks its server needs no tests.
    header["anyOf"] = [{"required": [key]} for key in (*header.pop("required"), CHECK, CATALOG)]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {
        "$schema": dialect,
        **header,
        "title": "mcprig spec",
        "patternProperties": {"^x-": {}},
        "$defs": definitions,
    }
