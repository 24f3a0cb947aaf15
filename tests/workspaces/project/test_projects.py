"""`serve --project`: a project's files and packages, and nothing else of it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.workspaces import Language, Workspace
from mcprig.workspaces.advice import advice_on
from mcprig.workspaces.files import add_copies
from mcprig.workspaces.project.packages import built_code, node_packages
from mcprig.workspaces.project.project import ServedProject
from tests.published.install import npm
from tests.serve.support import served, statuses
from tests.support import command, mcprig, need
from tests.systems import linux_only, not_under_wine, posix_only
from tests.workspaces.support import COUNTER, COUNTS, DOCBLOCK

asynchronous = pytest.mark.asyncio
SECRET = "hunter" + "2-4f9a"
PYTHON = "{}.{}".format(*sys.version_info)
SITE = f".venv/lib/python{PYTHON}/site-packages"


def write(files, root="repo"):
    """A Path as the content makes a link."""
    for name, content in files.items():
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(content) if isinstance(content, Path) else path.write_bytes(content.encode())
    return Path(root).absolute()


def git(*words):
    subprocess.run([need("git"), "-C", "repo", *words], check=True, capture_output=True)


def state():
    return {path: path.lstat().st_ctime_ns for path in [Path("repo"), *Path("repo").rglob("*")]}


def package(folder, code, **manifest):
    name = folder.rpartition("/")[2]
    return {f"{folder}/package.json": json.dumps({"name": name} | manifest), f"{folder}/index.js": code}


def secrets_in(*folders):
    names = (".env", ".env.local", "deep/er/.env", "prod.env", "ignored.txt", "private/key.js")
    return {f"{folder}/{name}": SECRET for folder in folders for name in names} | {
        f"{folder}/{name}": Path(target)
        for folder in folders
        for name, target in (
            ("to-env.txt", ".env"),
            ("to-ignored.txt", "ignored.txt"),
            ("to-private", "private"),
        )
    }


IGNORED = {".gitignore": "ignored.txt\nprivate/\ndist/\n"}


@pytest.mark.parametrize("is_repository", [True, False])
@posix_only("FIFOs")
def test_which_files_a_workspace_starts_from(is_repository):
    shown = {"a.ts": "a", "src/b.ts": "b", "src/.gitignore": "c.ts", "package.json": "{}"}
    left_out = {
        "src/c.ts": SECRET,
        "x.py": "",
        "bin.dat": "\0",
        "package-lock.json": "{}",
        "node_modules/a.js": "",
    }
    links = {
        "same.ts": Path("a.ts"),
        "out.txt": write({"out.txt": SECRET}, "outside") / "out.txt",
        "loop": Path("loop"),
    }
    write(IGNORED | secrets_in("app"))
    project = ServedProject(write(shown | left_out | links, "repo/app"))
    os.mkfifo("repo/app/pipe")
    if is_repository:
        git("init")
        git("add", "--force", "app/.env", "app/a.ts")
        write({".git/info/exclude": "mine.ts", "app/mine.ts": SECRET})
    assert project.read(None, Language.TYPESCRIPT) == shown | {"same.ts": "a"}
    assert project.read(["src/*.ts"], Language.TYPESCRIPT).keys() == {"src/b.ts", "package.json"}
    for pattern in (".env", "private", "to-env.txt", "../app/.env", "/etc/passwd"):
        with pytest.raises(UsageError, match="names no file"):
            project.read([pattern], Language.TYPESCRIPT)


def test_a_project_that_cannot_be_used_says_why(monkeypatch):
    assert "no folder" in mcprig("serve", "--project", "none").err
    project = ServedProject(write({f"src/{n}.ts": "" for n in range(501)}))
    with pytest.raises(UsageError, match=r"Name fewer with projectFiles.*src"):
        project.read(None, Language.TYPESCRIPT)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="needs git"):
        project.read(None, Language.TYPESCRIPT)


SEARCHES = """
const { execSync } = require('child_process');
const fs = require('fs');
test('sees no secret', () => {
  fs.writeFileSync('planted', 'hunter' + '2');
  expect(String(execSync(`grep -rsl ${'hunter' + '2'} ROOT || true`))).toBe('ROOT/app/planted\\n');
});
test('writes to no package', () => {
  for (const name of ['near', 'far', 'stored', 'lib', 'built']) {
    expect(() => fs.writeFileSync(require.resolve(name), '')).toThrow(/EROFS/);
  }
});
"""


@pytest.mark.slow
@asynchronous
@pytest.mark.parametrize("config", [{}, {"globals": {}}], ids=["precompiled", "through ts-jest"])
@linux_only("a project's packages in a workspace")
async def test_a_monorepo_gives_its_packages_and_keeps_its_secrets(config):
    store = "node_modules/.pnpm/stored@1/node_modules"
    root = write(
        IGNORED
        | secrets_in(".", "app", "lib", "built")
        | package("app/node_modules/near", "module.exports = 'near';")
        | package("node_modules/near", "module.exports = 'hoisted';")
        | package("node_modules/far", "module.exports = 'far';")
        | package(f"{store}/stored", "module.exports = require('inner');")
        | package(f"{store}/inner", "module.exports = 'stored';")
        | package("lib", "", main="main.ts")
        | package("lib/node_modules/own", "module.exports = 'lib';")
        | package("built", "", main="dist/a.js")
        | package("node_modules/jest-environment-node", "throw new Error('another Jest');")
        | {
            "lib/main.ts": "export const name: string = require('own');",
            "built/dist/a.js": "module.exports = 'built';",
            "built/dist/notes.txt": SECRET,
            "node_modules/.cache/bundle.js": SECRET,
            "node_modules/far/.env": SECRET,
            "node_modules/lib": Path("../lib"),
            "node_modules/app": Path("../app"),
            "node_modules/leak": Path("../private"),
            "app/node_modules/built": Path("repo/built").absolute(),
            "app/node_modules/stored": Path(f"../../{store}/stored"),
            "app/package.json": "{}",
            "base.json": SECRET,
            "tsconfig.base.json": '{"compilerOptions": {"verbatimModuleSyntax": true, "noEmit": true}}',
            "app/tsconfig.json": '{"extends": "../tsconfig.base.json"}',
            "app/a.test.ts": """import { name } from 'lib';
                test('imports', () => expect([name, ...['near', 'far', 'stored', 'built'].map(require)])
                  .toEqual(['lib', 'near', 'far', 'stored', 'built']));""",
        }
    )
    git("init")
    before = state()
    async with served("--project", "repo/app") as call:
        made = await call.change(
            None, files={"b.test.js": SEARCHES.replace("ROOT", str(root))}, autoRunTests=False
        )
        await call("update-jest-config", workspaceId=made["workspaceId"], configUpdates=config)
        result = await call.change(made)
        assert (result["status"], result["counts"]["passed"]) == ("passed", 3), result
        assert SECRET not in json.dumps(await call.files(result))
    assert state() == before
    async with served() as call:
        assert "--project" in await call.refusal("edit-files", workspaceId=result["workspaceId"])


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_a_package_that_changes_gives_no_stale_pass():
    types, folder = "export const n: number;", "node_modules/dep"
    test = "import { n } from 'dep';\nimport { m } from 'lib';\ntest('a', () => expect(n * m).toBe(1));"
    installed = package(folder, "exports.n = 1;") | {f"{folder}/index.d.ts": types}
    write(
        package("lib", "", main="m.ts")
        | {"lib/m.ts": "export const m = 1;", "node_modules/lib": Path("../lib")}
    )
    write({"pnpm-lock.yaml": ""})
    async with served("--project", "repo") as call:
        result = await call.change(None, files={"a.test.ts": test}, projectFiles=[])
        assert "`pnpm add dep`" in result["advice"][0]
        for change in (
            {f"{folder}/index.js": "exports.n = 2;"},
            {f"{folder}/index.d.ts": types.replace("number", "string")},
            {f"{folder}/package.json": '{"types": "other.d.ts"}', f"{folder}/other.d.ts": "export {};"},
            {"lib/m.ts": "export const m = 2;"},
            None,
        ):
            shutil.rmtree(f"repo/{folder}", ignore_errors=True)
            write(installed | {"lib/m.ts": "export const m = 1;"})
            assert (await call.change(result))["status"] == "passed", call.summary
            write(change) if change else shutil.rmtree(f"repo/{folder}")
            assert (await call.change(result))["status"] == "failed", change


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_the_workspaces_copy_of_a_linked_package_is_what_is_tested():
    test = "import { m } from 'lib';\ntest('a', () => expect(m).toBe(1));"
    write(
        package("lib", "", main="m.ts")
        | {"lib/m.ts": "export const m = 1;", "node_modules/lib": Path("../lib")}
    )
    write({"a.test.ts": test, "script.ts": "import 'only-in-production';\nconst a: number = '';"})
    async with served("--project", "repo") as call:
        result = await call.change(None)
        assert result["status"] == "passed", call.summary
        assert "script.ts, which no test loads, does not compile" in call.summary
        assert statuses(await call.change(result, ("lib/m.ts", "1", "2"))) == {"a": "failed"}
        gone = await call.change(result, delete=["lib/m.ts", "lib/index.js", "lib/package.json"])
        assert "Cannot find module 'lib'" in gone["tests"][0]["message"]


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_the_projects_react_and_its_types_win_over_ours():
    versions = ("react@18.3.1", "react-dom@18.3.1", "@types/react@18.3.12", "@types/react-dom@18.3.1")
    write({"node_modules": npm(*versions).parent.resolve(), "Counter.tsx": COUNTER})
    only_in_18 = (
        "import { version, type VFC } from 'react';\ntest('18', () => expect(version).toBe('18.3.1'));"
    )
    async with served("--project", "repo") as call:
        result = await call.change(None, files={"a.test.tsx": DOCBLOCK + COUNTS + only_in_18})
    assert statuses(result) == {"counts": "passed", "18": "passed"}, call.summary


def venv(version=PYTHON):
    return {".venv/pyvenv.cfg": f"version = {version}.1\n"}


@asynchronous
@linux_only("a project's packages in a workspace")
async def test_a_python_project_with_editable_installs():
    root = Path("repo").absolute()
    hooked = {"url": (root / "hooked").as_uri(), "dir_info": {"editable": True}}
    write(
        IGNORED
        | secrets_in(".", "app", "app/src", "lib", "hooked")
        | {"lib/lib.py": "", "hooked/hooked.py": ""}
    )
    write(
        venv()
        | {
            "src/shop/__init__.py": "n = 1\n",
            f"{SITE}/pydantic.py": "IS_THEIRS = 1\n",
            f"{SITE}/typing_extensions.py": "IS_THEIRS = 1\n",
            f"{SITE}/test_not_ours.py": "def test_no(): assert 0\n",
            f"{SITE}/plug.py": "import pytest\n@pytest.fixture\ndef given(): return 1\n",
            f"{SITE}/plug-1.dist-info/METADATA": "Name: plug\n",
            f"{SITE}/plug-1.dist-info/entry_points.txt": "[pytest11]\nplug = plug\n",
            f"{SITE}/hooked-1.dist-info/direct_url.json": json.dumps(hooked),
            f"{SITE}/a.pth": f"{root}/app/src\n{root}/lib\nimport sys; sys.path.append('{root}/hooked')\n",
            "test_a.py": f"""import subprocess, sys, hooked, lib, pydantic, pytest, shop, typing_extensions
