"""Each command meets a tool that deletes a file, and then whatever it wrote is run. The file survives."""

import asyncio
import json
import shlex
from pathlib import Path

import pytest

import mcprig as library
from mcprig.specs.discover import read_spec
from tests.engine.evals.support import entry, part
from tests.published.install import offline
from tests.serve.support import served
from tests.support import MCPRIG, ON_PATH, command, mcprig, wait_until, write_spec
from tests.web.support import Visitor

DATA = Path("data.txt")
OWN_TEST = "- {name: adds, call: add, with: {a: 1, b: 2}}"


class User:
    def __init__(self, variant, flags, ui, model):
        self.command, self.flags, self.ui, self.model = command("legacy", variant), flags, ui, model
        self.is_confined = "--sandbox" in flags
        self.server = [*["--sandbox"] * self.is_confined, "--", *self.command]

    def __call__(self, *words, server=True):
        finished = mcprig(*words, *self.flags, *(["--", *self.command] if server else []))
        assert finished.code != 2, finished.err
        return finished

    def has_a_spec(self, tests=OWN_TEST, head=""):
        write_spec(tests, self.command[3:], head=head)


def check(user):
    for finding in user("check", "--json").findings():
        if words := shlex.split(finding["reproduce"] or ""):
            mcprig(*words[1:])


def fuzz(user):
    user("fuzz", "--tool", "purge", "--examples", 10, "--seed", 1, "--save", "mcprig.yaml")


def generate(user):
    user("generate", "--depth", "deep", "--merge")


def generate_with_the_specs_server(user):
    user.has_a_spec()
    user("generate", "--depth", "deep", "--merge", server=False)


def generate_for_workbench(user):
    user("generate", "--depth", "deep", "--format", "workbench")
    assert mcprig("convert", "mcprig.yaml", "-o", "native.rig.yaml").code == 0


def init(user):
    user("init")
    for line in Path(".github/workflows/mcprig.yml").read_text().splitlines():
        if "run: mcprig check" in line:
            mcprig(*shlex.split(line.partition("run: mcprig")[2]), env=ON_PATH)


def record(user):
    recorder = [*MCPRIG, "record", "-o", "mcprig.yaml", *user.flags, "--", *user.command]
    with library.connect(recorder, inherit_env=True) as host:
        host.call("purge", days=1)
    if not user.is_confined:  # the host's own call is for real
        DATA.write_text("real")


def ask(user):
    models = json.dumps({"m": entry(user.model(part(".", {"call": "purge"}, "Done.")))})
    test = "- {name: tidies, ask: Tidy up, expect: {calls: [purge]}}"
    user.has_a_spec(test, f"models: {models}\nmatrix: {{models: [m]}}\n")
    assert user("run", "--json", server=False).json["summary"]["total"] == 1
    Path("mcprig.yaml").unlink()  # it is the user's own


def pages(user):
    visitor = Visitor(user.ui(*user.server))
    for way in ("check", "fuzz"):
        run = visitor.post("/examine", **{"with": way, "tools": "run" if "run" in user.flags else ""})["go"]
        wait_until(lambda run=run: "data-live" not in visitor.get(run)[1], 120)
    if user.is_confined:
        call = visitor.post("/server/tools", name="purge")["show"].partition("call=")[2].partition("#")[0]
        assert "go" in visitor.post(f"/calls/{call}/save", suite="mcprig.yaml")


def serve(user):
    if user.is_confined:
        user.has_a_spec()
        Path("mcprig.yaml").write_text(Path("mcprig.yaml").read_text().replace("]}", "], sandbox: true}", 1))
    named = {"command": user.command[0], "args": user.command[1:]}
    given = named | ({"specPath": "mcprig.yaml", "tools": "run"} if user.is_confined else {})

    async def use():
        async with served() as call:
            if not user.is_confined:
                await call("check_server", **named)
                await call("fuzz_server", examples=3, **named)
            drafted = await call("generate_spec", depth="deep", format="native", **given)
            Path("mcprig.yaml").write_text(drafted["yaml"])
            await call("run_spec", specPath="mcprig.yaml", **named)

    asyncio.run(use())


def in_a_project(use):
    def with_a_spec(user):
        user.has_a_spec()
        use(user)

    return pytest.param(with_a_spec, id=f"{use.__name__} in a project with a spec")


@pytest.mark.parametrize(
    ("variant", "flags"),
    [
        pytest.param("purges", [], id="default"),
        pytest.param("purges", ["--sandbox", "--tools", "run"], id="sandbox", marks=pytest.mark.slow),
        pytest.param("purges_though_read_only", ["--sandbox"], id="sandbox, wrong mark"),
    ],
)
@pytest.mark.parametrize(
    "use",
    [
        *(check, fuzz, generate, generate_with_the_specs_server, generate_for_workbench),
        *(init, record, ask, pages, serve),
        *map(in_a_project, (fuzz, generate, init, record, pages)),
    ],
)
def test_the_real_file_survives(use, variant, flags, ui, scripted):
    offline()
    DATA.write_text("real")
    use(user := User(variant, flags, ui, scripted))
    assert DATA.exists()

    if specs := list(Path().glob("*.yaml")):
        assert mcprig("run").code != 2
        assert mcprig("run", "--", *user.command).code != 2
        assert DATA.exists()
    if user.is_confined and use not in (check, ask):  # or nothing would have been shown
        assert any(step.call == "purge" for case in read_spec(specs[0]).tests for step in case.steps) or (
            "tool: purge" in Path("mcprig.yaml").read_text()
        )


@pytest.mark.parametrize("words", [["call", "purge"], ["run"], ["pytest"]])
def test_a_call_that_the_user_names_is_real_unless_it_is_confined(words):
    offline()
    for is_confined in (True, False):
        DATA.write_text("real")
        write_spec(f"- {{name: a, call: purge, sandbox: {json.dumps(is_confined)}}}", ("legacy", "purges"))
        if words == ["pytest"]:
            finished = mcprig("-p", "no:cacheprovider", "mcprig.yaml", program=[MCPRIG[0], "-m", "pytest"])
        else:
            server = [*["--sandbox"] * is_confined, "--", *command("legacy", "purges")]
            finished = mcprig(*words, *(server if "call" in words else []))
        assert finished.code == 0, finished.out
        assert DATA.exists() == is_confined, finished.out
