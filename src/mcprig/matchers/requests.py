"""The matcher for the requests that a server sent to its API during a step."""

import re
from collections.abc import Iterator, Sequence

from msgspec import UNSET, structs

from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import as_words
from mcprig.core.request_patterns import fits_request, nearest, request_differences
from mcprig.core.steps import RequestMatch
from mcprig.core.text import clip, count, some_of
from mcprig.core.upstream_evidence import UpstreamRequest
from mcprig.matchers.matcher import Mismatch, matcher
from mcprig.matchers.observed import Observed


def as_request_match(given: str | RequestMatch) -> RequestMatch:
    return given if isinstance(given, RequestMatch) else RequestMatch(request=as_words(given))


@matcher("requests", "The server sends the requests under `requests` to its API, in that order.")
def requests(wanted: list[str | RequestMatch], observed: Observed) -> Iterator[Mismatch]:
    made, after = observed.requests, -1
    if made is None:
        fix = "Give the spec an `upstream`, or connect() upstream=True."
        yield Mismatch("the server's requests were not intercepted", fix=fix, blame=Blame.TEST)
        return
    if made and not wanted:
        yield Mismatch(
            f"expected no request, but it sent {some_of([clip(each.name, 200) for each in made], 3)}"
        )
    for index, expected in enumerate(map(as_request_match, wanted)):
        fitting = [at for at, each in enumerate(made) if fits_request(expected, each.request)]
        later = [at for at in fitting if at > after]
        if not fitting and expected.count != 0:
            yield Mismatch(f"{expected.request} was not sent. {_nearest(expected, made)}", place=(index,))
        elif not fitting and (meant := _under_a_prefix(expected, made)):
            message = f"{expected.request} fits nothing, but {clip(meant.name, 200)} was sent"
            fix = "A path is compared from its start. Write the whole URL, or put * in front of the path."
            yield Mismatch(message, place=(index,), fix=fix, blame=Blame.TEST)
        elif expected.count not in (UNSET, len(fitting)):
            message = f"{expected.request} was sent {count(len(fitting), 'time')}, expected {expected.count}"
            yield Mismatch(message, place=(index,))
        elif fitting and not later:
            message = f"{expected.request} was not sent after {clip(made[after].name, 200)}"
            yield Mismatch(message, place=(index,))
        after = later[0] if later else after


def _under_a_prefix(expected: RequestMatch, made: Sequence[UpstreamRequest]) -> UpstreamRequest | None:
    """With `count: 0`, a path that lacks the API's /v1 would pass whatever is sent."""
    wider = structs.replace(expected, request=re.sub(r"^(\S+ +)?/", r"\1/*/", as_words(expected.request)))
    return next((each for each in made if fits_request(wider, each.request)), None)


def _nearest(expected: RequestMatch, made: Sequence[UpstreamRequest]) -> str:
    if not made:
        return "No request was"
    misses = [(each.name, list(request_differences(expected, each.request))) for each in made]
    name, found = nearest(misses, as_words(expected.request))
    return f"The nearest is {clip(name, 200)}: {'; '.join(found[:3])}"
