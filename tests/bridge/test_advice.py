"""Advice that reaches a JavaScript test names what that has."""

import ast
import re

import pytest

from mcprig.bridge.advice import _PHRASES, advice
from mcprig.planning.registry import load_registry
from mcprig.testing.upstream import NOT_INTERCEPTED
from tests.support import ROOT
from tests.test_structure import nodes


@pytest.mark.parametrize("rule", ["request-answered", "server-starts", "tool-listed", "judge-decides"])
def test_the_fix_of_a_common_finding_names_no_flag_and_no_python(rule):
    assert not re.search(r"--\w|Python", advice(load_registry().rules[rule].fix))


def test_each_option_that_takes_a_flags_place_is_one_of_the_library():
    types = "".join(path.read_text() for path in (ROOT / "js/src").rglob("*.ts"))
    for rule in load_registry().rules.values():
        for name in set(re.findall(r"`(\w+)`", advice(rule.fix))) - set(re.findall(r"`(\w+)`", rule.fix)):
            assert f"  {name}?: " in types, rule.id


def test_the_python_apis_own_words_are_replaced():
    assert advice(NOT_INTERCEPTED).endswith("Give connect() `upstream: true`.")


def test_each_phrase_that_is_replaced_is_still_said():
    constants = (
        node.value for file, node in nodes() if isinstance(node, ast.Constant) and "bridge/" not in file
    )
    said = "".join(each for each in constants if isinstance(each, str))

    assert [pattern for pattern in _PHRASES if not re.search(pattern, said)] == []
