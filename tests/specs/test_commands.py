"""A spec's commands run with no shell."""

import pytest

from mcprig.core.steps import Service, Step
from mcprig.core.target import Readiness
from mcprig.specs.step_checks import service_problems, step_problems

OPERATORS = ["echo a | grep b", "true && false", "a||b", "echo a >log", "a 2>&1", "cd a; b", "a &", "a < b"]


@pytest.mark.parametrize("line", [*OPERATORS, "test ! -e $HOME/a", "echo $(a)", "rm -f data/*.db", "ls ~/a"])
def test_what_only_a_shell_would_do_is_refused(line):
    [(place, message)] = step_problems(Step(exec=line))
    assert place == ("exec",)
    assert "no shell" in message


@pytest.mark.parametrize("line", OPERATORS)
def test_a_service_is_held_to_the_same(line):
    service = Service(command=line, ready=Readiness(log="up"))
    assert any("no shell" in message for _, message in service_problems(service))


@pytest.mark.parametrize(
    "line",
    [
        "sh -c 'a | b && $C'",
        'sh -c "a > \\"b *\\""',
        r"find . -exec rm {} \;",
        "curl localhost/?a=1&b=2 ${env:A} ${saved} --db=a;b",
        "pip install a>=2",
        ["echo", "|"],
    ],
)
def test_what_is_quoted_or_part_of_a_word_is_passed_on(line):
    assert list(step_problems(Step(exec=line))) == []
