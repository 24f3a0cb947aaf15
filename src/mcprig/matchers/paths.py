"""Matchers that pick values out by JSONPath (RFC 9535) and compare them."""

import operator
import re
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import Path, as_words, fits, is_number, same
from mcprig.core.regexes import search
from mcprig.core.steps import Comparison
from mcprig.core.text import quote
from mcprig.matchers.data import expected_schema_violation, no_data, schema_violation
from mcprig.matchers.matcher import JSON_TEXT_FIX, WRAPPER_FIX, Mismatch, matcher, value_diff
from mcprig.matchers.observed import Observed

_COMPARISONS = {
    "gt": (operator.gt, "over"),
    "gte": (operator.ge, "at least"),
    "lt": (operator.lt, "under"),
    "lte": (operator.le, "at most"),
}


def is_singular(path: str) -> bool:
    """Whether the path names one value. Raises ValueError for a path that is not valid."""
    from mcprig.matchers.jsonpath import compile_path  # it takes 20 ms, and many specs have no path

    return bool(compile_path(path).singular_query())


def locations(path: str, data: Any) -> list[tuple[str | int, ...]]:
    from mcprig.matchers.jsonpath import find

    return [node.location for node in find(path, data)]


def pick(path: str, data: Any) -> Any:
    """Returns the value that a singular path names, or UNSET. Any other path gives a list of matches."""
    from mcprig.matchers.jsonpath import find

    values = find(path, data).values()
    return next(iter(values), UNSET) if is_singular(path) else values


def value_to_save(path: str, data: Any) -> Any:
    """As `pick`, but a lookup gives its only match, or UNSET. JSONPath cannot take one out of its list."""
    from mcprig.matchers.jsonpath import is_lookup

    value = pick(path, data)
    return next(iter(value), UNSET) if is_lookup(path) and len(value) < 2 else value


def path_into_a_string(path: str, observed: Observed, place: Path = ()) -> Mismatch | None:
    """The mistake of a path that would match, had a Python tool not returned its JSON as a string."""
    if (inner := observed.wrapped_json) is UNSET or locations(path, observed.data):
        return None
    if not any(locations(each, inner) for each in (path, re.sub(r"^\$\.result\b", "$", path))):
        return None
    message = f"{path} cannot look into the string in {quote(observed.data, 200)}"
    return Mismatch(message, place=place, fix=JSON_TEXT_FIX, blame=Blame.TEST)


@matcher("paths", "Each JSONPath under `paths` picks the expected value from the data.")
def paths(wanted: dict[str, Any], observed: Observed) -> Iterator[Mismatch]:
    data = observed.data
    for path in ("$", "$[*]"):
        if _counts(wanted.get(path)) and isinstance(observed.wrapped_value, list | str):
            message = f"{path} counts only the wrapper of {quote(data, 200)}"
            return iter([Mismatch(message, place=(path,), fix=WRAPPER_FIX, blame=Blame.TEST)])
    if observed.wrapped_json is not UNSET:  # asked once, since it may parse the text
        for path in wanted:
            if mismatch := path_into_a_string(path, observed, (path,)):
                return iter([mismatch])
    return iter([no_data(observed)]) if data is UNSET else _check_each("paths", wanted, data, observed)


def _counts(check: Any) -> bool:
    return isinstance(check, Comparison) and (check.length is not UNSET or check.empty is not UNSET)


@matcher("result", "Each JSONPath under `result` picks the expected value from the whole result.")
def result(wanted: dict[str, Any], observed: Observed) -> Iterator[Mismatch]:
    return _check_each(
        "result", wanted, observed.error if observed.result is None else observed.result, observed
    )


def _check_each(key: str, wanted: dict[str, Any], data: Any, observed: Observed) -> Iterator[Mismatch]:
    for path, check in wanted.items():
        check = check if isinstance(check, Comparison) else Comparison(equals=check)
        value = pick(path, data)
        exists = value is not UNSET and (value != [] or is_singular(path))
        expects_nothing = check.exists is False or _may_hold_for_nothing(check)
        if not exists and (slip := _slip_in(path, data, key, observed, expects_nothing=expects_nothing)):
            yield slip
        elif check.exists is False:
            if exists:
                yield Mismatch(f"{path} is {quote(value)}, expected nothing there", place=(path,))
        elif value is UNSET or (not exists and not _may_hold_for_nothing(check)):
            yield Mismatch(f"{path} matches nothing in {quote(data, 200)}", place=(path,))
        elif expected := next(_unmet(check, value), None):
            differs = check.equals is not UNSET and not same(check.equals, value)
            diff = value_diff(check.equals, value) if differs else None
            mismatch = Mismatch(f"{path} is {quote(value, 200)}, expected {expected}", diff, (path,))
            if not is_singular(path) and (_holds_for_no_list(check) or _is_of_the_match(path, check, value)):
                mismatch.blame = Blame.TEST
                mismatch.fix = "This path gives the list of its matches. Compare them under `each` or `some`."
            yield mismatch


