"""A tool that gave only errors was not tested, and the report says which and why."""

import pytest

from tests.support import mcprig, stdio

SERVER = stdio("legacy", "lacks_its_database")


def fuzz(*flags):
    return mcprig("fuzz", "--json", "--examples", 5, "--seed", 1, *flags, *SERVER)


@pytest.mark.parametrize(
    ("flags", "warned"),
    [(("--tool", "search"), ["ECONNREFUSED"]), (("--strict",), ["ECONNREFUSED", "no such page"])],
)
def test_a_tool_that_gave_only_errors_is_named_and_not_blamed(flags, warned):
    run = fuzz(*flags)

    assert (run.code, run.findings()) == (0, [])
    assert all(error in note for error, note in zip(warned, run.json["notes"], strict=True))


def test_check_names_only_the_tool_that_lacks_its_service():
    run = mcprig("check", "--json", "--probe", "tools", *SERVER)

    (note,) = run.json["notes"]
    assert note.startswith('no call of search succeeded: "connect ECONNREFUSED')
    assert run.code == 0


def test_the_name_of_a_trial_is_not_taken_for_a_tools():
    run = mcprig("fuzz", "--tool", "lists", *SERVER)

    assert run.code == 2
    assert run.err.strip().endswith("lists no tool 'lists'.")


def test_one_error_from_every_tool_tells_of_something_missing_in_any_words():
    run = mcprig(
        "fuzz",
        "--json",
        "--strict",
        "--examples",
        2,
        "--tool",
        "web_*",
        *stdio("legacy", "lacks_its_browser"),
    )

    (note,) = run.json["notes"]
    assert "web_back, web_close, web_reload" in note
    assert "that it lacks" in note


@pytest.mark.parametrize("command", [("check", "--probe", "tools"), ("fuzz", "--tool", "status")])
def test_an_error_with_no_values_is_in_every_report_and_no_value_is_blamed(command, folder):
    files = ("--markdown", "r.md", "--html", "r.html")
    run = mcprig(*command, *files, *stdio("legacy", "fails_with_no_values"))

    pages = [(folder / name).read_text("utf-8") for name in ("r.md", "r.html")]
    for report in (run.out + run.err, *pages):
        assert "the index is corrupt" in report
        assert "It was sent no values" in report
        assert "1 tool gave only errors" in report
