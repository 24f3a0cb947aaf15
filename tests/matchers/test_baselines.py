"""What a snapshot keeps of a result, and how an app and its screenshot are compared."""

from io import BytesIO

import pytest
from PIL import Image

from mcprig.core.errors import BaselineUnusable
from mcprig.core.steps import Expect, ScreenshotMatch, SnapshotMatch, TextMatch
from mcprig.matchers import Observed, match
from mcprig.matchers.observed import AppState
from mcprig.matchers.pictures import difference, is_blank
from mcprig.matchers.snapshot import MASKED

IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}


class Stored:
    """Holds one baseline, and remembers what was held against it."""

    def __init__(self, baseline=None):
        self.baseline, self.offered = baseline, []

    def baseline_for(self, name, value):
        return self.picture_baseline_for(name, value), value

    def is_from_this_run(self, name):
        return False

    def picture_baseline_for(self, name, value):
        if isinstance(self.baseline, Exception):
            raise self.baseline
        self.offered.append(value)
        return self.baseline or value


def saying(text, *blocks, **more):
    return {"content": [{"type": "text", "text": text}, *blocks]} | more


def told(expect, observed):
    return [mismatch.message for mismatch in match(expect, observed)]


def png(*pixels):
    """A row of greys, twice."""
    Image.frombytes("L", (len(pixels), 2), bytes(pixels * 2)).save(saved := BytesIO(), "PNG")
    return saved.getvalue()


def app(text="", messages=(), picture=None, stored=None):
    return Observed("app", {}, baselines=stored, view=AppState(text, list(messages), picture))


@pytest.mark.parametrize(
    ("method", "result", "error", "kept"),
    [
        ("tools/call", saying("hi"), None, {"text": "hi"}),
        ("tools/call", saying("[1]"), None, {"data": [1]}),
        ("tools/call", saying("null"), None, {"data": None}),
        ("tools/call", saying("one", structuredContent=None), None, {"data": None, "text": "one"}),
        ("tools/call", saying("one", structuredContent=[1]), None, {"data": [1], "text": "one"}),
        ("tools/call", saying("", IMAGE), None, {"content": [{"type": "text"}, IMAGE]}),
        ("tools/call", saying("no", isError=True), None, {"text": "no", "error": "tool"}),
        ("tools/call", None, {"code": 1}, {"data": {"code": 1}, "error": "protocol"}),
        ("tools/list", {"tools": [], "ttlMs": 0, "_meta": {}}, None, {"data": {"tools": []}}),
    ],
)
def test_a_snapshot_keeps_all_that_the_answer_says_once(method, result, error, kept):
    stored = Stored()
    expect = Expect(error=error is not None or "isError" in result, snapshot=True)
    assert told(expect, Observed(method, result, error, baselines=stored)) == []
    assert stored.offered == [kept]


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [
        (SnapshotMatch(mask=["$.a.b[1]"]), {"a": {"b": ["id 7", MASKED]}}),
        (SnapshotMatch(mask=["$..*"]), {"a": MASKED}),
        (SnapshotMatch(mask=["$..nothing"]), {"a": {"b": ["id 7", 7]}}),
        (SnapshotMatch(mask_text=[r"\d"]), {"a": {"b": [f"id {MASKED}", 7]}}),
    ],
)
def test_a_mask_hides_what_it_names_and_no_more(wanted, kept):
    stored, result = Stored(), {"structuredContent": {"a": {"b": ["id 7", 7]}}}
    assert told(Expect(snapshot=wanted), Observed("tools/call", result, baselines=stored)) == []
    assert stored.offered == [{"data": kept}]


@pytest.mark.parametrize(
    ("expect", "says"),
    [
        (Expect(snapshot=False), []),
        (Expect(text="bye", snapshot=True), ['the text is "hi", expected "bye"']),
        (Expect(snapshot=SnapshotMatch(mask=["$.id"])), ["the mask $.id matches nothing"]),
    ],
)
def test_no_baseline_is_written_from_a_wrong_result_or_unasked(expect, says):
    stored = Stored()
    assert told(expect, Observed("tools/call", saying("hi"), baselines=stored)) == says
    assert stored.offered == []


@pytest.mark.parametrize(
    ("baseline", "says"),
    [
        ({"text": "bye"}, 'the snapshot differs: $.text is "hi", expected "bye"'),
        (BaselineUnusable("there is none"), "there is none"),
    ],
)
def test_a_snapshot_fails_against_another_baseline_or_none(baseline, says):
    observed = Observed("tools/call", saying("hi"), baselines=Stored(baseline))
    assert told(Expect(snapshot=True), observed) == [says]


@pytest.mark.parametrize(
    ("expect", "says"),
    [
        (Expect(visible=["Sum:\n 3", 3], not_visible="4", message="first"), []),
        (Expect(visible="sum"), ['the app does not show "sum". It shows "Sum: 3"']),
        (Expect(not_visible=[4, 3]), ['the app shows "3"']),
        (Expect(message=TextMatch(contains="x")), ['in the app\'s message, the text does not contain "x"']),
    ],
)
def test_an_app_is_held_to_its_text_and_to_any_of_its_messages(expect, says):
    assert told(expect, app("Sum: 3", ["first", "last"])) == says


def test_an_app_that_sent_nothing_has_no_message_to_match():
    assert told(Expect(message="hi"), app()) == ["the app sent no message"]


@pytest.mark.parametrize(
    ("wanted", "baseline", "says"),
    [
        (False, png(9, 9), []),
        (True, png(0, 8), []),
        (True, png(0, 9), ["2 of the screenshot's pixels differ (50.00%)"]),
        (
            ScreenshotMatch(tolerance=0.1),
            png(0, 9),
            ["2 of the screenshot's pixels differ (50.00%), and 10.00% may"],
        ),
        (ScreenshotMatch(tolerance=0.5), png(0, 9), []),
        (
            True,
            png(0, 0, 0, 0),
            ["4 of the screenshot's pixels differ (50.00%). It is 2 by 2 px, and was 4 by 2"],
        ),
        (True, b"junk", ["the screenshot's baseline is no picture"]),
    ],
    ids=["unasked", "faint", "visible", "over the tolerance", "at the tolerance", "resized", "junk"],
)
def test_a_screenshot_may_differ_faintly_or_within_its_tolerance(wanted, baseline, says):
    assert told(Expect(screenshot=wanted), app(picture=png(0, 0), stored=Stored(baseline))) == says


def test_the_pixels_that_differ_are_red_and_the_rest_faded():
    marked = Image.open(BytesIO(difference(png(0, 0, 255), png(0, 99, 255)).marked))
    assert [marked.getpixel((x, 0)) for x in range(3)] == [(178, 178, 178), (255, 0, 0), (255, 255, 255)]


def test_a_picture_with_only_faint_marks_is_blank():
    assert is_blank(png(100, 108)) is True
    assert is_blank(png(100, 109)) is False


def test_a_screenshot_waits_until_there_is_a_picture():
    stored = Stored(png(0))
    assert told(Expect(screenshot=True), app(stored=stored)) == []
    assert stored.offered == []
