"""`app:` steps in a spec."""

import json
import re
import sys
from pathlib import Path

import pytest
from PIL import Image

from mcprig import UsageError
from mcprig.specs.discover import parse_spec
from mcprig.specs.source import SpecSource
from tests.support import ROOT, mcprig, processes_in, stdio, write_spec

TASKS = ["--", sys.executable, ROOT / "examples/tasks_server.py"]


def run(tests, *flags, server=TASKS, env=None):
    write_spec(tests, server=None)
    return mcprig("run", "--json", *flags, *server, env={"CI": ""} | (env or {}))


def test_each_expectation_can_hold_and_can_fail(browser, folder):
    finished = run("""
        - name: holds
          steps:
            - app: show_tasks
              expect: {visible: Call the bank, text: {contains: bank}}
              save: {due: "$.tasks[1].due"}
            - {fill: {label: Task, value: Buy 茶}, expect: {never: [add_task]}}
            - {select: {label: Due, value: "${due}"}}
            - click: Add
              expect:
                calls: [{tool: add_task, with: {task: Buy 茶, due: tomorrow}}]
                visible: Buy 茶 tomorrow
            - {theme: dark, expect: {not_visible: Error, never: [add_task]}}
            - {click: {role: button, name: Plan}, expect: {message: {contains: my day}}}
        - {name: visible, app: show_tasks, timeout: 3, expect: {visible: Fly}}
        - name: the rest
          steps:
            - {app: show_tasks}
            - {fill: {label: Task, value: a}}
            - click: Add
              timeout: 1
              expect:
                calls: [{tool: add_task, with: {task: A}}]
                not_visible: Tasks
                message: Hi
        - name: forbidden
          steps:
            - {app: show_tasks}
            - {fill: {label: Task, value: a}}
            - {click: Add, expect: {never: [add_task]}}
        - {name: missing, steps: [{app: show_tasks}, {click: Delete, timeout: 1}]}
        - {name: several, steps: [{app: show_tasks}, {click: {role: button}}]}
        - {name: no such option, steps: [{app: show_tasks}, {select: {label: Due, value: never}, timeout: 1}]}
        - {name: no app, app: add_task, with: {task: a, due: b}}
    """)

    assert [name for name, verdict in finished.by_name().items() if verdict != "failed"] == ["holds"], (
        finished.out
    )
    told = [(each["rule"], each["blame"], each["message"]) for each in finished.findings()]
    for rule, blame, words in [
        ("expect-visible", "server", 'It shows "Tasks Water the plants'),
        ("expect-calls", "server", 'expected {"task":"A"}'),
        ("expect-never", "server", "add_task was called"),
        ("expect-not-visible", "server", 'shows "Tasks"'),
        ("expect-message", "server", "sent no message"),
        ("app-usable", "server", 'nothing in the app has the text "Delete"'),
        ("app-usable", "test", "2 things"),
        ("app-usable", "server", "did not find some options"),
        ("app-opens", "test", "names no view"),
    ]:
        assert any(each[:2] == (rule, blame) and words in each[2] for each in told), (words, told)
    assert Path(finished.json["results"][1]["files"][0]).name == "failed.png"
    assert processes_in(folder) == []


