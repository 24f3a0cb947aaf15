"""`mcprig rules`."""

import click

from mcprig.cli.options import JSON, section


@click.command()
@click.argument("rule", required=False, metavar="[ID]")
@section("Options", JSON)
def rules(rule: str | None, as_json: bool) -> None:
    """List the rules, or explain one.

    \b
    Example:
      mcprig rules stdout-clean
    """
    from mcprig.actions.rules import describe_rules
    from mcprig.cli.reporting import print_document
    from mcprig.report.rules import show_rule, show_rule_list

    show = (lambda console, found: show_rule(console, found.rules[0])) if rule else show_rule_list
    print_document(describe_rules(rule), as_json, show)
