import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.packaging.projects import (
    SHEBANG,
    assert_all_met,
    assert_unmet,
    commit_all,
    git,
    node_server,
    npm_project,
    ready,
    where_folders_are_read_only,
    write,
)
from tests.support import mcprig, need, quick_if
from tests.systems import IS_WINDOWS, posix_only, windows_only

pytestmark = pytest.mark.usefixtures("index")
KEY = "ghp_" + "Zk4q8Xw2Lp7Vn3Rt9Bc5Hy6Md1Fs0Gj8Ue2A"
COPY = "node -e \"fs.cpSync('src', 'dist', { recursive: true })\""


def test_a_sound_package_meets_every_requirement(index):
    index.add_npm("units", "1.0.0")
    index.add_npm("linter", "1.0.0")
    server = node_server(
        'require("units");\ntry { require("linter"); } catch (error) { console.error(error.message); }',
        cities="fs.readFileSync(`${__dirname}/cities.txt`)",
        cached='fs.writeFileSync(`${require("os").tmpdir()}/weather-${process.pid}`, "")'
        ' ?? fs.rmSync(`${require("os").tmpdir()}/weather-${process.pid}`) ?? "done"',
    )
    npm_project(
        files={"src/cli.js": server, "src/cities.txt": "Oslo", ".env": f"A={KEY}", "src/.env.example": "A=b"},
        bin={"weather": "dist/cli.js", "other": "cli.js"},
        files_=["dist"],
        scripts={"build": COPY, "prepack": "npm run build"},
        dependencies={"units": "^1"},
        devDependencies={"linter": "1"},
    )
    assert_all_met(ready())


def test_faults_that_only_a_call_shows_are_each_named_by_their_cause(index):
    for name in ("linter", "formatter"):
        index.add_npm(name, "1.0.0")
    index.add_npm("weather", "1.0.0")
    server = node_server(
        'if (fs.existsSync(`${__dirname}/plugins`)) tools.radar = () => "rain";\n'
        'function never() { require("formatter"); require("./unused"); }',
        lint='require("linter")',
        helper='require("./lib/helper")',
        cities="fs.readFileSync(`${__dirname}/data/cities.txt`)",
        notes='fs.readFileSync("notes.txt")',
        log='fs.writeFileSync("weather.log", "")',
        cache="fs.mkdirSync(`${__dirname}/cache`)",
    )
    files = dict.fromkeys(("lib/helper.js", "unused.js", "data/cities.txt", "notes.txt", "plugins/a"), "1")
    npm_project(
        server,
        files | {".env": "REGION=north", "keys.js": f'\nexports.key = "{KEY}";'},
        files_=[".env", "keys.js", "notes.txt"],
        devDependencies={"linter": "1", "formatter": "1"},
    )
    writes = where_folders_are_read_only(
        "writes weather.log in its working folder", "writes cache in the folder"
    )
    finished = ready()
    assert finished.json["notes"] == []  # no advice that contradicts a cause
    assert_unmet(
        finished,
        1,
        package_version_unused="warning: weather 1.0.0 is already published",
        package_no_secrets=[
            "has .env, a file of variables",
            "keys.js, with a key of the form ghp… on line 2",
        ],
        package_files_included=[
            "error: lib/helper.js is in the project, and not in the tarball, so helper fails",
            "error: data/cities.txt is in the project",
            "warning: unused.js is in the project",
        ],
        package_dependencies_declared=[
            "error: it imports linter, but linter is only a dev dependency, so lint fails",
            "warning: it imports formatter",
        ],
        package_any_working_folder="looks for the project's notes.txt in its working folder",
        **writes,
        package_same_catalog="the checkout has this tool, and the package does not",
    )
    assert KEY not in finished.out + finished.err
    assert not Path("/weather.log").exists()


@pytest.mark.parametrize(
    ("first_line", "code", "said"),
    [
        quick_if(True, "", 1, "error: cli.js has no #! line"),
        quick_if(False, f"\ufeff{SHEBANG}", 1, "byte order mark"),
        quick_if(False, "#!/usr/bin/env ts-node-absent\n", 1, "needs ts-node-absent, which npx does not"),
        quick_if(False, "#!/home/someone/bin/node\n", 1, "names a path that other machines lack"),
        quick_if(False, SHEBANG.replace("\n", "\r\n"), 0, "warning: the #! line of cli.js ends with CRLF"),
    ],
)
def test_a_bin_needs_its_first_line(first_line, code, said):
    npm_project(node_server(first_line=first_line))
    assert_unmet(ready(), code, package_interpreter_line=said)


