"""`mcprig run` on native specs."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import MCPRIG, command, mcprig, named, processes_in, python, stdio, wait_until, write_spec
from tests.systems import INTERRUPTIBLE, IS_WINDOWS, interrupt, posix_only

ADDS = "- {name: adds, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 3}}}\n"
WRONG = "- {name: wrong, call: add, with: {a: 1, b: 2}, expect: {data: {sum: 4}}}\n"
EVERY_STEP = """
    - {name: read, read: "note://1", expect: {text: Buy milk.}}
    - {name: prompt, prompt: greet, with: {who: 7}, expect: {messages: {count: 1, user: "Hello, 7."}}}
    - {name: complete, complete: {prompt: greet, argument: who}, expect: {text: Ada}}
    - {name: list, list: resources, expect: {paths: {$.resources: {length: 3}}}}
    - {name: request, request: no/such, expect: {error: {code: -32601}}}
    - {name: raw call, request: tools/call, with: {name: add}, expect: {data: {isError: true}}}
    - name: saved values keep their type
      steps:
        - {call: add, with: {a: 1, b: 1}, save: {two: $.sum}}
        - call: echo
          with: {n: "${two}", s: "#${two}", plain: "$${two}", home: "${env:PLACE}"}
          save: {all: $}
        - {call: echo, with: "${all}", expect: {exact: {n: 2, s: "#2", plain: "$${two}", home: Zürich}}}
        - {read: "note://${two}"}
    - name: table
      cases: [{a: 1, fails: false}, {a: one, fails: true}]
      call: add
      with: {a: "${a}", b: 1}
      expect: {error: "${fails}"}
    - name: progress and logs
      call: add
      with: {a: 1, b: 1}
      expect: {progress: {final: 2}, notifications: [{method: message, params: {data: adding}}]}
    - name: updates
      call: touch
      expect: {notifications: [{method: resources/updated, params: {uri: "note://1"}}]}
    - {name: roots, call: ask, with: {method: roots/list}, expect: {data: {roots: [{uri: "file:///a"}]}}}
    - name: a test's own answer
      client: {elicitation: {content: {name: Ada}}}
      call: ask
      with: {method: elicitation/create}
      expect: {data: {action: accept, content: {name: Ada, age: 30}}}
    - {name: model, call: ask, with: {method: sampling/createMessage}, expect: {data: {content: {text: Hi}}}}
