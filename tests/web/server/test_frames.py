"""Stored lines are shown as exchanges, each with the requests that the server made for it."""

import json
import re

from mcprig.core.trace import entry_of
from mcprig.report.templating import environment

GET = {"request": "GET https://api.example/a", "got": "a 200 from a stub", "headers": {}, "answer": {"a": 1}}


def calling(id):
    return ">", {"id": id, "method": "tools/call", "params": {"name": f"tool{id}"}}


def rows_of(*lines, **window):
    entries = [entry_of((at, mark, json.dumps(line).encode())) for at, (mark, line) in enumerate(lines)]
    page = environment().get_template("frames.html").module.frames(entries, **window)
    rows = re.findall(r'<details class="row ?(\w*)".*?<code.*?>(.*?)<small class="at"', page, re.DOTALL)
    return [" ".join(re.sub(r"<.*?>|[\d.]+ m?s\b", " ", f"{nested} {text}").split()) for nested, text in rows]


def test_a_request_has_its_response_and_its_upstream_requests():
    lines = calling(1), ("upstream", GET), ("<", {"id": 1, "result": {"isError": True}}), calling("1")

    assert rows_of(*lines) == [
        "tools/call tool1 {} error",
        "nested GET https://api.example/a 200",
        "tools/call tool1 {} no response seen",
    ]
    assert rows_of(*lines, start=1) == ["tools/call tool1 {} no response seen"]


def test_a_request_is_given_to_no_call_if_several_are_under_way():
    assert rows_of(calling(1), calling(2), ("upstream", GET))[-1] == "GET https://api.example/a 200"


def test_malformed_lines_each_keep_their_row():
    odd = [[], None, {"id": {}}, {"method": 1, "params": 2, "id": []}, {"request": 1, "headers": 2, "got": 3}]
    lines = [(mark, line) for mark in (">", "upstream") for line in odd]

    assert len(rows_of(*lines)) == len(lines)
