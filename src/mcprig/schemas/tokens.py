"""Estimates how many tokens a text takes, with no tokenizer to download."""

import re

from mcprig.core.jsonvalue import JsonObject, compact

# Each match is about one token of a byte-pair vocabulary. docs/performance.md gives the measured error.
_PIECE = re.compile(
    r""" ?[A-Z]?[a-z]{1,10}|[_.-][a-z]{1,8}| ?[A-Z]{1,4}|\d{1,3}|\\n| ?[!-/:-@\[-`{-~]{1,4}|\s+|."""
)
_SAMPLE = 1 << 18


def estimate_tokens(text: str) -> int:
    return round(len(_PIECE.findall(text, 0, _SAMPLE)) * max(1, len(text) / _SAMPLE))


def tool_tokens(tool: JsonObject) -> int:
    """Hosts send a model the name, the description and the input schema."""
    return estimate_tokens(
        compact({key: tool[key] for key in ("name", "description", "inputSchema") if key in tool})
    )
