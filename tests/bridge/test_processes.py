"""Whatever a test or a runner does, nothing hangs and no process is left."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.bridge.package import WITH_THIS_ENGINE, packed
from tests.support import ROOT, command, mcprig, processes_in, quick_if, wait_until
from tests.systems import INTERRUPTIBLE, IS_WINDOWS, IS_WINE, interrupt, linux_only

FORGETFUL = """
import { appendFileSync } from "node:fs";
import { connect, createScriptedModel, startServer } from "mcprig";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { createServer, UNRULY, UNRULY_OVER_HTTP } from "./support.js";

test("closes nothing", async () => {
  const { data: pid } = await (await connect(UNRULY)).call("pid");
  await connect(createServer);
  await connect(await startServer(createMcpHandler(createServer)), { protocol: "legacy" });
  await startServer(UNRULY_OVER_HTTP);
  await createScriptedModel([{ steps: [{ say: "Hi" }] }]);
  appendFileSync("servers", `${pid}\\n`);
  if (process.env.STAYS) await new Promise(() => {});
});
"""
UNDER_MOCKS = """
jest.mock("node:child_process");
jest.mock("node:fs");
jest.useFakeTimers();

test.each([1, 2])("with its modules reset", async () => {
  jest.resetModules();
  require("mcprig/jest");
  await using server = await require("mcprig").connect("node test/stdio-server.cjs");
  expect(await server.call("pid")).toBeSuccessfulToolResult();
});
"""


def servers_started():
    return list(map(int, Path("servers").read_text().split())) if Path("servers").exists() else []


def is_bridge(process):
    try:
        return process.cmdline()[-1:] == ["bridge"]
    except psutil.NoSuchProcess:
        return False


def engines(folder):
    return {first_launcher(each) for each in processes_in(folder) if is_bridge(each)}


def first_launcher(engine):
    """On Windows, mcprig.exe starts the venv's python.exe, which starts Python."""
    parent = engine.parent()
    return first_launcher(parent) if parent and is_bridge(parent) else engine


@contextmanager
def running(words, **env):
    environment = os.environ | WITH_THIS_ENGINE | {"CI": ""} | env
    with subprocess.Popen(
        words, env=environment, stdin=subprocess.PIPE, start_new_session=True, **INTERRUPTIBLE
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("project", "runner", "flags"),
    [
        quick_if(version == "latest" and is_quick, version, runner, flags)
        for version in ("latest", "older")
        for is_quick, runner, flags in (
            (True, "vitest", "--pool=forks"),
            (False, "vitest", "--pool=threads"),
            (False, "vitest", "--pool=vmThreads"),
            (False, "vitest", "--no-isolate"),
            (True, "jest", "--detectOpenHandles"),
            (False, "jest", "--maxWorkers=2"),
        )
    ],
    indirect=["project"],
)
def test_a_forgotten_close_leaves_nothing(project, runner, flags, folder):
    project.write(FORGETFUL)
    project.write(FORGETFUL, "b.test.ts")
    ran = project.run(runner, flags)

    ran.assert_passed(at_least=2)
    for complaint in ("open handle", "did not exit", "failed to exit", "prevent", "Warning"):
        assert complaint not in ran.output
    wait_until(lambda: not processes_in(folder), 10)


def test_mocked_and_reset_modules_do_not_reach_the_engine(project):
    project.write(UNDER_MOCKS)

    project.run("jest").assert_passed(at_least=2)


@pytest.mark.parametrize(
    ("runner", "stop"), [("vitest", psutil.Process.kill), quick_if(False, "jest", interrupt)]
)
def test_a_killed_worker_leaves_nothing(project, runner, stop, folder):
    project.write(FORGETFUL)
    with running(project.command(runner, "--testTimeout=60000"), STAYS="1"):
        wait_until(servers_started, 60)
        (engine,) = engines(folder)
        stop(engine.parent())

        wait_until(lambda: not processes_in(folder))


@pytest.mark.slow
@pytest.mark.parametrize("words", [("jest", "--watchAll", "--runInBand"), ("vitest", "--watch")])
def test_watch_mode_piles_nothing_up(project, words, folder):
    project.write(FORGETFUL)
    watching = [word for word in project.command(*words, "--testTimeout=60000") if word != "run"]
    with running(watching) as process:
        for runs in (1, 2, 3):
            wait_until(lambda runs=runs: len(servers_started()) >= runs, 60)
            wait_until(lambda: not any(map(psutil.pid_exists, servers_started()[:-1])))
            project.write(FORGETFUL + "\n" * runs)
        assert len(engines(folder)) <= 2
        interrupt(process)

        wait_until(lambda: not processes_in(folder))


def script(source, *flags, env=WITH_THIS_ENGINE):
    first = (
        f"const mcprig = require({str(packed().folder)!r}), SERVER = {command('legacy', 'waits_at_a_gate')};"
    )
    return mcprig(*flags, "-e", f"{first} (async () => {{ {source} }})()", program=["node"], env=env)


