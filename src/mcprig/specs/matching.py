"""Which items of a list are still there after a change."""

from difflib import SequenceMatcher
from typing import Any

import msgspec

from mcprig.core.jsonvalue import compact, same


def is_unchanged(old: Any, new: Any) -> bool:
    """`same` alone is slow for thousands of tests, which mostly have the very same JSON."""
    return old is new or compact(old) == compact(new) or same(old, new)


def changed_range(old: list[Any], new: list[Any]) -> range:
    """The part of `old` between the items that both lists begin with, and those that both end with."""
    start = _unchanged_count(old, new)
    return range(start, len(old) - _unchanged_count(old[start:][::-1], new[start:][::-1]))


def kept_items(old: list[Any], new: list[Any]) -> dict[int, int]:
    """For each old item that stays, changed or not, its index in `new`."""
    changed, growth = changed_range(old, new), len(new) - len(old)
    first = changed.start
    ones, others = (
        [msgspec.json.encode(item, order="sorted") for item in items]
        for items in (old[first : changed.stop], new[first : changed.stop + growth])
    )
    kept = {index: index for index in range(first)}
    for _, start, end, new_start, new_end in SequenceMatcher(None, ones, others).get_opcodes():
        kept.update(
            zip(range(first + start, first + end), range(first + new_start, first + new_end), strict=False)
        )
    return kept | {index: index + growth for index in range(changed.stop, len(old))}


def _unchanged_count(old: list[Any], new: list[Any]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, pair in pairs if not is_unchanged(*pair)), min(len(old), len(new)))
