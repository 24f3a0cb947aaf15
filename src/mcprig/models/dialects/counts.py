"""Reads token counts, which a compatible server may leave out or fill with zeros."""

from typing import Any

from mcprig.core.transcript import Usage


def token_count(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def usage_of(input_tokens: Any, output_tokens: Any, cache_read: Any, cache_write: Any) -> Usage | None:
    if not token_count(input_tokens) or token_count(output_tokens) is None:
        return None
    return Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=token_count(cache_read),
        cache_write_tokens=token_count(cache_write),
    )
