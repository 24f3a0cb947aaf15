"""Every front end gives the same verdict and the same findings."""

from pathlib import Path

import pytest

from tests.parity.front_ends import FRONT_ENDS
from tests.parity.table import ROWS

DIFFERENCES = Path(__file__).with_name("differences.txt").read_text().splitlines()


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", ROWS)
def test_a_row_of_the_table(name, front_end, scripted, ui, request):
    if request.node.callspec.id in DIFFERENCES:
        request.applymarker(pytest.mark.xfail(strict=True))
    row = ROWS[name]

    verdict, findings = front_end(row, scripted(*row.replies) if row.replies else None, ui)

    assert verdict == row.verdict
    assert findings == row.findings
