import pytest

from mcprig.report.table import table


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("日本", "日本" + " " * 8),
        ("e\u0301", "e\u0301" + " " * 11),
        ("👩\u200d👩\u200d👧", "👩\u200d👩\u200d👧" + " " * 10),
        ("é\x1b", "é\\x1b" + " " * 7),
        ("日本語日本語", "日本語日…" + " " * 3),
        ("a" * 11, "a" * 9 + "…" + " " * 2),
    ],
    ids=ascii,
)
def test_a_cell_fills_its_column_as_a_terminal_draws_it(text, cell):
    [(fitted, _)], _ = table([[text], ["x" * 10]], room=10)
    assert fitted == cell
