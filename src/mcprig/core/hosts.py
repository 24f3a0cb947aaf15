"""What hosts and model APIs accept, from their documentation and code as of December 2026.

None of it was tried against a live host. A limit that only third parties report applies only on request.
"""

import re

from msgspec import Struct

_ROOM_FOR_SERVER_NAME = 10
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")


class HostLimits(Struct, frozen=True, kw_only=True):
    title: str
    source: str
    by_default: bool = True
    name_pattern: re.Pattern[str] | None = None
    name_length: int | None = None  # the length that is left after the host's own prefix
    tools: int | None = None
    refuses_root_combinators: bool = False
    needs_array_items: bool = False
    needs_draft_7: bool = False
    property_pattern: re.Pattern[str] | None = None
    description_bytes: int | None = None
    result_tokens: int | None = None


_ANTHROPIC_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")

HOSTS = {
    "anthropic": HostLimits(
        title="the Anthropic API",
        source="https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools",
        name_pattern=_PLAIN_NAME,
        name_length=128,
        refuses_root_combinators=True,
        property_pattern=_ANTHROPIC_PROPERTY,
    ),
    "claude-code": HostLimits(
        title="Claude Code",
        source="https://code.claude.com/docs/en/mcp",
        name_length=128 - len("mcp____") - _ROOM_FOR_SERVER_NAME,
        refuses_root_combinators=True,
        property_pattern=_ANTHROPIC_PROPERTY,
        description_bytes=2048,
        result_tokens=25_000,
    ),
    "codex": HostLimits(
        title="Codex",
        source="https://github.com/openai/codex/blob/main/codex-rs/codex-mcp/src/tools.rs",
        name_pattern=_PLAIN_NAME,
        name_length=64 - len("mcp____") - _ROOM_FOR_SERVER_NAME,
    ),
    "cursor": HostLimits(
        title="Cursor",
        source="https://easymanage.com/res/docs/tutorials/ai-agent/chapter-3-mcp-advanced",
        by_default=False,
        name_length=60 - _ROOM_FOR_SERVER_NAME,
        tools=40,
    ),
    "gemini": HostLimits(
        title="the Gemini API",
        source="https://github.com/googleapis/python-genai/blob/main/google/genai/types.py",
        name_pattern=re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]*"),
        name_length=128,
        tools=512,
        property_pattern=re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"),
    ),
    "gemini-cli": HostLimits(
        title="Gemini CLI",
        source="https://github.com/google-gemini/gemini-cli/blob/main/docs/tools/mcp-server.md",
        name_length=63 - len("mcp__") - _ROOM_FOR_SERVER_NAME,
    ),
    "openai": HostLimits(
        title="the OpenAI API",
        source="https://github.com/openai/openai-python/blob/main/src/openai/types/shared_params/function_definition.py",
        name_pattern=_PLAIN_NAME,
        name_length=64,
        tools=128,
        needs_array_items=True,
    ),
    "vscode": HostLimits(
        title="VS Code",
        source="https://code.visualstudio.com/docs/copilot/agents/agent-tools",
        name_length=64 - 18,
        tools=128,
        refuses_root_combinators=True,
        needs_array_items=True,
        needs_draft_7=True,
    ),
    "windsurf": HostLimits(
        title="Windsurf", source="https://docs.windsurf.com/windsurf/cascade/mcp", tools=100
    ),
}
