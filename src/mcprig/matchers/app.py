"""Matchers for what an app shows, and what it tells its host."""

from collections.abc import Iterator

from msgspec import structs

from mcprig.core.errors import BaselineUnusable
from mcprig.core.registry import REGISTRY
from mcprig.core.steps import Needles, ScreenshotMatch, Text, TextMatch
from mcprig.core.text import quote
from mcprig.matchers.matcher import Mismatch, matcher, needles_of, occurs
from mcprig.matchers.observed import Observed
from mcprig.matchers.snapshot import UPDATE_BASELINE_FIX, unusable_baseline


def _needles(given: Needles) -> list[str]:
    return [" ".join(needle.split()) for needle in needles_of(given)]


@matcher("visible", "The app shows each text under `visible`.")
def visible(wanted: Needles, observed: Observed) -> Iterator[Mismatch]:
    assert observed.view is not None
    for text in _needles(wanted):
        if text not in observed.view.text:
            why = ": it is cut off or out of sight" if text in observed.view.whole_text else ""
            shown = quote(observed.view.text, 400)
            yield Mismatch(f"the app does not show {quote(text)}{why}. It shows {shown}")
        elif observed.view.own_text is not None and text not in observed.view.own_text:
            yield Mismatch(f"the app shows {quote(text)} only in the field that the test typed it into")


@matcher("not_visible", "The app shows no text under `not_visible`.")
def not_visible(unwanted: Needles, observed: Observed) -> Iterator[Mismatch]:
    assert observed.view is not None
    for text in _needles(unwanted):
        if occurs(text, observed.view.text):
            yield Mismatch(f"the app shows {quote(text)}")


@matcher("message", "The app sends its host the message under `message`.")
def message(wanted: Text | TextMatch, observed: Observed) -> Iterator[Mismatch]:
    """Any message may match. If none does, the last one's mismatches are reported."""
    assert observed.view is not None
    mismatches = [Mismatch("the app sent no message")]
    for text in observed.view.messages:
        sent = structs.replace(observed, result={"content": [{"type": "text", "text": text}]})
        if not (mismatches := list(REGISTRY.matchers["text"].check(wanted, sent))):
            return
        for mismatch in mismatches:
            mismatch.message = f"in the app's message, {mismatch.message}"
    yield from mismatches


@matcher("screenshot", "The app looks like its baseline.")
def screenshot(wanted: bool | ScreenshotMatch, observed: Observed) -> Iterator[Mismatch]:
    from mcprig.matchers.pictures import difference

    view = observed.view
    if wanted is False or view is None or view.picture is None:
        return
    wanted = ScreenshotMatch() if wanted is True else wanted
    assert observed.baselines is not None
    try:
        found = difference(observed.baselines.picture_baseline_for(wanted.name, view.picture), view.picture)
    except BaselineUnusable as error:
        yield unusable_baseline(error)
        return
    if found.share > wanted.tolerance:
        view.marked = found.marked
        allowed = f", and {wanted.tolerance:.2%} may" if wanted.tolerance else ""
        message = (
            f"{found.pixels:,} of the screenshot's pixels differ ({found.share:.2%}){allowed}{found.remark}"
        )
        yield Mismatch(message, fix=f"Look at difference.png. {UPDATE_BASELINE_FIX}")
