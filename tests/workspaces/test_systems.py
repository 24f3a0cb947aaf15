"""What must hold on each system, with the isolation that it has."""

import json
import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.workspaces import Language, TestOutcome as Outcome
from mcprig.system.workspaces import as_the_disk_sees, can_be_stored
from mcprig.workspaces.files import put_files
from mcprig.workspaces.outcome import RunnerOutput, with_forward_slashes
from mcprig.workspaces.toolchains import JEST, folder_of
from tests.serve.support import ADD, served, statuses
from tests.support import mcprig, quick_if
from tests.systems import windows_only
from tests.workspaces.support import ISOLATION, in_a_workspace

# Linux has these in the tests of bubblewrap too, so there they are not among the quick ones.
IS_ELSEWHERE = sys.platform != "linux"
slow_on_linux = (lambda test: test) if IS_ELSEWHERE else pytest.mark.slow
THROWS = "export function add(): number {\n  throw new Error('café');\n}\nexport const unused = () =>\n  1;\n"
CALLS = "import { add } from '../src/my code/add';\ntest('adds', () => { add(); });"
RAISES = "def add():\n    raise ValueError('café')\ndef unused():\n    return 1\n"
IN_FOLDERS = {
    "src/my code/add.ts": {"src/my code/add.ts": THROWS, "tests/add.test.ts": CALLS},
    "src/add.py": {"src/add.py": RAISES, "tests/test_add.py": "from src.add import add\ndef test_a(): add()"},
}


@pytest.mark.parametrize(
    ("code", "config"),
    [
        quick_if(IS_ELSEWHERE, "src/my code/add.ts", None),
        quick_if(IS_ELSEWHERE, "src/my code/add.ts", {"globals": {}}),  # through ts-jest
        quick_if(IS_ELSEWHERE, "src/add.py", None),
    ],
)
def test_a_result_names_files_as_they_were_given(code, config):
    files = IN_FOLDERS[code]
    result = in_a_workspace(files, config, test_path_pattern="tests/*")
    (test,) = result.tests

    assert (test.file, list(result.uncovered_lines)) == (list(files)[1], [code])
    assert "café" in test.message
    assert f"{code}:2" in test.stack
    assert "\\" not in test.stack
    assert "\r" not in test.stack + test.message + result.output


def test_a_path_that_a_test_compared_keeps_its_backslash():
    failed = Outcome(name="a", file="a", status="failed", message=r'got "src\a.ts"', stack=r"at src\a.ts:1:2")
    with_forward_slashes(outcome := RunnerOutput(tests=[failed]), ["src/a.ts"], "\\")

    assert (outcome.tests[0].message, outcome.tests[0].stack) == (r'got "src\a.ts"', "at src/a.ts:1:2")


@pytest.mark.parametrize(
    ("names", "refused_on"),
    [
        (["aux.ts"], {"win32"}),
        (["COM1/a.ts"], {"win32"}),
        (["a.ts", "a.ts."], {"win32"}),
        (["src/a.ts", "Src/b.ts"], {"win32", "darwin"}),
        (["Node_Modules/a.ts"], {"win32", "darwin"}),
        (["caf\u00e9.ts", "cafe\u0301.ts"], {"win32", "darwin", "linux"}),
        (["auxiliary.ts", "src/a.ts", "src/b.ts"], set()),
    ],
)
@pytest.mark.parametrize("system", ["win32", "darwin", "linux"])
def test_a_name_that_the_disk_would_change_is_refused(names, refused_on, system, monkeypatch):
    for check in (can_be_stored, as_the_disk_sees):
        monkeypatch.setattr(f"mcprig.workspaces.files.{check.__name__}", partial(check, system=system))
    workspace = SimpleNamespace(language=Language.TYPESCRIPT, files={})
    with pytest.raises(UsageError) if system in refused_on else nullcontext():
        put_files(workspace, [(name, "", False) for name in names])

    assert list(workspace.files) == ([] if system in refused_on else names)


@pytest.mark.asyncio
@slow_on_linux
async def test_jest_is_kept_to_its_folder_and_leaves_nothing(folder):
    for name in ("temp", "home"):
        Path(name).mkdir()
    (marker := folder / "home/marker").write_text("mine")
    tests = f"""
        import * as fs from 'fs';
        const marker = {json.dumps(str(marker))};
        test('reads', () => expect(() => fs.readFileSync(marker)).toThrow());
        test('writes', () => expect(() => fs.writeFileSync(marker, '')).toThrow());
        test('toolchain', () => expect(() => fs.writeFileSync(require.resolve('zod') + '2', '')).toThrow());
        test('variables', () => expect(process.env.MARKER).toBeUndefined());
        test('its own', () => {{
          for (const folder of ['.', require('os').tmpdir()])
            fs.writeFileSync(`${{folder}}/a`, '', {{ mode: 0o400 }});
        }});
    """
    env = dict.fromkeys(("TMPDIR", "TEMP"), str(folder / "temp")) | {"HOME": str(folder / "home")}
    assert mcprig("setup", "jest").code == 0
    before = set(folder_of(JEST).iterdir())
    async with served(MARKER="mine", **env) as call:
        result = await call.run(tests, ADD)

    assert (result["isolation"], len(result["tests"])) == (ISOLATION["ts"], 5), result
    assert set(statuses(result).values()) == {"passed"}, result
    assert not os.listdir("temp")  # noqa: PTH208
    assert "PYTEST_XDIST_WORKER" in os.environ or set(folder_of(JEST).iterdir()) == before


@slow_on_linux
def test_a_child_python_has_the_packages_however_it_is_started():
    test = """import pytest, shutil, subprocess, sys
@pytest.mark.parametrize("python", ["python", shutil.which("python3"), sys.executable], ids=["a", "b", "c"])
def test_child(python): subprocess.run([python, "-c", "import mcp.client.stdio"], check=True)
def test_shell(): assert subprocess.check_output("echo hi", shell=True).strip() == b"hi"
def test_loop(): print("said"), __import__("asyncio").run(__import__("asyncio").sleep(0))
"""
    result = in_a_workspace({"test_a.py": test})

    assert [test.status for test in result.tests] == ["passed"] * 5, result
    assert result.output == "said"


@windows_only("no sandbox at all")
@pytest.mark.asyncio
async def test_with_no_sandbox_it_says_so_or_refuses():
    async with served() as call:
        assert (await call.run("def test_a(): pass", "", "py"))["isolation"] == "none"
    refused = mcprig("serve", "--require-sandbox")

    assert "not sandboxed" in Path("serve.log").read_text()
    assert refused.code == 2
    assert "WSL 2" in refused.err