def _slip_in(path: str, data: Any, key: str, observed: Observed, *, expects_nothing: bool) -> Mismatch | None:
    from mcprig.matchers.path_slips import asks_for_length, meant_key, meant_path

    if meant := meant_path(path, data, expects_nothing=expects_nothing):
        message, fix = f"{path} matches nothing, but {meant} does", f"Write the path as {meant}."
    elif other := meant_key(path, key, observed):
        message = f"{path} matches nothing under `{key}`, but does under `{other}`"
        fix = f"Move it to `{other}`: `paths` starts at the data, and `result` at the whole result."
    elif not expects_nothing and asks_for_length(path, data):
        message = f"{path}: JSONPath has no .length"
        fix = "Take .length off the path, and compare with {length: …}."
    else:
        return None
    return Mismatch(message, place=(path,), fix=fix, blame=Blame.TEST)


def _holds_for_no_list(check: Comparison) -> bool:
    choices = [check.equals] if check.equals is not UNSET else check.one_of or [[]]
    return (
        not any(isinstance(choice, list) for choice in choices)
        or any(getattr(check, field) is not UNSET for field in (*_COMPARISONS, "matches"))
        or bool(check.type is not UNSET and schema_violation({"type": check.type}, []))
    )


def _is_of_the_match(path: str, check: Comparison, matches: list[Any]) -> bool:
    """Whether it is about the one thing that a lookup found. A count or a denial may mean the list."""
    from mcprig.matchers.jsonpath import is_lookup

    if _counts(check) or check.not_equals is not UNSET or check.all:
        return False
    return is_lookup(path) and len(matches) == 1 and not any(_unmet(check, matches[0]))


def _may_hold_for_nothing(check: Comparison) -> bool:
    """A misspelt path matches nothing, so only a check that explicitly expects nothing may pass."""
    return not check.exists and (check.length == 0 or check.empty is True or check.equals == [])


def _unmet(check: Comparison, value: Any) -> Iterator[str]:
    """Describes each part of `check` that `value` does not meet."""
    if check.equals is not UNSET and not same(value, check.equals):
        yield quote(check.equals)
    if check.not_equals is not UNSET and same(value, check.not_equals):
        yield "anything else"
    for field, (holds, words) in _COMPARISONS.items():
        if (bound := getattr(check, field)) is not UNSET:
            comparable = is_number(value) if is_number(bound) else type(value) is type(bound) is str
            if not (comparable and holds(value, bound)):
                yield f"{words} {quote(bound)}"
    if check.one_of is not UNSET and not any(same(value, choice) for choice in check.one_of):
        yield f"one of {quote(check.one_of)}"
    for part in (check.contains, *(check.includes or ())):
        if part is not UNSET and not _contains(value, part):
            yield f"it to contain {quote(part)}"
    if check.matches is not UNSET and not (isinstance(value, str) and search(as_words(check.matches), value)):
        yield f"a string that matches /{check.matches}/"
    if check.type is not UNSET and schema_violation({"type": check.type}, value):
        yield f"the type {check.type}"
    if check.schema is not UNSET and (violation := expected_schema_violation(check.schema, value)):
        yield f"it to fit the schema ({violation})"
    if check.empty is not UNSET and check.empty != (value in (None, "", [], {})):
        yield "it to be empty" if check.empty else "it not to be empty"
    yield from _unmet_by_members(check, value)
    for inner in check.all or ():
        yield from _unmet(inner, value)


def _unmet_by_members(check: Comparison, value: Any) -> Iterator[str]:
    if check.length is not UNSET:
        length = check.length if isinstance(check.length, Comparison) else Comparison(equals=check.length)
        if not isinstance(value, str | list | dict):
            yield "something with a length"
        else:
            for expected in _unmet(length, len(value)):
                yield f"a length of {expected}, not {len(value)}"
    members = value if isinstance(value, list) else []
    if (check.each or check.some) and not members:
        yield "a list with items"
    elif check.each:
        for member in members:
            yield from (f"of each item {expected}" for expected in _unmet(check.each, member))
    if (
        check.some
        and members
        and all(failures := [next(_unmet(check.some, member), None) for member in members])
    ):
        yield f"of some item {failures[0]}"


def _contains(value: Any, part: Any) -> bool:
    if isinstance(value, list):
        return any(fits(member, part) for member in value)
    return as_words(part) in value if isinstance(value, str) else fits(value, part)