@pytest.mark.parametrize(
    ("start", "code", "rule", "said"),
    [
        quick_if(False, 'require("absent")', 1, "dependencies_declared", "none of its dependencies provides"),
        quick_if(
            False, 'fs.mkdirSync("logs/a", { recursive: true })', 1, "read_only_folders", "writes logs/a"
        ),
        quick_if(
            False,
            'try { fs.accessSync(".", 2) } catch { console.error("Error: no database"); process.exit(1) }',
            1,
            "read_only_folders",
            "it writes to its working folder (Error: no database)",
        ),
        quick_if(False, 'require(process.cwd() + "/package.json")', 1, "any_working_folder", "package.json"),
        quick_if(False, 'console.log("Weather is up")', 1, "stdout_clean", "Weather is up"),
        quick_if(
            False, 'console.error("--key is required\\nBad config"); process.exit(1)', 3, "starts", "exited"
        ),
        quick_if(False, "undefined.x", 1, "starts", "Cannot read properties of undefined"),
        quick_if(
            False, 'console.log("Usage: weather CITY"); process.exit(2)', 3, "starts", "needs arguments"
        ),
    ],
)
def test_a_failed_start_has_one_cause(start, code, rule, said):
    need("bwrap")
    npm_project(node_server(start))
    assert_unmet(ready(), code, **{f"package_{rule}": said})


@pytest.mark.slow
def test_a_crash_on_a_node_that_its_engines_rule_out_gives_no_verdict():
    npm_project(node_server("Array.future()"), engines={"node": ">=999"})
    assert_unmet(ready(), 3, package_starts="is not a function")


def test_a_missing_variable_gives_no_verdict_and_the_command_to_repeat_has_no_temp_folder():
    check = 'if (!process.env.WEATHER_KEY) throw new Error("WEATHER_KEY is required");'
    npm_project(node_server(f'{check} if (process.argv[2] !== "--north") process.exit(9);'), folder="my app")
    finished = ready("my app", "--arg=--north", env={"WEATHER_KEY": "not passed on"})
    assert_unmet(finished, 3, package_starts="it does not start without WEATHER_KEY")
    (again,) = {each["reproduce"] for each in finished.findings()}
    assert again == "mcprig ready --for package --arg=--north 'my app'"
    assert mcprig(*shlex.split(again)[1:], "--env", "WEATHER_KEY=made-up").code == 0


@pytest.mark.parametrize(
    ("versions", "code", "expected"),
    [
        quick_if(
            False, ">=1", 1, {"package_majors_limited": "takes units 2.0.0, and node_modules has 1.4.0"}
        ),
        quick_if(False, "^1", 0, {}),
    ],
)
def test_a_range_that_takes_a_new_major(index, versions, code, expected):
    index.add_npm("units", "1.4.0", "exports.convert = () => 1")
    index.add_npm("units", "2.0.0")
    installed = {"node_modules/units/package.json": {"version": "1.4.0"}}
    npm_project(node_server('require("units").convert()'), installed, dependencies={"units": versions})
    assert_unmet(ready(), code, **expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        quick_if(False, {"dist/cli.js": "old"}, "would ship an old dist/cli.js"),
        quick_if(False, {}, "would ship no dist/cli.js"),
        quick_if(False, {".github/workflows/release.yml": "- run: npm run build && npm publish"}, None),
    ],
)
def test_a_build_that_publishing_does_not_run(files, expected):
    npm_project(files={"src/cli.js": node_server()} | files, bin="dist/cli.js", scripts={"build": COPY})
    assert_unmet(ready(), 0, **({"package_builds_when_published": expected} if expected else {}))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        quick_if(
            True,
            {"bin": "build/cli.js", "private": True},
            {"package_files_included": "does not exist, even after", "package_publishable": "`private`"},
        ),
        quick_if(False, {"bin": None}, {"package_has_program": "it declares no bin"}),
        quick_if(False, {"dependencies": {"a": "workspace:*"}}, {"package_installs": "which no user has"}),
        quick_if(False, {"dependencies": {"absent": "1"}}, {"package_installs": "absent"}),
        quick_if(False, {"scripts": {"postinstall": "exit 4"}}, {"package_installs": "`npm install` exited"}),
    ],
)
def test_a_faulty_manifest(fields, expected):
    npm_project(**fields)
    assert_unmet(ready(), 1, **expected)


@pytest.mark.slow
def test_of_several_bins_the_one_for_mcp_is_started_unless_another_is_named():
    npm_project(files={"a.js": f"{SHEBANG}undefined.x"}, bin={"admin": "a.js", "serve-mcp": "cli.js"})
    assert_unmet(ready(), 0, package_has_program="npx --package weather serve-mcp")
    assert_unmet(ready("--bin", "admin"), 1, package_has_program="warning", package_starts="undefined")
    finished = mcprig("ready", "--bin", "admni")
    assert (finished.code, "Did you mean 'admin'?" in finished.err) == (2, True)


def test_a_script_cannot_publish_through_a_shell_or_past_it(index):
    """Without a shell, Windows finds only an .exe. Were uv to run, it would fail for lack of files."""
    spawn = "node -e \"child_process.execFileSync('uv', ['publish'])\""
    shim = ["npm.cmd publish --ignore-scripts"] * IS_WINDOWS
    npm_project(scripts={"prepublishOnly": " && ".join(["npm publish --ignore-scripts", *shim, spawn])})
    assert_unmet(ready(), 0)
    assert {method for method, _ in index.requests} == {"GET"}


