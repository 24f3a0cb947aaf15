"""The matcher that compares a result with a stored baseline."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from msgspec import UNSET, structs

from mcprig.core.errors import BaselineUnusable
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_words, same, value_at
from mcprig.core.regexes import replace
from mcprig.core.steps import SnapshotMatch
from mcprig.matchers.data import mismatches_between
from mcprig.matchers.matcher import Mismatch, matcher
from mcprig.matchers.observed import Observed, parse_json_or_unset
from mcprig.matchers.paths import is_singular, locations, path_into_a_string

MASKED = "<masked>"
UPDATE_BASELINE_FIX = "If the change is meant, run with --update-snapshots and commit the baseline."
WRITE_BASELINE_FIX = "Run with --update-snapshots on your own machine, and commit the baseline."
_SHARED_NAME_FIX = (
    "An earlier step of this run wrote the baseline of this name. If the two results are meant to differ, "
    "give each snapshot its own name, or none."
)
# These keys differ between protocol eras, and say nothing about the answer.
ENVELOPE = frozenset({"_meta", "resultType", "ttlMs", "cacheScope"})


@matcher("snapshot", "The result equals its baseline.")
def snapshot(wanted: bool | SnapshotMatch, observed: Observed) -> Iterator[Mismatch]:
    if wanted is False:
        return
    wanted = SnapshotMatch() if wanted is True else wanted
    view = deepcopy(_view(observed))
    for index, path in enumerate(wanted.mask):
        found = locations(path, view["data"]) if "data" in view else []
        if not found and is_singular(path):
            fix = "Correct the path, or use mask_text for text that is not JSON."
            missing = Mismatch(f"the mask {path} matches nothing", place=("mask", index), fix=fix)
            yield path_into_a_string(path, observed, missing.place) or missing
            return
        for location in sorted(found, key=len, reverse=True):
            *parents, key = "data", *location
            value_at(view, tuple(parents))[key] = MASKED
    view = _masked_text(view, wanted.mask_text)
    assert observed.baselines is not None
    try:
        baseline, actual = observed.baselines.baseline_for(wanted.name, view)
    except BaselineUnusable as error:
        yield unusable_baseline(error)
        return
    is_shared = wanted.name and observed.baselines.is_from_this_run(wanted.name)
    fix = _SHARED_NAME_FIX if is_shared else UPDATE_BASELINE_FIX
    for mismatch in mismatches_between(baseline, actual):
        yield structs.replace(
            mismatch, message=f"the snapshot differs: {mismatch.message}", place=(), fix=fix
        )


def unusable_baseline(error: BaselineUnusable) -> Mismatch:
    blame = Blame.TEST if error.is_tests_fault else Blame.SERVER
    return Mismatch(str(error), fix=WRITE_BASELINE_FIX, blame=blame)


def _view(observed: Observed) -> JsonObject:
    """JSON that came as text is kept as data, so that masks reach it and a diff is readable."""
    data, result = observed.data, observed.result
    if result is None or data is result:
        kept = {key: value for key, value in (data or {}).items() if key not in ENVELOPE}
        return {"data": kept} | ({} if result is not None else {"error": "protocol"})
    view: JsonObject = {} if data is UNSET else {"data": data}
    if observed.text and (data is UNSET or not same(parse_json_or_unset(observed.text), data)):
        view["text"] = observed.text
    blocks = [
        {key: value for key, value in block.items() if key not in ("text", "_meta")}
        for block in observed.blocks
    ]
    if any(block != {"type": "text"} for block in blocks):
        view["content"] = blocks
    return view | ({"error": "tool"} if observed.is_tool_error else {})


def _masked_text(value: Any, patterns: list[str]) -> Any:
    if not patterns:
        return value
    if isinstance(value, dict):
        return {key: _masked_text(member, patterns) for key, member in value.items()}
    if isinstance(value, list):
        return [_masked_text(member, patterns) for member in value]
    if isinstance(value, str):
        for pattern in patterns:
            value = replace(as_words(pattern), MASKED, value)
    return value
