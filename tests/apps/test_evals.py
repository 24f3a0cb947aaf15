"""Conversations with their apps in place, and a judge that sees them."""

import json
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import av
import pytest
from PIL import Image

from mcprig.core.evals import EvalVariant
from mcprig.engine.evals.choose_driver import screenshot_code_for
from tests.engine.evals.support import errors, expects, judging, part, run, trial, verdict, write
from tests.support import command, mcprig, processes_in

pytestmark = pytest.mark.usefixtures("browser")
SERVER = {"command": command("legacy", "has_an_app", "has_an_app_that_writes")}
AGENT = part("weather", {"call": "card"}, "It is sunny.")
UI = expects(calls=["card"], ui="A card shows the weather.")
GREEN = (0, 170, 119)  # of the app's own bar


def seeing(score, agent="inspector", **more):
    read = {"code": screenshot_code_for(EvalVariant(agent, "m")), "seen": "A card with a green bar."}
    return judging(verdict(score, "a green bar", name="ui", **read | more))


@pytest.mark.parametrize(
    "agent", ["inspector", "chatgpt-emulated", pytest.param("claude-emulated", marks=pytest.mark.slow)]
)
def test_the_judge_is_sent_the_real_screenshot(agent, scripted, folder):
    write(model := scripted(seeing(1, agent), AGENT), {"weather": UI}, server=SERVER)
    finished = run("--agents", agent)

    assert finished.code == 0, finished.out
    assert finished.findings() == [], finished.out
    picture, film = map(Path, finished.json["results"][0]["files"])
    first, *_, asked = model.requests
    (url,) = (each["image_url"]["url"] for each in asked["messages"][-1]["content"] if "image_url" in each)
    assert b64decode(url.partition(",")[2]) == picture.read_bytes()
    colours = {
        colour: count
        for count, colour in Image.open(BytesIO(picture.read_bytes())).convert("RGB").getcolors(10**6)
    }
    assert colours[GREEN] > 700 * 30
    assert screenshot_code_for(EvalVariant(agent, "m")) not in json.dumps(asked).replace(url, "")
    with av.open(film) as container:
        *_, last = container.decode(video=0)
    assert any(
        max(map(abs, map(int.__sub__, colour, GREEN))) < 20 for _, colour in last.to_image().getcolors(10**6)
    )
    assert "refresh" not in json.dumps(first["tools"])
    assert trial("weather")["report"]["questions"][0]["judgements"][0]["seen"] == "A card with a green bar."
    assert mcprig("regrade", "--judge", "m", "--json").code == 0
    assert url in json.dumps(model.requests[-1])
    assert processes_in(folder) == []


def test_a_poor_ui_is_the_servers_fault(scripted):
    write(scripted(seeing(0.2), AGENT), {"weather": UI}, server=SERVER)

    assert errors(run("--agents", "inspector")) == {("expect-rubric", "server")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "judge", "calls", "says"),
    [
        ("builtin", seeing(1), "card", "there is no screenshot"),
        ("inspector", seeing(1, code="0000"), "card", "did not read the code"),
        ("inspector", judging({"status": 400, "say": "image input is not supported"}), "card", "cannot see"),
        ("inspector", seeing(1), "editor", "editor did not really run"),
    ],
)
def test_a_ui_that_was_not_seen_is_inconclusive(agent, judge, calls, says, scripted):
    write(
        scripted(judge, part(".", {"call": calls}, "Done.")), {"weather": expects(ui="Fine.")}, server=SERVER
    )
    finished = run("--agents", agent)

    assert finished.code == 3
    assert finished.by_name() == {"weather": "inconclusive"}
    assert says in finished.json["results"][0]["reason"]


def test_a_pass_with_no_screen_says_so(scripted):
    write(scripted(AGENT), {"weather": expects(calls=["card"])}, server=SERVER)

    assert [each["reason"] for each in run("--agents", "builtin,inspector").json["results"]] == [
        "its UI was not tested",
        None,
    ]
    assert "The UI was not tested" in mcprig("run").out


@pytest.mark.slow
def test_a_broken_app_fails_the_conversation(scripted):
    write(
        scripted(AGENT),
        {"weather": expects(calls=["card"])},
        server={"command": command("legacy", "app_that_throws")},
    )

    assert errors(run("--agents", "inspector")) == {("app-no-exceptions", "server")}
    assert run("--agents", "inspector", env={"MCPRIG_BROWSER": "none"}).code == 3
