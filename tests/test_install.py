import subprocess
import sys

from tests.support import ROOT, mcprig, stdio


def test_a_built_wheel_works_with_no_extra(folder):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", "dist", ROOT], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, "fresh"], check=True)
    pinned = ["--constraint", ROOT / "constraints.txt"]
    subprocess.run(
        [*uv, "pip", "install", "--python", "fresh", *pinned, *folder.glob("dist/*.whl")], check=True
    )

    assert mcprig("check", "--html", "report.html", *stdio(), program=["fresh/bin/mcprig"]).code == 0
    assert mcprig("--version", program=["fresh/bin/python", "-m", "mcprig"]).out.startswith("mcprig, version")
    assert list(folder.glob("fresh/lib/*/site-packages/mcprig/py.typed"))
    assert not list(folder.glob("fresh/lib/*/site-packages/pydantic"))
