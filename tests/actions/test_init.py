"""`mcprig init`, and the other ways into a project that is not Python's."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mcprig.drafting.project import detect_project
from tests.actions.gate.support import write_gate, write_server
from tests.published.install import conda
from tests.support import ON_PATH, ROOT, command, mcprig, need, stdio, write_spec
from tests.systems import IS_WINDOWS

WORKFLOW = Path(".github/workflows/mcprig.yml")
ADDS = "- {name: %s, call: add, with: {a: 1, b: 2}, expect: {data: {sum: %d}}}\n"


def lint(*files):
    Path(".git").mkdir(exist_ok=True)
    if IS_WINDOWS:  # a workflow is the same on every system, and is linted on the others
        return
    linted = mcprig(*files, program=[conda("actionlint", "actionlint")])
    assert linted.code == 0, linted.out


def test_a_node_project_gets_a_passing_spec_and_a_workflow():
    need("node")
    package = {"bin": {"helper": "a.js", "my-mcp": "./dist/index.js"}, "scripts": {"build": "tsc"}}
    Path("package.json").write_text(json.dumps(package), encoding="utf-8-sig")
    assert "First run: npm install && npm run build" in mcprig("init").err
    Path("dist").mkdir()
    program, *words = map(json.dumps, command())
    Path("dist/index.js").write_text(
        f"require('child_process').spawn({program}, [{', '.join(words)}], {{stdio: 'inherit'}})"
    )
    done = mcprig(
        "init",
        "--json",
        "--from",
        "https://example.com/mcprig",
        "--env",
        "API_KEY",
        env={"API_KEY": "a-made-up-key"},
    )

    assert done.code == 0
    assert done.json["server"] == "node dist/index.js"
    assert done.json["report"]["verdict"] == "passed"
    lint(WORKFLOW)
    job = YAML().load(WORKFLOW)["jobs"]["mcprig"]
    assert job["env"] == {
        "MCPRIG_SOURCE": "git+https://example.com/mcprig",
        "API_KEY": "${{ secrets.API_KEY }}",
    }
    *preparation, run = (step["run"] for step in job["steps"] if "run" in step)
    assert preparation[:2] == ["npm install", "npm run build"]
    ran = mcprig(*shlex.split(run)[1:], "--json", env=ON_PATH | {"API_KEY": "a-made-up-key"})
    assert ran.code == 0
    assert (ran.by_name()["check"], ran.by_name()["catalog"]) == ("passed", "passed")
    before = (WORKFLOW.read_text(), Path("mcprig.yaml").read_text())
    assert "left as it is" in mcprig("init", env={"API_KEY": "a-made-up-key"}).out
    assert (WORKFLOW.read_text(), Path("mcprig.yaml").read_text()) == before


@pytest.mark.slow
def test_a_python_script_is_found_and_nothing_is_written_without_a_server():
    assert mcprig("init").code == 2
    assert mcprig("init", "--", "false").code == 1
    assert not (WORKFLOW.exists())
    assert not (Path("mcprig.yaml").exists())
    shutil.copy(ROOT / "examples/notes_server.py", "server.py")
    done = mcprig("init", env=ON_PATH)

    assert done.code == 0
    assert "python server.py" in done.out
    assert "MCPRIG_GIT_URL" in done.out
    lint(WORKFLOW)


def test_a_subfolders_workflow_goes_to_the_root_and_reads_only_secrets_that_can_exist(folder, monkeypatch):
    Path(".git").mkdir()
    Path("servers/notes").mkdir(parents=True)
    monkeypatch.chdir("servers/notes")
    Path("pyproject.toml").write_text('[project]\nrequires-python = ">=3.13"')
    env = {"GITHUB_PAT": "a-made-up-key", "GITHUB_TOKEN": "another-made-up-key"}
    done = mcprig("init", "--env", "GITHUB_PAT", "--env", "GITHUB_TOKEN", "--env", "HOME", *stdio(), env=env)
    monkeypatch.chdir(folder)

    lint(workflow := WORKFLOW.with_name("mcprig-servers-notes.yml"))
    job = YAML().load(workflow)["jobs"]["mcprig"]
    assert job["defaults"] == {"run": {"working-directory": "servers/notes"}}
    assert {"python-version": "3.13"} in [step.get("with") for step in job["steps"]]
    assert list(job["env"].values())[1:] == ["${{ secrets.MCP_GITHUB_PAT }}", "${{ secrets.GITHUB_TOKEN }}"]
    assert re.findall(r"the secret (\w+)", done.out) == ["MCP_GITHUB_PAT"]


def test_a_script_that_is_not_installed_is_named_with_what_to_do():
    Path("pyproject.toml").write_text('[project.scripts]\nnot-installed-mcp = "a:main"')
    refused = mcprig("init")
    assert refused.code == 2
    assert "`not-installed-mcp`, which is not on PATH" in refused.err
    assert "pip install ." in refused.err


def test_a_pyproject_that_cannot_be_read_is_refused():
    Path("pyproject.toml").write_text(f"a = {'9' * 5000}")
    refused = mcprig("init")

    assert refused.code == 2
    assert "not valid TOML" in refused.err


def test_the_action_installs_mcprig_and_runs_each_line(folder):
    (documented,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reports.md").read_text(encoding="utf-8"), re.DOTALL
    )
    WORKFLOW.parent.mkdir(parents=True)
    WORKFLOW.write_text(documented.replace("OWNER/mcprig@main", "./"))
    shutil.copy(ROOT / "action.yml", "action.yml")
    lint(WORKFLOW)
    write_spec(ADDS % ("'is wrong'", 4))
    given = {
        "MCPRIG_ARGS": f"# why\nrun -k \\\n 'is wrong' # too\n \ninspect {' '.join(stdio())}",
        "MCPRIG_EXTRAS": "",
    }
    env = ON_PATH | given | {"RUNNER_TEMP": str(folder), "GITHUB_ACTION_PATH": str(ROOT)}
    ran = mcprig(
        YAML().load(ROOT / "action.yml")["runs"]["steps"][-1]["run"],
        program=["bash", "-eo", "pipefail", "-c"],
        env=env,
    )

    assert ran.code == 1, ran.err
    assert "FAILED" in ran.out, ran.err
    assert "greet" in ran.out, ran.err


def test_a_project_with_a_test_runner_is_offered_the_npm_package():
    Path("package.json").write_text(json.dumps({"devDependencies": {"vitest": "4"}}))
    done = mcprig("init", "--json", *stdio())

    assert any("in Vitest too" in each for each in done.json["warnings"])
    assert done.json["test_file"] is None
    assert not list(Path().glob("*.test.*"))


@pytest.mark.parametrize(
    ("runner", "other_test", "written", "first_word"),
    [
        ("vitest", "src/a.spec.ts", "src/mcprig.spec.ts", "import"),
        ("jest", "test/a.test.ts", "test/mcprig.test.ts", "import"),
        ("jest", "node_modules/a/a.test.ts", "mcprig.test.js", "const"),
    ],
)
def test_with_the_npm_package_it_gets_a_test_file_and_a_workflow_with_npx(
    runner, other_test, written, first_word
):
    Path("package.json").write_text(json.dumps({"devDependencies": {runner: "*", "mcprig": "file:m.tgz"}}))
    Path(other_test).parent.mkdir(parents=True)
    Path(other_test).touch()
    done = mcprig("init", "--json", *stdio())

    assert (done.json["test_file"], done.json["warnings"]) == (written, [])
    assert Path(written).read_text().startswith(first_word)
    assert f'"mcprig/{runner}"' in Path(written).read_text()
    lint(WORKFLOW)
    assert YAML().load(WORKFLOW)["jobs"]["mcprig"]["steps"][-1] == {"run": "npx --no-install mcprig run"}
    Path(written).write_text("// mine")
    assert mcprig("init", "--json", *stdio()).json["test_file"] is None
    assert Path(written).read_text() == "// mine"


def test_a_tool_that_crashes_the_server_is_not_skipped_into_a_pass():
    done = mcprig("init", "--json", *stdio("legacy", "shop", "search_crashes"))

    assert done.code == 1
    assert "server-stays-up" in {finding["rule"] for finding in done.json["report"]["findings"]}


def test_each_server_of_a_monorepo_gets_a_gate_and_nothing_else_is_started():
    Path(".git").mkdir()
    for name in ("servers/mail", "servers/shop", "servers/shop/src", "examples/demo"):
        write_server(name)
    Path("servers/shop/catalog.json").write_text("[]")
    Path("servers/shop/requirements.txt").touch()
    write_gate("servers/mail", "# Ours.\ncheck: false\ntests: [{name: ours, list: tools}]\n", None)
    starts = 'fs.writeFileSync("started", ""); require("@modelcontextprotocol/sdk/%s"); // new McpServer()'
    for name, package in {
        "web": ({"bin": "index.js"}, "client"),
        "library": ({"main": "index.js"}, "server"),
        "unbuilt": ({"bin": "a.js"}, "server"),
    }.items():
        Path(name).mkdir()
        Path(name, "package.json").write_text(json.dumps(package[0] | {"scripts": {"build": "tsc"}}))
        Path(name, "index.js").write_text(starts % package[1])
    Path("package.json").write_text('{"workspaces": ["*"]}')
    done = mcprig("init", "--json", env=ON_PATH)

    assert (done.code, done.json["report"]["verdict"]) == (3, "passed")
    assert (
        "unbuilt: a.js is not there yet. First run: npm install && npm run build" in done.json["warnings"][0]
    )
    assert done.json["warnings"][1].startswith("not started: web.")
    assert sorted(each.parent.name for each in Path().rglob("mcprig.yaml")) == ["mail", "shop"]
    assert not list(Path().rglob("started"))
    assert [each["id"] for each in done.json["report"]["results"] if each["gate"]] == [
        "servers/mail/mcprig.yaml::catalog",
        "servers/shop/mcprig.yaml::catalog",
        "servers/shop/mcprig.yaml::check",
    ]
    assert "# Ours." in Path("servers/mail/mcprig.yaml").read_text()
    assert Path("servers/shop/catalog.json").read_text() == "[]"
    assert list(WORKFLOW.parent.iterdir()) == [WORKFLOW]
    lint(WORKFLOW)
    steps = YAML().load(WORKFLOW)["jobs"]["mcprig"]["steps"]
    assert [(each["run"], each.get("working-directory")) for each in steps if "run" in each][:4] == [
        ("npm install", None),
        ("npm run build --workspaces --if-present", None),
        ("pip install -r requirements.txt", "servers/shop"),
        ("npm run build", "unbuilt"),
    ]


def test_a_member_of_a_uv_workspace_is_started_through_uv(monkeypatch):
    Path("pyproject.toml").write_text('[tool.uv.workspace]\nmembers = ["*"]')
    Path("uv.lock").touch()
    Path("one").mkdir()
    Path("one/pyproject.toml").write_text('[project.scripts]\none-mcp = "one:main"')
    monkeypatch.chdir("one")
    assert detect_project().command == ("uv", "run", "one-mcp")
