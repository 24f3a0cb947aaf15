"""Every id that a finding can carry is explained, and can be accepted."""

import sys

import pytest

from mcprig.core.finding import Level
from mcprig.core.registry import Rule
from mcprig.planning.registry import load_registry
from tests.support import mcprig, write_spec


def test_the_command_line_lists_every_rule_that_the_source_defines():
    importing_all = (
        "import importlib, pkgutil, re, mcprig\n"
        "for module in pkgutil.walk_packages(mcprig.__path__, 'mcprig.'):\n"
        "    if not re.search('__main__|supervisor|sandbox.network|system.(posix|windows)', module.name):\n"
        "        importlib.import_module(module.name)\n"
        "print(*mcprig.core.registry.REGISTRY.rules)"
    )
    defined = mcprig(program=[sys.executable, "-c", importing_all]).out.split()

    assert sorted(rule["id"] for rule in mcprig("rules", "--json").json["rules"]) == sorted(defined)


@pytest.mark.parametrize(
    "rule", ["tool-listed", "client-renamed", "expect-text", "judge-decides", "min-coverage"]
)
def test_a_rule_of_any_kind_is_explained(rule):
    run = mcprig("rules", rule)

    assert run.code == 0
    assert " ".join(load_registry().rules[rule].summary.split()[:4]) in run.out


def test_an_accepted_expectation_skips_its_test_and_is_no_pass():
    write_spec("- {name: wrong, call: count, expect: {text: nine}}")

    run = mcprig("run", "--json", "--ignore", "expect-text", "--ignore", "client-renamed")

    assert run.by_name() == {"wrong": "skipped"}
    assert run.code == 3


def test_too_little_coverage_can_be_accepted():
    write_spec("- {name: counts, call: count}")

    assert mcprig("run", "--min-coverage", 100).code == 1
    assert mcprig("run", "--min-coverage", 100, "--ignore", "min-coverage").code == 0


def test_an_id_cannot_be_taken_twice():
    load_registry()
    with pytest.raises(ValueError, match="'tool-listed' is already registered"):
        Rule("tool-listed", "Another.", Level.ERROR, "None.")
