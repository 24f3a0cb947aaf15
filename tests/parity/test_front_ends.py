"""Every front end gives the same verdict and the same findings."""

import pytest

from tests.parity.front_ends import FRONT_ENDS
from tests.parity.table import ROWS
from tests.support import quick_if

# The quick tests take every third pair, so that they still have each row and each front end.
PAIRS = [
    quick_if((row + column) % 3 == 0, name, front_end)
    for row, name in enumerate(ROWS)
    for column, front_end in enumerate(FRONT_ENDS)
]


@pytest.mark.parametrize(("name", "front_end"), PAIRS)
def test_a_row_of_the_table(name, front_end, scripted, ui):
    row = ROWS[name]

    verdict, findings = front_end(row, scripted(*row.replies) if row.replies else None, ui)

    assert verdict == row.verdict
    assert findings == row.findings