"""


SLEEPS = python("import time; print('up', flush=True); time.sleep(60)")
FAILS = python("raise SystemExit(1)")


def logs(word):
    code = f"print({word!r}, file=open('log', 'a'))"
    return f"{{exec: {python(code)}}}"


@pytest.mark.parametrize(
    ("over", "eras"), [("stdio", "legacy"), ("stdio", "modern"), ("http", "legacy"), ("http", "modern")]
)
def test_every_kind_of_step(over, eras):
    write_spec(
        ADDS + EVERY_STEP.replace("\n    ", "\n"), None, head="client: {roots: ['file:///a'], sampling: Hi}\n"
    )
    with named(over, eras, "interactive") as server:
        run = mcprig("run", "--json", *server, env={"PLACE": "Zürich"})

    assert run.code == 0
    assert run.findings() == []
    assert run.json["summary"]["passed"] == 15
    assert "table [2]" in run.by_name()


def test_a_failure_shows_its_line_a_diff_and_the_stderr_of_that_moment():
    write_spec("- {name: before, call: complain}\n- name: it\n  call: complain\n  expect:\n    text: fine")
    run = mcprig("run")

    assert run.code == 1
    for expected in (
        "mcprig.yaml:7  it",
        "- fine\n    + sorry",
        "stderr     disk is full\n  fix",
        "mcprig run mcprig.yaml::it",
    ):
        assert expected in run.out
    (result,) = mcprig("run", "--json", "mcprig.yaml::it").json["results"]
    assert result["case"] == "mcprig.yaml::it"
    assert result["file"] == "mcprig.yaml"
    assert result["line"] == 4


@pytest.mark.parametrize(
    ("variant", "rule"),
    [
        ("breaks_its_output_schema", "structured-content-conforms"),
        ("prints_a_banner", "stdout-clean"),
        ("answers_twice", "response-id"),
    ],
)
def test_a_test_does_not_pass_while_a_wire_rule_is_broken(variant, rule):
    write_spec(ADDS, ("legacy", variant))
    run = mcprig("run", "--json")
    assert run.code == 1
    assert run.by_name() == {"adds": "failed"}
    assert [finding["rule"] for finding in run.findings()] == [rule]
    assert mcprig("run", "--ignore", rule).code == 0


def test_a_list_that_no_test_asked_for_fails_none():
    write_spec(ADDS, ("legacy", "no_resource_list", "null_description"))
    assert mcprig("run").code == 0


def test_neither_a_crash_nor_a_timeout_nor_a_typo_is_the_expected_error():
    write_spec(
        """
        - {name: crash, call: crash, expect: {error: true}}
        - {name: next, call: count, expect: {text: 2}}
        - {name: hang, call: stuck, timeout: 0.3, expect: {error: true}}
        - {name: typo, call: ad, expect: {error: true}}
        - {name: meant, call: ad, unlisted: true, expect: {error: true}}
        """,
        ("legacy", "interactive", "hangs_in_a_tool"),
        head="setup: [{call: count}]\n",
    )
    run = mcprig("run", "--json")

    assert run.by_name() == {
        "crash": "failed",
        "next": "passed",
        "hang": "failed",
        "typo": "failed",
        "meant": "passed",
    }
    assert "boom" in run.findings("server-stays-up")[0]["stderr"]
    (typo,) = run.findings("tool-listed")
    assert typo["blame"] == "test"
    assert "Did you mean 'add'?" in typo["message"]


def test_a_server_that_does_not_start_fails_once():
    write_spec(ADDS + WRONG, ("both", "exits_at_start"))
    run = mcprig("run", "--json")
    assert run.code == 1
    assert run.by_name() == {"adds": "failed", "wrong": "error"}
    assert len(run.findings()) == 1


@pytest.mark.parametrize(("head", "second"), [("", 2), ("isolate: test\n", 1)])
def test_tests_share_a_process_unless_isolated(head, second):
    write_spec(
        f"- {{name: a, call: count}}\n- {{name: b, call: count, expect: {{text: {second}}}}}", head=head
    )
    assert mcprig("run").code == 0


def test_skip_and_expected_failure():
    write_spec(
        ADDS
        + WRONG.replace("{name: wrong,", "{name: known, xfail: a bug,")
        + "- {name: later, skip: true, call: crash}"
    )
    run = mcprig("run", "--json")
    assert run.code == 0
    assert run.by_name() == {"adds": "passed", "known": "skipped", "later": "skipped"}
    write_spec(ADDS.replace("{name:", "{xfail: true, name:"))
    assert mcprig("run").code == 1
    write_spec(ADDS.replace("{name:", "{skip: true, name:"))
    assert mcprig("run").code == 3


def test_setup_and_teardown_run_in_order_beside_the_spec_whatever_fails():
    hooks = "".join(
        f"{hook}: [{logs(hook)}]\n" for hook in ("setup", "before_each", "after_each", "teardown")
    )
    own = f"setup: [{logs('own setup')}], teardown: [{{exec: 'false'}}, {logs('own teardown')}]"
    write_spec(WRONG.replace("{name:", f"{{{own}, name:") + ADDS, name="sub/a.rig.yaml", head=hooks)

    assert mcprig("run", "--json").by_name() == {"wrong": "failed", "adds": "passed"}
    expected = [
        "setup",
        "before_each",
        "own setup",
        "own teardown",
        "after_each",
        "before_each",
        "after_each",
        "teardown",
    ]
    assert Path("sub/log").read_text().splitlines() == expected


def test_a_saved_value_stays_one_word_of_a_command():
    write_spec(
        f"""
        - name: a
          steps:
            - {{call: echo, with: {{v: "a b; $(c)"}}, save: {{v: $.v}}}}
            - {{exec: "printf '%s|' ${{v}}", expect: {{text: "a b; $(c)|"}}}}
            - {{exec: {python("exit(4)")}, expect: {{error: {{code: 4}}}}}}
        """
    )
    assert mcprig("run").code == 0


@pytest.mark.parametrize(
    ("head", "says"),
    [
        (f"setup: [{{exec: {python('exit(chr(33))')}}}]", "exit status 1"),
        ("setup: [{exec: no-such-program}]", "command not found"),
        (f"setup: [{{timeout: 0.2, exec: {SLEEPS}}}]", "did not end"),
        (f"services: [{{timeout: 0.2, command: {SLEEPS}, ready: {{log: never}}}}]", "not ready"),
        (f"services: [{{ready: {{log: up}}, command: {FAILS}}}]", "exited with status 1"),
        (f"teardown: [{{exec: {FAILS}}}]", "in teardown"),
    ],
    ids=lambda value: value[:24],
)
def test_broken_setup_is_no_verdict_and_leaves_nothing_running(head, says, folder):
    write_spec(ADDS, head=head + "\n")
    run = mcprig("run", "--json")
    (finding,) = run.findings()
    assert run.code == 3
    assert says in finding["message"]
    assert finding["line"] == 2
    assert finding["blame"] != "server"
    assert processes_in(folder) == []


@pytest.mark.parametrize("phase", ["setup", "teardown"])
def test_the_advice_on_a_missed_fixture_agrees_with_its_blame(phase):
    write_spec(ADDS, head=f"{phase}: [{{list: tools, expect: {{data: {{tools: 1}}}}}}]\n")
    (finding,) = mcprig("run", "--json").findings()
    assert finding["blame"] == "test"
    assert finding["fix"].startswith("Correct this step")


@pytest.mark.parametrize("ready", ["port: {port}", "url: 'http://127.0.0.1:{port}/'", "log: Serving HTTP"])
def test_a_service_is_awaited_and_stopped(ready, folder):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    api = json.dumps([sys.executable, "-u", "-m", "http.server", port, "--bind", "127.0.0.1"])
    reach = python(f"import socket; socket.create_connection(('127.0.0.1', {port}))")
    write_spec(
        ADDS,
        head=f"services: [{{command: {api}, ready: {{{ready.format(port=port)}}}}}]\n"
        f"setup: [{{exec: {reach}}}]\n",
    )
    assert mcprig("run").code == 0
    assert processes_in(folder) == []


def test_several_servers():
    servers = {"old": {"command": command("legacy", "subtracts")}, "new": {"command": command("modern")}}
    tests = "".join(ADDS.replace("name: adds", f"name: {name}, server: {name}") for name in servers)
    write_spec(tests, None, head=f"servers: {json.dumps(servers)}\n")
    run = mcprig("run", "--json")
    assert run.by_name() == {"old": "failed", "new": "passed"}
    assert run.json["coverage"]["tools"]["listed"] == 4


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["-k", "ADD"], ["adds"]),
        (["-k", "not adds and not wrong or adds"], ["adds", "slow one"]),
        (["--tag", "slow"], ["slow one"]),
        (["b.rig.yaml"], ["slow one"]),
        (["-k", "nothing"], []),
    ],
)
def test_selection(flags, names):
    write_spec(ADDS + WRONG, name="a.rig.yaml")
    write_spec("- {name: slow one, tags: [slow], call: count}", name="b.rig.yaml")
    write_spec("- not ours", name="node_modules/c.rig.yaml")
    run = mcprig("run", "--json", *flags)
    assert list(run.by_name()) == names
    assert run.code == (0 if names else 3)


def test_bail_and_last_failed():
    write_spec(ADDS + WRONG + "- {name: after, call: count}", name="a.rig.yaml")
    write_spec("- {name: other file, call: count}", name="b.rig.yaml")

    assert list(mcprig("run", "--json", "--bail").by_name().values()) == [
        "passed",
        "failed",
        "skipped",
        "skipped",
    ]
    assert mcprig("run", "-k", "adds").code == 0  # which does not make mcprig forget the failure
    assert mcprig("run", "--json", "--last-failed").by_name() == {
        "wrong": "failed",
        "after": "passed",  # --bail had left these two out
        "other file": "passed",
    }
    write_spec(WRONG.replace("4", "3"), name="a.rig.yaml")
    assert mcprig("run", "--json", "--last-failed").by_name() == {"wrong": "passed"}
    assert len(mcprig("run", "--json", "--last-failed").by_name()) == 2


def test_jobs_run_files_side_by_side_and_report_them_in_order():
    for name, other in ("ab", "ba"):
        meet = f"sh -c 'touch {name}; until test -e {other}; do sleep 0.01; done'"
        write_spec(ADDS, name=f"{name}.rig.yaml", head=f'setup: [{{exec: "{meet}"}}]\n')
    run = mcprig("run", "--json", "--jobs", "2")
    assert run.code == 0
    assert list(run.verdicts()) == ["a.rig.yaml::adds", "b.rig.yaml::adds"]


def test_an_unset_variable_is_refused_before_anything_runs():
    write_spec(ADDS, ("both", "logged"), name="a.rig.yaml")
    write_spec("- name: a\n  call: echo\n  with:\n    key: ${env:NOT_SET}", name="b.rig.yaml")
    run = mcprig("run", "--json")
    assert run.code == 2
    assert run.json["file"] == "b.rig.yaml"
    assert run.json["line"] == 6
    assert not (Path("starts").exists())


def test_a_server_on_the_command_line_replaces_the_specs_and_its_variables():
    write_spec(ADDS, None, head="server: {url: 'http://127.0.0.1:1/', headers: {X-Key: '${env:NOT_SET}'}}\n")
    assert mcprig("run").code == 2
    assert mcprig("run", *stdio()).code == 0


def test_snapshots():
    def run(word, *flags, ci=""):
        tests = f"- {{name: ../Snap, call: echo, with: {{id: '${{env:ID}}', w: {word}}}, "
        tests += f"expect: {{snapshot: {mask}}}}}"
        write_spec(tests)
        return mcprig("run", *flags, env={"CI": ci, "ID": word * 2 + ci})

    mask = "{mask: [$.id], mask_text: ['\\d+']}"
    assert "is missing" in run("one1", ci="true").out
    assert not Path("__snapshots__").exists()
    assert "New baselines" in run("one1").out
    (baseline,) = Path("__snapshots__/mcprig").iterdir()
    assert json.loads(baseline.read_text()) == {
        "format": 1,
        "snapshot": {"data": {"id": "<masked>", "w": "one<masked>"}},
    }
    assert run("one2", ci="true").code == 0
    assert '+     "w": "two"' in run("two").out
    assert run("two", "--update-snapshots", ci="true").code == 0
    assert run("two").code == 0
    baseline.write_text("{")
    assert run("two").code == 1
    assert baseline.read_text() == "{"


def test_an_interrupted_run_tears_down_and_keeps_what_had_finished(folder):
    head = f"services: [{{command: {SLEEPS}, ready: {{log: up}}}}]\n"
    head += f"teardown: [{logs('teardown')}]\n"
    write_spec(
        ADDS + f"- {{name: waits, call: stuck, teardown: [{logs('own')}]}}",
        ("both", "hangs_in_a_tool", "logged"),
        head=head,
    )
    with subprocess.Popen([*MCPRIG, "run"], stdout=subprocess.DEVNULL, **INTERRUPTIBLE) as process:
        wait_until(lambda: Path("received").exists() and b'"stuck"' in Path("received").read_bytes())
        interrupt(process)

    assert process.returncode == 130
    assert Path("log").read_text().split() == ["own", "teardown"]
    assert processes_in(folder) == []
    assert mcprig("show", "--json").by_name() == {"adds": "passed", "waits": "error"}


def test_watch_runs_again_after_each_edit_even_a_broken_one():
    write_spec(ADDS)
    with subprocess.Popen(
        [*MCPRIG, "run", "--watch"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **INTERRUPTIBLE,
    ) as process:

        def next_run():
            return "".join(iter(process.stdout.readline, "Watching for changes. Ctrl-C stops.\n"))

        assert "PASSED" in next_run()
        write_spec("- {name: a, cal: add}")
        assert "unknown key" in next_run()
        write_spec(WRONG)
        assert "FAILED" in next_run()
        Path("server.py").touch()
        assert "FAILED" in next_run()
        interrupt(process) if IS_WINDOWS else process.terminate()  # which there cannot be caught
        process.wait()
    assert process.returncode == 130


def test_quick_tests_own_their_faults_though_each_is_graded_during_the_next():
    sound = "- {{name: t{0}, read: 'note://1'}}\n"
    faulty = "- {{name: t{0}, call: add, with: {{a: 1, b: 2}}}}\n"
    tests = [(faulty if number % 7 == 3 else sound).format(number) for number in range(500)]
    write_spec("".join(tests), ("both", "breaks_its_output_schema"))

    assert list(mcprig("run", "--json").by_name().items()) == [
        (f"t{number}", "failed" if number % 7 == 3 else "passed") for number in range(500)
    ]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("skip: no", "Write `skip: false`"),
        ("xfail: off", "Write `xfail: false`"),
        ("expect: {schema: {type: object, requird: [a]}}", "Did you mean 'required'?"),
        ("expect: {text: {matches: '.*'}}", "checks nothing"),
        ("expect: {snapshot: {mask: [$]}}", "checks nothing"),
        ("expect: {paths: {'$.a[*]': {not_equals: 1}}}", "each: {not_equals"),
        ("auth: none", "needs a server with a URL"),
    ],
)
def test_what_would_silently_check_nothing_is_refused(keys, says):
    write_spec(f"- {{name: t, call: add, {keys}}}")
    run = mcprig("run")
    assert run.code == 2, run.err
    assert says in run.err, run.err
    assert "mcprig.yaml:3" in run.err, run.err


def test_xfail_does_not_cover_a_wrong_name():
    write_spec(ADDS + "- {name: typo, xfail: a bug, call: ad}")
    assert mcprig("run", "--json").by_name() == {"adds": "passed", "typo": "failed"}


def test_a_report_never_overwrites_a_spec():
    before = write_spec(ADDS).read_text()
    assert mcprig("run", "--junit", "mcprig.yaml").code == 2
    assert Path("mcprig.yaml").read_text() == before


def test_a_helpers_secrets_are_redacted():
    leaks = python("import os; print(os.environ['GH_TOKEN']); raise SystemExit(1)")
    write_spec(ADDS, head=f"setup: [{{exec: {leaks}}}]\n")
    run = mcprig("run", env={"GH_TOKEN": "ghp_aaaabbbbcccc"})
    assert "[redacted]" in run.out
    assert "ghp_aaaa" not in run.out


def test_no_baseline_is_written_from_a_wrong_result_or_twice():
    write_spec(
        """
        - {name: wrong, call: add, with: {a: 1, b: 1}, expect: {data: {sum: 3}, snapshot: true}}
        - name: row
          cases: [{a: 1}, {a: 2}]
          call: add
          with: {a: "${a}", b: 1}
          expect: {snapshot: {name: shared}}
        """
    )
    run = mcprig("run", "--json", "--update-snapshots")
    assert run.by_name() == {"wrong": "failed", "row [1]": "passed", "row [2]": "failed"}
    assert [path.name for path in Path().glob("__snapshots__/*/*")] == ["shared.json"]


def test_two_runs_with_no_test_in_common_are_not_compared():
    write_spec(ADDS)
    mcprig("run")
    mcprig("run", "-k", "nothing")
    assert mcprig("diff", "previous", "last").code == 3


def test_a_comparison_with_no_agent_says_how_many_tests_it_rests_on():
    write_spec(ADDS)
    mcprig("run")
    mcprig("run")
    assert "SHOWN  1 test with a verdict on both sides" in mcprig("compare", "previous", "last").out


def test_merging_takes_the_server_and_the_tools_of_the_spec():
    write_spec("- {name: reads, read: 'note://1'}", ("both",), head="tools: {deny: [add], allow: [wipe]}\n")
    assert mcprig("generate", "--merge", "--depth", "deep").code == 0
    verdicts = mcprig("run", "--json").by_name()
    assert verdicts["add works"] == "skipped"
    assert verdicts["wipe works"] == "passed"


def test_a_crash_after_the_last_answer_is_reported():
    write_spec(ADDS, ("both", "fails_at_eof"))
    run = mcprig("run", "--json", "--strict")
    assert run.code == 1
    assert "exits-on-eof" in [finding["rule"] for finding in run.json["findings"]]


@posix_only("signals and named pipes in a folder")
@pytest.mark.parametrize("is_the_tests_own", [False, True])
@pytest.mark.parametrize(("end", "code"), [("exit 1", 3), ("kill $$", 0)])
def test_no_test_passes_beside_a_service_that_crashed(end, code, is_the_tests_own):
    os.mkfifo("stop")
    service = {"command": ["sh", "-c", f"echo $$ > pid; echo up; cat stop; {end}"], "ready": {"log": "up"}}
    stop = {"exec": ["sh", "-c", "echo > stop; while kill -0 $(cat pid); do sleep 0.01; done"]}
    test = {"name": "adds", "steps": [stop, {"call": "add", "with": {"a": 1, "b": 2}}]}
    spec = {"server": {"command": command("both")}, "tests": [test]}
    (test if is_the_tests_own else spec)["services"] = [service]
    Path("mcprig.yaml").write_text(json.dumps(spec))
    run = mcprig("run")
    assert run.code == code
    assert ("a service exited with status 1" in run.out) == bool(code)


def test_a_run_is_not_resumed_on_other_code():
    Path("server.py").write_text(f"import os\nos.execv({sys.executable!r}, {command()!r})\n")
    write_spec(ADDS, server=None, head=f"server: {{command: {json.dumps([sys.executable, 'server.py'])}}}\n")
    assert mcprig("run").code == 0
    Path("server.py").write_text("raise SystemExit(1)")
    resumed = mcprig("run", "--resume", "last")
    assert resumed.code == 2
    assert "server.py: it has changed since that run" in resumed.err


def test_a_saved_value_may_stand_in_a_regular_expression():
    write_spec(
        """
        - name: a
          steps:
            - {call: echo, with: {v: 17}, save: {id: $.v}}
            - {call: echo, with: {v: note 17}, expect: {paths: {$.v: {matches: "^note ${id}$"}}}}
        """
    )
    assert mcprig("run").code == 0


def test_a_filter_saves_its_only_match_and_a_wildcard_a_list():
    def saving(path, expected):
        rows = {"v": [{"id": 1}, {"id": 2}], "w": [{"id": 3}], "x": []}
        first = {"call": "echo", "with": rows, "save": {"it": path}}
        second = {"call": "echo", "with": {"v": "${it}"}, "expect": {"data": {"v": expected}}}
        return f"- {json.dumps({'name': path, 'steps': [first, second]})}\n"

    saved = {"$.v[?@.id == 2].id": 2, "$.w..id": 3, "$.v[?@.id].id": [1, 2], "$.w[*].id": [3], "$.x[:1]": []}
    write_spec("".join(saving(*each) for each in saved.items()) + saving("$.v[?@.id == 9]", []))
    run = mcprig("run", "--json")
    assert list(run.by_name().values()) == ["passed"] * len(saved) + ["failed"]
    assert run.findings("expect-save")


def test_a_variable_that_gives_a_url_for_a_command_says_how_to_write_it():
    spec = write_spec(ADDS, server=None, head='server: "${env:ADDRESS}"\n')
    run = mcprig("run", spec, env={"ADDRESS": "http://127.0.0.1:9/mcp"})

    assert run.code == 2
    assert 'mcprig.yaml:1: this is a URL, where a command is expected. Write it as {url: "' in run.err
