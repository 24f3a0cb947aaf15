"""Matchers for what happened while a step ran: notifications, progress and time."""

from collections.abc import Iterator

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, as_object, fits, same
from mcprig.core.steps import NotificationMatch, ProgressMatch
from mcprig.core.text import count, quote, seconds
from mcprig.matchers.matcher import Mismatch, matcher
from mcprig.matchers.observed import Observed


def full_method(name: str) -> str:
    return name if name.startswith("notifications/") else f"notifications/{name}"


def _params_of(method: str, observed: Observed) -> list[JsonObject]:
    names = (method, full_method(method))
    return [as_object(each.get("params")) for each in observed.notifications if each.get("method") in names]


@matcher("notifications", "The notifications under `notifications` come during the step.")
def notifications(wanted: list[NotificationMatch], observed: Observed) -> Iterator[Mismatch]:
    for index, expected in enumerate(wanted):
        sent = _params_of(expected.method, observed)
        times = sum(fits(params, expected.params) for params in sent)
        if times != expected.count if expected.count is not UNSET else not times:
            what = f"{expected.method} with {quote(expected.params)}" if expected.params else expected.method
            methods = sorted({str(other.get("method")) for other in observed.notifications})
            others = quote(sent if expected.params and sent else methods, 300)
            expected_times = "at least once" if expected.count is UNSET else count(expected.count, "time")
            message = f"{what} came {count(times, 'time')}, expected {expected_times}. There came {others}"
            yield Mismatch(message, place=(index,))


@matcher("progress", "The step reports its progress as `progress` says.")
def progress(wanted: bool | ProgressMatch, observed: Observed) -> Iterator[Mismatch]:
    reports = _params_of("progress", observed)
    if wanted is False:
        if reports:
            yield Mismatch(f"progress came {count(len(reports), 'time')}, expected none")
        return
    wanted = ProgressMatch() if wanted is True else wanted
    if len(reports) < wanted.min_count:
        yield Mismatch(f"progress came {count(len(reports), 'time')}, expected at least {wanted.min_count}")
        return
    for field, value in (("progress", wanted.final), ("total", wanted.total)):
        if value is not UNSET and not same(reports[-1].get(field), value):
            yield Mismatch(f"the last {field} is {quote(reports[-1].get(field))}, expected {value:.15g}")


@matcher("max_seconds", "The step ends within `max_seconds`.")
def max_seconds(wanted: float, observed: Observed) -> Iterator[Mismatch]:
    if observed.duration > wanted:
        yield Mismatch(f"it took {seconds(observed.duration)}, expected at most {wanted:g} s")
