"""Compares two runs, to see whether the same requests got the same responses."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from msgspec import UNSET

from mcprig.changes.catalogs import list_changes
from mcprig.core.catalog import ListKind
from mcprig.core.documents import Change
from mcprig.core.jsonvalue import JsonObject, as_object, json_path
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.record import RECEIVED, SENT
from mcprig.core.results import Verdict
from mcprig.core.text import quote
from mcprig.matchers.data import differences
from mcprig.matchers.observed import parse_json_or_unset
from mcprig.matchers.snapshot import ENVELOPE
from mcprig.store.records import StoredRun, StoredTrial

_MAX_CHANGES_PER_RESPONSE = 5
# Tools are compared as a catalog, which shows whether a change breaks. A handshake only identifies the
# server.
_NOT_COMPARED = ("initialize", "server/discover", "tools/list", "subscriptions/listen")


def exchanges_of(trial: StoredTrial) -> list[tuple[JsonObject, JsonObject | None]]:
    """Returns each request that the test made, with its response."""
    messages = [
        (direction, as_object(parse_json_or_unset(raw.decode(errors="replace"))))
        for _, direction, raw in trial.lines
        if direction in (SENT, RECEIVED)
    ]
    responses = {
        str(message.get("id")): message
        for direction, message in messages
        if direction == RECEIVED and "method" not in message
    }
    requests = (
        message
        for direction, message in messages
        if direction == SENT and "id" in message and message.get("method", "initialize") not in _NOT_COMPARED
    )
    return [(request, responses.get(str(request["id"]))) for request in requests]


def comparable(response: JsonObject | None) -> Any:
    """Strips the envelope, and parses JSON in text blocks so that whitespace does not count as a change."""
    if response is None or "result" not in response:
        return response and {"error": response.get("error")}
    result = {
        key: value
        for key, value in as_object(response["result"]).items()
        if key not in ENVELOPE and (key, value) != ("isError", False)
    }
    for field in ("content", "contents"):
        if isinstance(result.get(field), list):
            result[field] = [
                block | {"text": data}
                if isinstance(data := parse_json_or_unset(str(as_object(block).get("text"))), dict | list)
                else block
                for block in result[field]
            ]
    return result


def trials_that_ran(run: StoredRun) -> dict[str, StoredTrial]:
    return {trial.result.case: trial for trial in run.trials if trial.result.verdict is not Verdict.SKIPPED}


def run_changes(old: StoredRun, new: StoredRun) -> Iterator[Change]:
    revisions = [sorted({trial.result.protocol or "" for trial in run.trials} - {""}) for run in (old, new)]
    if all(revisions) and revisions[0] != revisions[1]:
        message = f"the revision went from {', '.join(revisions[0])} to {', '.join(revisions[1])}"
        yield Change(
            breaking=revisions[1][-1] < revisions[0][-1], what="server", subject=None, message=message
        )
    if old.tools and new.tools:
        yield from list_changes(ListKind.TOOLS, old.tools, new.tools)
    old_trials, new_trials = trials_that_ran(old), trials_that_ran(new)
    for name in old_trials | new_trials:
        change = partial(Change, what="test", subject=name)
        if name not in old_trials or name not in new_trials:
            yield change(
                breaking=False, message=f"it ran only in the {'old' if name in old_trials else 'new'} run"
            )
            continue
        before, after = old_trials[name].result.verdict, new_trials[name].result.verdict
        if before is not after:
            yield change(
                breaking=before is Verdict.PASSED, message=f"its verdict went from {before} to {after}"
            )
        for (request, old_response), (new_request, new_response) in zip(
            exchanges_of(old_trials[name]), exchanges_of(new_trials[name]), strict=False
        ):
            label, new_label = _request_label(request), _request_label(new_request)
            if label != new_label:
                message = f"it sent {new_label} in place of {label}, so the rest is not compared"
                yield change(breaking=False, message=message)
                break
            for path, old_value, new_value in islice(
                differences(comparable(old_response), comparable(new_response)), _MAX_CHANGES_PER_RESPONSE
            ):
                is_addition = (
                    old_value is UNSET
                    and path[-1:] not in (("isError",), ("error",))
                    and not isinstance(path[-1], int)
                )
                if old_value is UNSET:
                    detail = f"is new: {quote(new_value)}"
                else:
                    detail = (
                        "is gone"
                        if new_value is UNSET
                        else f"went from {quote(old_value)} to {quote(new_value)}"
                    )
                yield change(breaking=not is_addition, message=f"{label}: {json_path(path)} {detail}")


def _request_label(request: JsonObject) -> str:
    method = str(request["method"])
    return f"{method} {as_object(request.get('params')).get(SUBJECT_PARAM.get(method, ''), '')}".strip()
