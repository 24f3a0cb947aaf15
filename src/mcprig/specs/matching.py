"""Matches the items of a list with those of its changed version."""

from difflib import SequenceMatcher
from typing import Any

import msgspec

from mcprig.core.jsonvalue import compact, same


def is_unchanged(old: Any, new: Any) -> bool:
    """Tries cheap comparisons first, since `same` is slow for thousands of mostly identical tests."""
    return old is new or compact(old) == compact(new) or same(old, new)


def changed_range(old: list[Any], new: list[Any]) -> range:
    """Returns the indexes of `old` between the lists' common prefix and their common suffix."""
    start = _common_prefix_length(old, new)
    return range(start, len(old) - _common_prefix_length(old[start:][::-1], new[start:][::-1]))


def kept_items(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Maps the index of each old item that remains, changed or not, to its index in `new`."""
    changed, growth = changed_range(old, new), len(new) - len(old)
    first = changed.start
    old_keys, new_keys = (
        [msgspec.json.encode(item, order="sorted") for item in items]
        for items in (old[first : changed.stop], new[first : changed.stop + growth])
    )
    kept = {index: index for index in range(first)}
    for _, start, end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys).get_opcodes():
        kept.update(
            zip(range(first + start, first + end), range(first + new_start, first + new_end), strict=False)
        )
    return kept | {index: index + growth for index in range(changed.stop, len(old))}


def _common_prefix_length(old: list[Any], new: list[Any]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, pair in pairs if not is_unchanged(*pair)), min(len(old), len(new)))
