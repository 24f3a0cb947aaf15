"""What hosts and model APIs accept. Each limit names its source, and the month in which that was read.

The tests hold the names and sizes of Claude Code and Codex against the pinned programs. A host whose limits
only third parties report counts only on request.
"""

import re

from msgspec import Struct

ROOM_FOR_SERVER_NAME = 10
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")
_ANTHROPIC_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_COMBINATORS = ("allOf", "anyOf", "oneOf")


class LimitSource(Struct, frozen=True):
    where: str  # an address, or the program that was run
    month: str
    limits: str  # the fields that it vouches for, with spaces between them


class HostLimits(Struct, frozen=True, kw_only=True):
    """Characters are counted as JavaScript does, in units of UTF-16."""

    title: str
    sources: tuple[LimitSource, ...]
    by_default: bool = True
    name_pattern: re.Pattern[str] | None = None
    name_length: int | None = None  # the length that is left after the host's own prefix
    tools: int | None = None
    refused_at_root: tuple[str, ...] = ()
    needs_properties: bool = False  # at the root, even of a tool that takes nothing
    needs_array_items: bool = False
    needs_draft_7: bool = False
    needs_text_enums: bool = False  # each member is a string, and not the empty one
    property_pattern: re.Pattern[str] | None = None
    description_characters: int | None = None
    result_tokens: int | None = None
    result_characters: int | None = None
    single_text_characters: int | None = None  # of a result that is one text block
    declared_result_characters: int | None = None  # as far as a tool's `_meta` can raise the result's limits
    shows_data_as_text: bool = False  # embedded resources, and structuredContent in place of text blocks
    start_seconds: float | None = None


DECLARED_RESULT_SIZE = "anthropic/maxResultSizeChars"
CLAUDE_CODE_DOCS = "https://code.claude.com/docs/en/mcp"
VS_CODE_DOCS = "https://code.visualstudio.com/docs/copilot/agents/agent-tools"
_GITHUB = "https://github.com"

HOSTS = {
    "anthropic": HostLimits(
        title="the Anthropic API",
        name_pattern=_PLAIN_NAME,
        name_length=128,
        refused_at_root=_COMBINATORS,
        property_pattern=_ANTHROPIC_PROPERTY,
        sources=(
            LimitSource(
                "https://platform.claude.com/docs/en/agents-and-tools/tool-use/define-tools",
                "2026-12",
                "name_pattern name_length",
            ),
            LimitSource(f"{_GITHUB}/anthropics/claude-code/issues/5878", "2026-12", "refused_at_root"),
            LimitSource(f"{_GITHUB}/diegosouzapw/OmniRoute/issues/13552", "2026-12", "property_pattern"),
        ),
    ),
    "claude-code": HostLimits(
        title="Claude Code",
        name_length=128 - len("mcp____") - ROOM_FOR_SERVER_NAME,
        refused_at_root=_COMBINATORS,
        property_pattern=_ANTHROPIC_PROPERTY,
        description_characters=4096,
        result_tokens=25_000,
        result_characters=50_000,
        declared_result_characters=500_000,
        shows_data_as_text=True,
        sources=(
            LimitSource(
                "@anthropic-ai/claude-code 2.1.358",
                "2026-12",
                "name_length refused_at_root property_pattern description_characters result_characters "
                "declared_result_characters shows_data_as_text",
            ),
            LimitSource(CLAUDE_CODE_DOCS, "2026-12", "result_tokens"),
        ),
    ),
    "codex": HostLimits(
        title="Codex",
        name_length=128 - len("mcp____") - ROOM_FOR_SERVER_NAME,
        start_seconds=30,
        sources=(LimitSource("@openai/codex 0.177.3", "2026-12", "name_length start_seconds"),),
    ),
    "cursor": HostLimits(
        title="Cursor",
        by_default=False,
        name_length=60 - ROOM_FOR_SERVER_NAME,
        tools=40,
        sources=(
            LimitSource(
                "https://easymanage.com/res/docs/tutorials/ai-agent/chapter-3-mcp-advanced",
                "2026-12",
                "name_length tools",
            ),
        ),
    ),
    "gemini": HostLimits(
        title="the Gemini API",
        name_pattern=re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]*"),
        name_length=128,
        tools=512,
        property_pattern=re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"),
        needs_text_enums=True,
        sources=(
            LimitSource(
                f"{_GITHUB}/googleapis/python-genai/blob/main/google/genai/types.py",
                "2026-12",
                "name_pattern name_length tools property_pattern",
            ),
            LimitSource(f"{_GITHUB}/chrisdoc/hevy-mcp/issues/1161", "2026-12", "needs_text_enums"),
            LimitSource(f"{_GITHUB}/sbroenne/mcp-server-excel/issues/607", "2026-12", "needs_text_enums"),
        ),
    ),
    "gemini-cli": HostLimits(
        title="Gemini CLI",
        name_length=63 - len("mcp__") - ROOM_FOR_SERVER_NAME,
        single_text_characters=40_000,
        sources=(
            LimitSource(
                f"{_GITHUB}/google-gemini/gemini-cli/blob/main/docs/tools/mcp-server.md",
                "2026-12",
                "name_length",
            ),
            LimitSource(
                f"{_GITHUB}/google-gemini/gemini-cli/blob/main/packages/core/src/scheduler/tool-executor.ts",
                "2026-12",
                "single_text_characters",
            ),
        ),
    ),
    "openai": HostLimits(
        title="the OpenAI API",
        name_pattern=_PLAIN_NAME,
        name_length=64,
        tools=128,
        refused_at_root=(*_COMBINATORS, "enum", "not"),
        needs_properties=True,
        needs_array_items=True,
        sources=(
            LimitSource(
                f"{_GITHUB}/openai/openai-python/blob/main/src/openai/types/shared_params/function_definition.py",
                "2026-12",
                "name_pattern name_length",
            ),
            LimitSource(f"{_GITHUB}/zed-industries/zed/issues/32946", "2026-12", "tools"),
            LimitSource(f"{_GITHUB}/langchain-ai/langchainjs/issues/9804", "2026-12", "refused_at_root"),
            LimitSource(f"{_GITHUB}/apify/apify-mcp-server/issues/36", "2026-12", "needs_array_items"),
            LimitSource(f"{_GITHUB}/openai/openai-agents-python/issues/449", "2026-12", "needs_properties"),
        ),
    ),
    "vscode": HostLimits(
        title="VS Code",
        name_length=64 - 18,
        tools=128,
        refused_at_root=_COMBINATORS,
        needs_array_items=True,
        needs_draft_7=True,
        sources=(
            LimitSource(f"{_GITHUB}/microsoft/vscode", "2026-12", "name_length"),
            LimitSource(VS_CODE_DOCS, "2026-12", "tools"),
            LimitSource(
                f"{_GITHUB}/microsoft/vscode-copilot-chat/blob/main/src/extension/tools/common/"
                "toolSchemaNormalizer.ts",
                "2026-12",
                "refused_at_root needs_array_items needs_draft_7",
            ),
        ),
    ),
    "windsurf": HostLimits(
        title="Windsurf",
        tools=100,
        sources=(LimitSource("https://docs.windsurf.com/windsurf/cascade/mcp", "2026-12", "tools"),),
    ),
}