def test_imports(given): assert shop.n == given == pydantic.IS_THEIRS == typing_extensions.IS_THEIRS
def test_child(): subprocess.run([sys.executable, "-c", "import lib, shop, plug"], check=True)
def test_unseen(): assert not subprocess.run(["grep", "-Rsl", "hunter" + "2", "{root}"], stdout=-1).stdout
def test_read_only(): pytest.raises(OSError, open, pydantic.__file__, "w")
""",
        },
        "repo/app",
    )
    before = state()
    async with served("--project", "repo/app") as call:
        result = await call.change(None)
        assert (result["status"], result["counts"]["passed"]) == ("passed", 4), result
        assert SECRET not in json.dumps(await call.files(result))
        edited = await call.change(result, ("src/shop/__init__.py", "1", "2"))
        assert edited["changes"]["turnedRed"] == ["test_a.py: test_imports"]
        assert state() == before
        write({"lib/lib.py": "import absent"})
        assert re.search("uv pip install -p .*/python absent", *(await call.change(result))["advice"])


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_another_python_and_an_installed_copy_of_the_code_are_told():
    site, test = ".venv/lib/python3.99/site-packages", "import shop\ndef test_a(): assert shop.n == 1"
    write(
        venv("3.99")
        | {f"{site}/shop/__init__.py": "n = 1", "src/shop/__init__.py": "n = 2", "test_a.py": test}
    )
    async with served("--project", "repo") as call:
        result = await call.change(None)
    assert result["reason"].startswith("src/shop/__init__.py was not tested")
    assert f"for Python 3.99, but the tests ran on mcprig's {PYTHON}" in result["warnings"][0]


def another_python():
    listing = [
        sys.executable,
        "-m",
        "uv",
        "python",
        "list",
        "--only-installed",
        "--offline",
        "--output-format=json",
    ]
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob("versions/3.1[1-9].*/bin/python3")
    for program in [*pyenv, *(each["path"] for each in json.loads(subprocess.check_output(listing)))]:
        said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r"Python (3\.1[1-9])", said)) and version[1] != PYTHON:
            return program, version[1]
    return pytest.skip("there is no second version of Python")


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_the_tests_run_on_the_projects_version_of_python():
    program, version = another_python()
    subprocess.run([program, "-m", "venv", "--without-pip", "repo/.venv"], check=True)
    test = f"import sys, m\ndef test_a(): assert sys.version.startswith('{version}.') and m.one()"
    write({"test_a.py": test, "m.py": "def one():\n    return 1\ndef two():\n    return 2\n"})
    async with served("--project", "repo") as call:
        result = await call.change(None)
    assert (result["status"], result["warnings"], result["output"]) == ("passed", [], ""), call.summary
    assert result["uncoveredLines"] == {"m.py": "4"}


@pytest.mark.slow
@asynchronous
async def test_a_server_that_starts_in_the_project_keeps_its_history_elsewhere(monkeypatch):
    monkeypatch.chdir(write({"a.py": ""}))
    program, *args = command()
    async with served("--project", ".") as call:
        checked = await call("check_server", command=program, args=args)
        assert (await call("get_run"))["runId"] == checked["runId"]
    assert {path.name for path in Path().iterdir()} == {"a.py", "serve.log"}


@pytest.mark.slow
@asynchronous
@linux_only("a project's packages in a workspace")
async def test_with_no_bubblewrap_a_workspace_gets_only_the_files():
    assert mcprig("setup", "pytest").code == 0
    programs = write({"git": Path(need("git")), "node": Path(need("node"))}, "bin")
    write(venv() | {f"{SITE}/dep.py": "", "test_a.py": "def test_a(): pass", "test_b.py": "import dep"})
    async with served("--project", "repo", PATH=str(programs)) as call:
        result = await call.change(None)
    assert statuses(result) == {"test_a": "passed", "test_b.py": "failed"}
    assert "bubblewrap" in result["advice"][0]
    assert "not its packages" in Path("serve.log").read_text()


@not_under_wine("there is no git")
def test_ignored_files_and_secrets_stay_out_whatever_the_separator():
    shown = {"a.ts": "a", "my src/café.ts": "b"}
    project = ServedProject(write(IGNORED | shown | dict.fromkeys(["private/a.ts", "my src/.ENV"], SECRET)))

    assert project.read(None, Language.TYPESCRIPT) == IGNORED | shown
    assert project.read([r".\my src\*.ts"], Language.TYPESCRIPT).keys() == {"my src/café.ts"}
    with pytest.raises(UsageError, match="cannot be"):
        ServedProject(Path(project.folder.anchor))


def test_a_test_comes_with_its_snapshots_and_its_fixtures():
    jest = {"src/a.test.js", "src/__snapshots__/a.test.js.snap"}
    python = {"tests/unit/test_a.py", "tests/unit/conftest.py", "tests/conftest.py"}
    others = ("src/__snapshots__/b.test.js.snap", "tests/other/conftest.py")
    project = ServedProject(write(dict.fromkeys([*jest, *python, *others], "")))
    assert project.read(["src/a.test.js"], Language.TYPESCRIPT).keys() == jest
    assert project.read(["tests/unit/test_a.py"], Language.PYTHON).keys() == python


@asynchronous
@posix_only("colons in file names")
async def test_a_pass_names_the_tests_that_could_not_be_copied():
    root = write({"test_a.py": "def test_a(): pass", "test_big.py": "#" * 2_000_000, "test_a:b.py": ""})
    (root / "test_latin.py").write_bytes(b"# coding: latin-1\ndef test_caf\xe9(): assert 0")
    async with served("--project", "repo") as call:
        await call.change(None)
    assert re.search(r"PASSED.*says nothing of .*test_a:b.py.*test_big.py.*test_latin.py", call.summary)


@linux_only("a project's packages in a workspace")
def test_the_secrets_of_packages_within_packages_are_hidden():
    names = ("a/node_modules/@b/c/.env", ".pnpm/d@file/node_modules/d/.env", ".store/e/package/.npmrc")
    files = {f"node_modules/{name}": SECRET for name in (*names, "a/node_modules/.cache/x")}
    root = write(files | {"node_modules/a/node_modules/loop": Path("..")}).resolve()
    hidden = {root / "node_modules" / name for name in (*names, "a/node_modules/.cache")}
    assert {path for path in node_packages(root, []).hidden if path.is_relative_to(root)} == hidden


def test_only_an_entry_that_is_code_shows_an_ignored_folder():
    manifest = json.dumps({"exports": {".": "./dist/a.js", "./settings": "./private/a.json"}})
    code = dict.fromkeys(["dist/a.js", "dist/.env/b.js", "private/key.js"], "")
    root = write(code | {"package.json": manifest}).resolve()
    assert built_code(root, ["package.json"]).keys() == {"dist/a.js"}


@pytest.mark.parametrize(
    ("language", "failure", "advice"),
    [
        (Language.PYTHON, "No module named 'app._version'", "git ignores"),
        (Language.TYPESCRIPT, "Cannot find module '../generated/api'", "git ignores"),
        (Language.TYPESCRIPT, "Cannot find module 'node:none'", "is no package"),
        (
            Language.TYPESCRIPT,
            "Module <rootDir>/t/up.js in the setupFiles option was not found",
            "t/up.js is in",
        ),
    ],
)
@linux_only("a project's packages in a workspace")
def test_a_missing_module_that_is_no_package_gets_advice(language, failure, advice):
    workspace = Workspace(id="w", language=language, created=0, used=0, config={})
    add_copies(workspace, "repo", {"imports": "app._version ../generated/api"})
    (given,) = advice_on(failure, workspace, ServedProject(write({"t/up.js": ""})))
    assert advice in given
