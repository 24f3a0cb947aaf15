"""The page of a call."""

from tests.support import command
from tests.web.support import Visitor


def test_a_call_that_got_no_answer_shows_why(ui):
    visitor = Visitor(ui("--", *command("legacy", "shop", "search_crashes")))
    sent = visitor.post("/server/tools", name="search", **{"field-0": "tea"})
    status, page = visitor.get(sent["go"])

    assert status == 200
    assert "server-stays-up" in page
