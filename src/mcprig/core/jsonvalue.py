"""Reading JSON whose shape cannot be trusted."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import zip_longest
from typing import Any

import msgspec

JsonObject = dict[str, Any]
Path = tuple[str | int, ...]
# JavaScript writes half a surrogate pair when it cuts a string, and nothing can encode that.
_LONE_SURROGATE_ESCAPE = re.compile(r"(\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..))|\\u(?i:d[89a-f][0-9a-f]{2})")


def load_json(source: str | bytes) -> Any:
    """Like `json.loads`, but replaces each lone surrogate, as decoding a frame does."""
    text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    return json.loads(_LONE_SURROGATE_ESCAPE.sub(lambda found: found[1] or "\ufffd", text))


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def objects_in(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_integer(value: Any) -> bool:
    """Follows JSON Schema: `1.0` is an integer and `true` is not."""
    return type(value) is int or (type(value) is float and value.is_integer())


def compact(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def digest(value: Any) -> str:
    return sha256(compact(value).encode()).hexdigest()[:16]


def as_words(value: Any) -> str:
    """A string as it is, and any other value as its JSON."""
    return value if isinstance(value, str) else compact(value)


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it: `1` is `1.0`, `true` is not `1`, and the order of keys means nothing."""
    if one != other:
        return False
    if isinstance(one, dict):
        return all(same(member, other[key]) for key, member in one.items())
    if isinstance(one, list):
        return all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def projected(actual: Any, wanted: Any) -> Any:
    """`actual` without the keys that `wanted` does not mention, at any depth."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return {key: projected(actual[key], member) for key, member in wanted.items() if key in actual}
    if isinstance(wanted, list) and isinstance(actual, list):
        return [*map(projected, actual, wanted), *actual[len(wanted) :]]
    return actual


def fits(actual: Any, wanted: Any) -> bool:
    return same(projected(actual, wanted), wanted)


def differences(wanted: Any, actual: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Yields each path at which the two differ, with both values. A missing value is UNSET."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key in wanted | actual:
            yield from differences(
                wanted.get(key, msgspec.UNSET), actual.get(key, msgspec.UNSET), (*path, key)
            )
    elif isinstance(wanted, list) and isinstance(actual, list):
        for index, (expected, got) in enumerate(zip_longest(wanted, actual, fillvalue=msgspec.UNSET)):
            yield from differences(expected, got, (*path, index))
    elif not same(wanted, actual):
        yield path, wanted, actual


def value_at(root: Any, path: Path) -> Any:
    """The value at `path`, or UNSET if there is none."""
    for key in path:
        keys = root if isinstance(root, dict) else range(len(as_list(root)))
        if key not in keys:
            return msgspec.UNSET
        root = root[key]
    return root


def leaves_of(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that is neither an object nor a list, with its path."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(member, (*path, key))
    else:
        yield path, value


def replaced(root: Any, path: Path, value: Any) -> Any:
    """A copy with `value` at `path`, or without that key if `value` is UNSET. Other branches are shared."""
    if not path:
        return value
    copy = root.copy()
    if (inner := replaced(value_at(root, path[:1]), path[1:], value)) is msgspec.UNSET:
        copy.pop(path[0], None)
    else:
        copy[path[0]] = inner
    return copy


def pretty(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def json_path(parts: list[str | int] | Path) -> str:
    """`$.a[0]["b c"]` for the keys and indexes that lead to a value."""
    return "$" + "".join(
        f".{part}" if isinstance(part, str) and part.lstrip("$").isidentifier() else f"[{compact(part)}]"
        for part in parts
    )