def test_with_no_runner_the_process_ends_by_itself_and_after_its_servers(folder):
    ran = script(
        "mcprig.expectToolResult(await (await mcprig.connect(SERVER)).request('ping')).toHaveNoError()"
    )

    assert (ran.code, ran.err) == (0, "")
    assert not processes_in(folder)


def test_a_server_that_hangs_at_its_start_does_not_keep_jest_waiting(project, folder):
    start = 'connect("node -e setInterval(Date,1000)", { startupTimeout: 600_000 })'
    hangs = f'test("hangs", () => {start}, 500); describe("d", () => {{ beforeAll(() => {start}, 500);'
    project.write(f'import {{ connect }} from "mcprig"; {hangs} test("after its hook", () => {{}}) }});')
    ran = project.run("jest")

    assert "connect() had not finished when the test ended" in ran.failure("hangs")
    assert "did not exit" not in ran.output
    wait_until(lambda: not processes_in(folder))


def test_under_a_debugger_nothing_times_out():
    source = """
        const server = await mcprig.connect(SERVER);
        if (require("inspector").url()) setTimeout(() => require("fs").writeFileSync("open", ""), 1000);
        console.log((await server.call("look", {}, { timeout: 50 })).text);
    """

    assert "request-answered" in script(source).err
    assert script(source, "--inspect=127.0.0.1:0").out == "through\n"


def test_what_is_taken_apart_outlives_a_garbage_collection():
    over_http = [sys.executable, str(ROOT / "tests/servers/over_a_port.py"), "${port}"]
    source = f"""
        const stops = await Promise.all([
          mcprig.startServer({over_http}).then((each) => each.stop),
          mcprig.createScriptedModel([{{ steps: [{{ say: "Hi" }}] }}]).then((each) => each.stop),
        ]);
        for (const _ of "abc") await new Promise((resolve) => setImmediate(resolve, gc()));
        for (const stop of stops) await stop();
    """
    ran = script(source, "--expose-gc")

    assert (ran.code, ran.err) == (0, "")


@linux_only("/proc")
def test_a_dead_engine_is_named_and_replaced(folder):
    ran = script(
        """
        const server = await mcprig.connect(SERVER);
        const result = await server.request("ping");
        const waiting = server.waitForNotification("never");
        const children = require("fs").readdirSync(`/proc/${process.pid}/task`)
          .map((task) => require("fs").readFileSync(`/proc/${process.pid}/task/${task}/children`, "utf8"));
        process.kill(Number(children.join("")), "SIGKILL");
        for (const attempt of [() => mcprig.expectToolResult(result).toHaveNoError(), () => waiting]) {
          try { await attempt() } catch (error) { console.log(error.name, error.message) }
        }
        console.log((await mcprig.connect(SERVER)).info.name);
        """
    )

    dead = f"EngineError the program in MCPRIG ({WITH_THIS_ENGINE['MCPRIG']}) was killed by SIGKILL"
    assert ran.out.splitlines() == [dead, dead, "sound"], ran.err
    wait_until(lambda: not processes_in(folder))


def write_program(path, source):
    """A script that starts Node, as npm makes them. Returns its path, which on Windows ends in .cmd."""
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".js").write_text(source)
    if IS_WINDOWS:
        (path := path.with_suffix(".cmd")).write_text('@node "%~dpn0.js" %*\n')
    else:
        path.write_text('#!/bin/sh\nexec node "$0.js" "$@"\n')
        path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            """console.log('{"id": 0, "result": {"bridge": 1, "version": "9.0"}}'); process.stdin.resume()""",
            "is mcprig 9.0 with",
        ),
        ("""console.error("mcprig: No such command 'bridge'."); process.exit(2)""", "is an older mcprig"),
        ("process.stdin.pipe(process.stdout)", "does not answer as mcprig does"),
        ("console.error('broken'); process.exit(5)", "exited with status 5\nbroken"),
        (None, "cannot be started"),
    ],
)
def test_a_program_that_is_not_this_engine_is_named(source, words, folder):
    program = write_program(folder / "an engine", source) if source else folder / "an engine"
    ran = script("", env={"MCPRIG": str(program)})

    assert f"EngineError: the program in MCPRIG ({program}) {words}" in ran.err.replace("\r", "")
    wait_until(lambda: not processes_in(folder))


@pytest.mark.parametrize("naming", ["{program}", '"{program}" first', "engine first"])
def test_the_named_program_gets_its_words_whole_and_gives_its_status(naming, folder):
    source = "console.log(JSON.stringify(process.argv.slice(2))); process.exitCode = 7"
    program = write_program(folder / "Program Files/engine", source)
    words = ["a b", "", "x&y|z", 'say "hi" & go', "C:\\a b\\", "(^)!", "é"]
    words += [] if IS_WINE else ["100%", "%PATH%"]  # Wine's cmd expands the value of a variable again
    env = {
        "MCPRIG": naming.format(program=program),
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
    }
    ran = mcprig(*words, program=["node", packed().folder / "dist/bin.js"], env=env)

    assert (ran.code, ran.json) == (7, naming.split()[1:] + words), ran.err
