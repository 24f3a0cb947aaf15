"""The keys of a moka.json that matter to its tool tests. Other keys are ignored, as in Moka."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from mcprig.core.evals import Positive
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.syntax import Word


class MokaModel(Struct, kw_only=True, rename="camel"):
    id: Word
    name: str = ""
    provider: Literal["openai", "anthropic", "google", "azure", "ollama", "openai-compatible"]
    model: Word
    api_key: str = ""
    base_url: str = field(default="", name="baseURL")
    headers: dict[str, str] = {}
    temperature: float | None = None
    max_output_tokens: Positive | None = None
    timeout_ms: Positive = 300_000
    reasoning: str = "auto"
    provider_options: JsonObject = {}
    use_chat_api: bool = False
    resource_name: str = ""

    @property
    def title(self) -> str:
        return f"{self.name or self.id} ({self.model})"


class MokaToolOverride(Struct):
    description: str | None = None
    params: dict[str, JsonObject] = {}


class MokaServer(Struct, kw_only=True, rename="camel"):
    id: Word
    name: str = ""
    transport: Literal["stdio", "http", "sse"]
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled_tools: list[str] = []
    timeout_ms: Positive | None = None
    tool_timeout_ms: Positive | None = None
    protocol: Literal["auto", "2025", "2026"] | None = None
    tool_overrides: dict[str, MokaToolOverride] = {}
    faults: object = None
    oauth: object = None


class MokaTest(Struct, kw_only=True, rename="camel"):
    id: Word
    prompt: Word
    name: str = ""
    expect_tools: list[Word] = []
    forbid_tools: list[Word] = []
    expect_args: dict[str, JsonObject] = {}
    answer_includes: list[str] = []


class MokaWorkspace(Struct, kw_only=True, rename="camel"):
    id: Word
    name: str = ""
    llm_id: str = ""
    mcp_server_ids: list[str] = []
    system_prompt: str = ""
    max_steps: Annotated[int, Meta(ge=1, le=100)] = 12
    tests: list[MokaTest] = []
    skill_ids: list[str] = []
    agent_id: str = ""


class MokaConfig(Struct, kw_only=True, rename="camel"):
    active_workspace_id: str | None = None
    llms: list[MokaModel] = []
    mcp_servers: list[MokaServer] = []
    workspaces: list[MokaWorkspace] = []
