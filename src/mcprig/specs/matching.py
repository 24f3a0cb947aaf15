"""Matches the items of a list with those of its changed version."""

from collections import Counter
from difflib import SequenceMatcher, get_close_matches
from typing import Any, NamedTuple

import msgspec

from mcprig.core.jsonvalue import compact, same

_NAMING_KEYS = ("id", "name", "tool")


class ItemMatches(NamedTuple):
    """An item may have changed too. One that is in neither mapping was removed, or is new."""

    kept: dict[int, int]  # old index to new, in order
    moved: dict[int, int]  # new index to old


def is_unchanged(old: Any, new: Any) -> bool:
    """Tries cheap comparisons first, since `same` is slow for thousands of mostly identical tests."""
    return old is new or compact(old) == compact(new) or same(old, new)


def changed_range(old: list[Any], new: list[Any]) -> range:
    """Returns the indexes of `old` between the lists' common prefix and their common suffix."""
    start = _common_prefix_length(old, new)
    return range(start, len(old) - _common_prefix_length(old[start:][::-1], new[start:][::-1]))


def matched_items(old: list[Any], new: list[Any]) -> ItemMatches:
    """An item's comments follow it, so a changed item must not be taken for its removed neighbour."""
    changed, growth = changed_range(old, new), len(new) - len(old)
    first = changed.start
    before, after = old[first : changed.stop], new[first : changed.stop + growth]
    old_keys, new_keys = _identities(before, after)
    edits = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    kept = {a + n: b + n for kind, a, end, b, _ in edits if kind == "equal" for n in range(end - a)}
    spare = [index for index in range(len(before)) if index not in kept]
    moved = {}
    for at in sorted(set(range(len(after))) - set(kept.values())):
        if (index := next((each for each in spare if old_keys[each] == new_keys[at]), None)) is not None:
            moved[at] = index
            spare.remove(index)
    for _, start, end, new_start, new_end in (edit for edit in edits if edit[0] == "replace"):
        gone = {index: _text(before[index]) for index in spare if start <= index < end}
        kept |= _rewritten(
            gone, {at: _text(after[at]) for at in range(new_start, new_end) if at not in moved}
        )
    return ItemMatches(
        {index: index for index in range(first)}
        | {first + index: first + at for index, at in sorted(kept.items())}
        | {index: index + growth for index in range(changed.stop, len(old))},
        {first + at: first + index for at, index in moved.items()},
    )


def _identities(*lists: list[Any]) -> list[list[str]]:
    """An item is known by its name, unless another has that too. `search` and `{tool: search}` are one."""
    names = [list(map(_name_of, items)) for items in lists]
    shared = {name for each in names for name, times in Counter(each).items() if times > 1}
    return [
        [_text(item) if name in shared else name for item, name in zip(items, each, strict=True)]
        for items, each in zip(lists, names, strict=True)
    ]


def _name_of(item: Any) -> str:
    names = (item[key] for key in _NAMING_KEYS if key in item) if isinstance(item, dict) else iter(())
    return _text(next(names, item))


def _text(item: Any) -> str:
    return msgspec.json.encode(item, order="sorted").decode()


def _rewritten(old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    """Pairs the items that stand in each other's place: in turn if they are as many, or else by likeness."""
    if len(old) == len(new):
        return dict(zip(old, new, strict=True))
    pairs: dict[int, int] = {}
    for at, text in new.items():
        later = {each: index for index, each in old.items() if index > max(pairs, default=-1)}
        if closest := get_close_matches(text, later, n=1, cutoff=0.7):
            pairs[later[closest[0]]] = at
    return pairs


def _common_prefix_length(old: list[Any], new: list[Any]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, pair in pairs if not is_unchanged(*pair)), min(len(old), len(new)))
