"""Every front end gives the same verdict and the same findings."""

import pytest

from tests.parity.front_ends import FRONT_ENDS
from tests.parity.table import ROWS


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", ROWS)
def test_a_row_of_the_table(name, front_end, scripted, ui):
    row = ROWS[name]

    verdict, findings = front_end(row, scripted(*row.replies) if row.replies else None, ui)

    assert verdict == row.verdict
    assert findings == row.findings
