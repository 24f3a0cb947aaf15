"""The examples in the docs run, and print what the docs show."""

import re
from pathlib import Path

import pytest

from mcprig.actions.rules import describe_rules
from mcprig.core.hosts import HOSTS
from mcprig.report.rules import rules_table
from tests.published.install import offline
from tests.support import ON_PATH, ROOT, mcprig

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell(script):
    return mcprig(script, program=["sh", "-ec"], env=ON_PATH)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page):
    Path("examples").symlink_to(ROOT / "examples")
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"```(console|sh|yaml|python)\n(.*?)```", text, re.DOTALL):
        if language == "yaml" and "tests:" in block and "examples/" in block:
            Path("mcprig.yaml").write_text(block, encoding="utf-8")
            run = shell("CI= MCPRIG_MODEL=scripted:examples/notes.script.yaml mcprig run")
            assert run.code == 0, run.out + run.err
        if language == "python":
            Path("test_example.py").write_text(block, encoding="utf-8")
            run = shell(f"{'pytest' if 'def test_' in block else 'python'} test_example.py")
            assert run.code == 0, run.out + run.err
        if any(flag in block for flag in ("--sandbox", "--agents", "--deep")):
            offline()
        if language == "sh" and "examples/" in block:
            assert shell(block).code == 0, block
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            run = shell(command)
            assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), run.out, re.DOTALL), (
                run.out + run.err
            )
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_rule_table_is_current():
    assert (ROOT / "docs/rules.md").read_text(encoding="utf-8").endswith(rules_table(describe_rules())), (
        "run make docs"
    )


def test_the_host_table_is_current():
    text = (ROOT / "docs/check.md").read_text(encoding="utf-8")
    for name, host in HOSTS.items():
        name_cell, tools_cell = re.search(rf"^\| `{name}` \|(.*?)\|(.*?)\|", text, re.MULTILINE).groups()
        assert re.match(r" (\d*)", name_cell)[1] == str(host.name_length or "")
        assert tools_cell.strip() == str(host.tools or "")
