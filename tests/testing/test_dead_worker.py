import json
import subprocess
import sys
from pathlib import Path

from tests.support import write_spec
from tests.systems import posix_only


@posix_only("sh and kill")
def test_a_dead_xdist_worker_fails_the_run_and_its_calls_are_not_made_again():
    die = json.dumps(["sh", "-c", "echo once >> calls; kill -9 $PPID"])
    tests = "\n".join(f"- {{name: test {number}, list: tools}}" for number in range(4))
    write_spec(tests, head=f"setup: [{{exec: {die}}}]\n")
    words = [sys.executable, "-m", "pytest", "-n2", "--basetemp=temp", "mcprig.yaml"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=100, check=False)
    assert done.returncode == 1, done.stdout
    assert Path("calls").read_text("utf-8") == "once\n", done.stdout
    assert "did not finish them" in done.stdout
    assert "4 failed" in done.stdout
