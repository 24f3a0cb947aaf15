import subprocess

from tests.published.install import conda
from tests.support import ROOT
from tests.systems import linux_only


@linux_only("the job that installs actionlint")
def test_our_own_workflow_passes_actionlint():
    subprocess.run([conda("actionlint", "actionlint"), *ROOT.glob(".github/workflows/*.yml")], check=True)


def test_each_core_test_exists():
    for line in (ROOT / "tests/core_tests.txt").read_text().splitlines():
        file, _, name = line.removeprefix("--deselect=").removeprefix("--ignore=").partition("::")
        assert (ROOT / file).exists(), line
        assert not name or f"def {name.partition('[')[0]}(" in (ROOT / file).read_text("utf-8"), line