def test_a_styled_toggle_and_a_field_that_listens_for_keys_work_as_for_a_user(browser):
    html = """<div onchange="out.textContent = 'got ' + event.target.id">
    <label><input id=a type=checkbox style="opacity:0;width:0;height:0">Switch</label>
    <label><input id=b type=checkbox style="position:absolute;clip:rect(0,0,0,0)">Clipped</label>
    <label style="position:relative">Covered
      <input id=c type=checkbox style="position:absolute;inset:0;width:100%;height:100%;opacity:0"></label>
    <input id=d type=radio hidden><label for=d>Weekly</label>
    <label><input id=e type=checkbox> <a href=# onclick="return false">Agree to the terms</a></label>
    <label hidden><input type=checkbox>Unseen</label></div>
    <input aria-label=Search onkeyup="out.textContent = 'got ' + this.value"><p id=out></p>"""
    opening = json.dumps({"app": "card", "with": {"html": html}})
    finished = run(
        f"""
        - name: works
          steps:
            - {opening}
            - {{click: {{label: Switch}}, expect: {{visible: got a}}}}
            - {{click: {{role: checkbox, name: Clipped}}, expect: {{visible: got b}}}}
            - {{click: Covered, expect: {{visible: got c}}}}
            - {{click: {{label: Weekly}}, expect: {{visible: got d}}}}
            - {{click: {{label: Agree}}, expect: {{visible: got e}}}}
            - {{fill: {{label: Search, value: tea}}, expect: {{visible: got tea}}}}
        - {{name: unseen, steps: [{opening}, {{click: {{label: Unseen}}, timeout: 0.5}}]}}
        """,
        server=stdio("legacy", "has_an_app_that_shows_its_argument"),
    )

    assert finished.by_name() == {"works": "passed", "unseen": "failed"}, finished.findings()


@pytest.mark.slow
def test_a_screenshot_is_held_against_its_baseline(browser):
    spec = (
        "- {name: looks, steps: [{app: show_tasks}, {theme: %s, timeout: 1, expect: {screenshot: {name: "
        "list}}}]}"
    )

    assert "none is written in CI" in run(spec % "light", env={"CI": "true"}).findings()[0]["message"]
    assert run(spec % "light").json["results"][0]["reason"] == "1 snapshot written"
    assert Image.open("__snapshots__/mcprig/list.png").width == 720
    assert run(spec % "light", env={"CI": "true"}).code == 0
    changed = run(spec % "dark")
    assert "of the screenshot's pixels differ" in changed.findings("expect-screenshot")[0]["message"]
    assert {Path(path).name for path in changed.json["results"][0]["files"]} == {
        "difference.png",
        "failed.png",
    }
    assert run(spec % "dark", "--update-snapshots").code == run(spec % "dark").code == 0


def test_the_chatgpt_emulation_gives_window_openai(browser):
    write_spec(
        """
        - name: widget
          steps:
            - {app: widget, expect: {visible: Oslo in the light}}
            - {theme: dark, expect: {visible: now dark}}
            - {click: Add, expect: {visible: Sum 5, calls: [{tool: add, with: {a: 2}}]}}
        - {name: a standard app works there too, app: card, host: chatgpt, expect: {visible: Sunny}}
        - {name: but not the reverse, app: widget, host: inspector}
        """,
        server=("both", "has_an_app", "has_an_app_for_chatgpt"),
    )

    assert list(mcprig("run", "--json").by_name().values()) == ["passed", "passed", "failed"]


