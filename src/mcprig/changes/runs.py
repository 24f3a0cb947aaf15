"""Two runs: did the same requests get the same answers?"""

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
from mcprig.matchers.observed import parsed
from mcprig.matchers.snapshot import ENVELOPE
from mcprig.store.records import StoredRun, StoredTrial

_MOST_PER_ANSWER = 5
# The tools are compared as a catalog, where a change has a direction. An opening says only who spoke.
_NOT_COMPARED = ("initialize", "server/discover", "tools/list", "subscriptions/listen")


def answers(trial: StoredTrial) -> list[tuple[JsonObject, JsonObject | None]]:
    """Each request that the test made, with its response."""
    messages = [
        (mark, as_object(parsed(raw.decode(errors="replace"))))
        for _, mark, raw in trial.lines
        if mark in (SENT, RECEIVED)
    ]
    responses = {
        str(message.get("id")): message
        for mark, message in messages
        if mark == RECEIVED and "method" not in message
    }
    requests = (
        message
        for mark, message in messages
        if mark == SENT and "id" in message and message.get("method", "initialize") not in _NOT_COMPARED
    )
    return [(request, responses.get(str(request["id"]))) for request in requests]


def comparable(response: JsonObject | None) -> Any:
    """Without the envelope, and with JSON in text read as JSON, so that spacing is no change."""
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
                if isinstance(data := parsed(str(as_object(block).get("text"))), dict | list)
                else block
                for block in result[field]
            ]
    return result


def ran_in(run: StoredRun) -> dict[str, StoredTrial]:
    return {trial.result.case: trial for trial in run.trials if trial.result.verdict is not Verdict.SKIPPED}


def run_changes(old: StoredRun, new: StoredRun) -> Iterator[Change]:
    spoken = [sorted({trial.result.protocol or "" for trial in run.trials} - {""}) for run in (old, new)]
    if all(spoken) and spoken[0] != spoken[1]:
        message = f"the revision went from {', '.join(spoken[0])} to {', '.join(spoken[1])}"
        yield Change(breaking=spoken[1][-1] < spoken[0][-1], what="server", subject=None, message=message)
    if old.tools and new.tools:
        yield from list_changes(ListKind.TOOLS, old.tools, new.tools)
    olds, news = ran_in(old), ran_in(new)
    for name in olds | news:
        change = partial(Change, what="test", subject=name)
        if name not in olds or name not in news:
            yield change(breaking=False, message=f"it ran only in the {'old' if name in olds else 'new'} run")
            continue
        before, after = olds[name].result.verdict, news[name].result.verdict
        if before is not after:
            yield change(
                breaking=before is Verdict.PASSED, message=f"its verdict went from {before} to {after}"
            )
        for (request, was), (again, now) in zip(answers(olds[name]), answers(news[name]), strict=False):
            asked = _asked(request)
            if asked != _asked(again):
                yield change(
                    breaking=False,
                    message=f"it sent {_asked(again)} in place of {asked}, so the rest is not compared",
                )
                break
            for path, lost, gained in islice(differences(comparable(was), comparable(now)), _MOST_PER_ANSWER):
                is_addition = (
                    lost is UNSET
                    and path[-1:] not in (("isError",), ("error",))
                    and not isinstance(path[-1], int)
                )
                told = (
                    f"is new: {quote(gained)}"
                    if lost is UNSET
                    else "is gone"
                    if gained is UNSET
                    else f"went from {quote(lost)} to {quote(gained)}"
                )
                yield change(breaking=not is_addition, message=f"{asked}: {json_path(path)} {told}")


def _asked(request: JsonObject) -> str:
    method = str(request["method"])
    return f"{method} {as_object(request.get('params')).get(SUBJECT_PARAM.get(method, ''), '')}".strip()
