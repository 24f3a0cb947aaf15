"""`${name}` and `${env:NAME}` in a spec. `$${` stands for a plain `${`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import UNSET, Struct, structs

from mcprig.core.jsonvalue import Path, as_words

ENV = "env:"
TRIAL_ID = "trial.id"
_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
Lookup = Callable[[str], Any]


def fill(value: Any, lookup: Lookup, *, final: bool = True) -> Any:
    """A copy with each reference replaced. A string that is only a reference takes the value's own type.

    A pass that is not `final` keeps the escapes, and the references for which `lookup` gives UNSET.
    """
    if isinstance(value, str):
        return _fill_text(value, lookup, final) if "${" in value else value
    if isinstance(value, list):
        return [fill(member, lookup, final=final) for member in value]
    if isinstance(value, dict):
        return {
            as_words(fill(key, lookup, final=final)): fill(member, lookup, final=final)
            for key, member in value.items()
        }
    if isinstance(value, Struct):
        return structs.replace(value, **fill(structs.asdict(value), lookup, final=final))
    return value


def _fill_text(text: str, lookup: Lookup, final: bool) -> Any:
    def replacement(found: re.Match[str]) -> Any:
        if found[1] is None:
            return "${" if final else found[0]
        return found[0] if (value := lookup(found[1])) is UNSET else value

    if whole := _REFERENCE.fullmatch(text):
        return replacement(whole)
    return _REFERENCE.sub(lambda found: as_words(replacement(found)), text)


def references(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each name that plain data refers to, with the path to the reference."""
    if isinstance(value, str):
        yield from ((path, found[1]) for found in _REFERENCE.finditer(value) if found[1] is not None)
    elif isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from references(key, (*path, key))
            yield from references(member, (*path, key))


def escaped(value: Any) -> Any:
    """Plain data that `fill` gives back unchanged."""
    if isinstance(value, list):
        return list(map(escaped, value))
    if isinstance(value, dict):
        return {escaped(key): escaped(member) for key, member in value.items()}
    return value.replace("${", "$${") if isinstance(value, str) else value
