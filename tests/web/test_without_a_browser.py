"""The pages over plain HTTP, which also runs where there is no browser."""

import re
from html import unescape
from pathlib import Path
from urllib.request import urlopen

from tests.support import wait_until, write_spec
from tests.web.support import Visitor


def test_a_run_is_started_and_stopped_and_each_kind_of_link_leads_to_a_page(ui):
    tests = "- {name: adds ✓, call: add, with: {a: 1, b: 2}}\n- {name: waits, call: look}"
    write_spec(tests, ("legacy", "waits_at_a_gate"), "my tests/a.rig.yaml")
    visitor = Visitor(ui())

    run = visitor.post("/runs", file="my tests/a.rig.yaml")["go"]
    wait_until(Path("my tests/calls").exists, 60)
    visitor.post(f"{run}/stop")
    assert "adds ✓" in visitor.wait_for(run, "stopped")

    waiting, seen = ["/", run], set()
    while waiting:
        if (path := (link := waiting.pop()).partition("?")[0]) not in seen:
            seen.add(path)
            status, page = visitor.get(link)
            assert status == 200, (link, page[-500:])
            waiting += map(unescape, re.findall(r'(?:href|src)="(/[^"#]*)', page))
    assert seen >= {"/suites", "/suite", "/history", "/setup", "/load", "/static/main.js"}
    with urlopen(f"{visitor.origin}/static/main.js") as script:  # Windows' registry may say text/plain
        assert script.headers.get_content_type() == "text/javascript"
