"""Rewrites the table at the end of docs/rules.md from the rules themselves."""

from pathlib import Path

from mcprig.actions.rules import describe_rules
from mcprig.report.rules import rules_table

page = Path(__file__).parents[1] / "docs/rules.md"
introduction = page.read_text(encoding="utf-8").partition("| Rule |")[0]
page.write_text(introduction + rules_table(describe_rules()), encoding="utf-8")