def test_an_app_that_breaks_a_rule_does_not_pass_and_an_accepted_one_is_not_a_pass(browser):
    write_spec(
        "- {name: a, app: card, timeout: 2, expect: {visible: Sunny}}",
        server=("legacy", "app_that_never_starts"),
    )

    assert [each["rule"] for each in mcprig("run", "--json").findings()] == ["app-handshake"]
    assert mcprig("run", "--json", "--ignore", "app-handshake").by_name() == {"a": "skipped"}
    assert mcprig("run", env={"MCPRIG_BROWSER": "none"}).code == 3


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ("click: Add", "no app is open yet"),
        ("call: a, expect: {visible: b}", "`visible` is about an app"),
        ("call: a, host: chatgpt", "`host` goes with `app`"),
        ("steps: [{app: a}, {click: b, expect: {text: c}}]", "after a gesture"),
        ("steps: [{app: a}, {click: {role: button, text: b}}]", "exactly one of `role`"),
        ("steps: [{app: a}, {fill: {label: b}}]", "value"),
        ("app: a, setup: [{app: b}]", "cannot use an app"),
        ("app: a, expect: {ui: Looks good}", "goes with `ask`"),
        ("call: a, viewport: 375", "`viewport` goes with `app`"),
        ("viewport: 375, steps: [{call: a}]", "has an `app` step"),
        ("steps: [{viewport: 375}, {app: a}]", "no app is open yet"),
        ("app: a, viewport: 20", ">= 100"),
        ("app: a, viewport: {height: 600}", "width"),
        ("steps: [{call: a}, {expect: {calls: [a]}}]", "this step does nothing"),
        ("steps: [{app: a}, {expect: {text: a}}]", "exactly one thing"),
        ("steps: [{app: a}, {press: {label: b}}]", "key"),
        ("steps: [{app: a}, {press: {key: a, nth: 2}}]", "exactly one of `role`"),
        ("steps: [{app: a}, {hover: {name: b}}]", "exactly one of `role`"),
        ("app: a, expect: {readable: false}", "checks nothing"),
        ("app: a, expect: {readable: {contrast: 1}}", "> 1"),
        ("app: a, expect: {fits: false}", "checks nothing"),
        ("app: a, expect: {model_context: {}}", "checks nothing"),
        ("app: a, expect: {links: [{}]}", "checks nothing"),
        ("call: a, expect: {links: []}", "`links` is about an app"),
        ("ask: a, expect: {calls: [{tool: b, count: 1}]}", "`count` is about an app"),
        ("call: a, inject: {a: b}", "`inject` goes with `ask` or `app`"),
        ("steps: [{app: a}, {call: b, inject: {b: c}}]", "is for an app's calls"),
        ("ask: a, inject: {b: {delay: 1}}, expect: {calls: [b]}", "go with `app`"),
        ("ask: a, inject: {b: {times: 1}}, expect: {calls: [b]}", "needs an `error`"),
        ("inject: {b: {times: 1}}, steps: [{app: a}]", "needs an `error`, a `delay` or both"),
        ("app: a, inject: {b: {delay: 1, code: 1}}", "`code` goes with `error`"),
        ("app: a, inject: {b: {error: c, probability: 0.5}}", "Use `times`"),
        ("app: a, inject: {a: b}, expect: {error: true}", "would check nothing of the server"),
        ("inject: {a: b}, steps: [{app: a, save: {c: $.c}}]", "nothing to save"),
        ("inject: {b: '${c}'}, steps: [{app: a}]", "no earlier step saves"),
    ],
)
def test_a_mistake_in_a_step_is_refused(test, says):
    with pytest.raises(UsageError, match=re.escape(says)):
        parse_spec(SpecSource(Path("mcprig.yaml"), text=f"tests: [{{name: t, {test}}}]"))


def test_never_waits_for_a_late_call_and_refuses_a_misspelt_name(browser):
    write_spec(
        """
        - {name: late, app: card, timeout: 20, expect: {never: [add]}}
        - {name: misspelt, app: card, expect: {never: [ad]}}
        """,
        server=("legacy", "has_an_app_that_calls_late"),
    )

    assert [each["rule"] for each in mcprig("run", "--json").findings()] == ["expect-never", "tool-listed"]


@pytest.mark.slow
def test_a_screenshot_is_the_same_whatever_secret_the_app_shows(browser):
    def verdict(*flags):
        test = "- {name: looks, app: card, timeout: 2, expect: {screenshot: {tolerance: 0}}}"
        server = stdio("legacy", "has_an_app_that_shows_its_key")
        return run(test, "--ignore", "secrets-kept", *flags, server=server).json["verdict"]

    assert verdict("--env", "API_KEY=Zq71xK9wUv3Lm0") == "passed"
    assert verdict("--env", "API_KEY=Hb52nT8cRe4Wd6") == "passed"
    assert verdict("--env", "API_KEY=true") == "failed"


def test_the_claude_host_gives_its_styles_and_clips_only_an_inline_view():
    write_spec(
        """
        - name: grows in fullscreen
          steps:
            - {app: card, host: claude, expect: {visible: [14px at most 500, clipped at 500]}}
            - {click: Expand, expect: {visible: whole}}
        """,
        ("legacy", "has_a_tall_app_for_claude"),
    )
    run = mcprig("run", "--json")

    assert run.code == 0, run.findings()
