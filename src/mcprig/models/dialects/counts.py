"""Reading token counts, which a compatible server may leave out or fill with zeros."""

from typing import Any

from mcprig.core.transcript import Usage


def count_in(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def usage_of(given: Any, made: Any, read: Any, written: Any) -> Usage | None:
    if not count_in(given) or count_in(made) is None:
        return None
    return Usage(
        input_tokens=given,
        output_tokens=made,
        cache_read_tokens=count_in(read),
        cache_write_tokens=count_in(written),
    )