@windows_only("no POSIX shell for npm's scripts")
def test_a_script_for_a_posix_shell_gives_no_verdict():
    npm_project(scripts={"prepack": "export A=b"})
    finished = ready()
    assert_unmet(finished, 3, package_builds="export")
    assert "script-shell" in finished.findings("package-builds")[0]["fix"]


@posix_only("touch, and links without a privilege")
def test_no_script_publishes_pushes_or_tags_and_no_link_leads_out_of_the_copy(index, tmp_path_factory):
    remote, outside = tmp_path_factory.mktemp("remote"), tmp_path_factory.mktemp("outside")
    git("init", "--bare", folder=remote)
    release = f"git tag v1 && git push {remote} v1 && npm publish --ignore-scripts && touch out/a inner/a"
    npm_project(files={"lib/b": ""}, scripts={"prepublishOnly": release, "postpublish": "exit 1"})
    Path("out").symlink_to(outside)
    Path("inner").symlink_to(Path("lib").resolve())
    commit_all()
    assert_unmet(ready(), 0)
    assert (git("tag"), git("tag", folder=remote), list(outside.iterdir())) == ("", "", [])
    assert {method for method, _ in index.requests} == {"GET"}


def monorepo(sibling, versions="1.0.0", root=None):
    build = "node -e \"fs.copyFileSync('../../shared.txt', 'shared.txt')\""
    write({"package.json": root or {"private": True, "workspaces": ["packages/*"]}, "shared.txt": ""})
    made = "node -e \"fs.writeFileSync('index.js', '')\""
    write(
        {
            "packages/core/package.json": {"name": "core", "version": "1.0.0", "scripts": {"build": made}}
            | sibling
        }
    )
    server = node_server('require("core"); fs.readFileSync(`${__dirname}/shared.txt`)')
    npm_project(server, folder="packages/server", dependencies={"core": versions}, scripts={"prepack": build})


@pytest.mark.parametrize(
    ("sibling", "code", "said"),
    [
        quick_if(False, {}, 0, "warning: the index lacks the version of core"),
        quick_if(True, {"private": True}, 1, "error: it depends on core, a private package"),
    ],
)
def test_a_member_of_a_workspace_is_built_with_its_root_and_its_siblings(sibling, code, said):
    monorepo(sibling)
    assert_unmet(ready("packages/server"), code, package_installs=said)


@pytest.mark.slow
def test_pnpm_puts_versions_in_place_of_its_own_ranges(index, tmp_path_factory, monkeypatch):
    tools = tmp_path_factory.mktemp("tools")
    with_real_index = {name: value for name, value in os.environ.items() if name != "NPM_CONFIG_REGISTRY"}
    subprocess.run(
        [need("npm"), "install", "--prefix", tools, "pnpm@10.18.0"], check=True, env=with_real_index
    )
    monkeypatch.setenv("PATH", f"{tools}/node_modules/.bin", prepend=os.pathsep)
    monkeypatch.setenv("NPM_CONFIG_STORE_DIR", str(tools / "store"))
    index.add_npm("core", "1.0.0")
    monorepo({}, "workspace:^", {"private": True})
    write({"pnpm-workspace.yaml": "packages: [packages/*]"})
    assert_unmet(ready("packages/server"), 0)


def test_the_root_of_a_workspace_names_its_packages():
    monorepo({"private": True})
    finished = mcprig("ready")
    assert (finished.code, "Name one of its packages: packages/server" in finished.err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--sandbox", "--deep"])
def test_it_runs_in_the_sandbox(flag):
    need("bwrap")
    npm_project(node_server(notes='fs.readFileSync("cli.js")'))
    finished = ready(flag)
    assert_unmet(finished, 1, package_any_working_folder="cli.js")
    assert flag in finished.findings("package-any-working-folder")[0]["reproduce"]


@pytest.mark.slow
def test_a_server_that_is_named_stands_for_the_checkout():
    indented = node_server(forecast='"sun"', radar='"rain"').replace("Gives the", "  Gives\\n  the")
    npm_project(files={"next.js": indented})
    finished = ready("--for", "package", "--", shutil.which("node"), "next.js")
    assert_unmet(finished, 0, package_same_catalog="the checkout has this tool")
    (finding,) = finished.findings("package-same-catalog")
    assert (finding["subject"], finding["also"]) == ("radar", [])
    assert finding["reproduce"].endswith(" next.js")


@pytest.mark.slow
def test_an_error_of_the_check_is_an_unmet_requirement():
    npm_project(node_server(forecast="process.exit(1)"))
    assert_unmet(ready(), 1, package_passes_check="server-stays-up", server_stays_up="error")
