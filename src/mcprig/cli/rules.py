"""`mcprig rules`."""

import sys

import click


@click.command()
@click.argument("rule", required=False, metavar="[ID]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else, on stdout.")
def rules(rule: str | None, as_json: bool) -> None:
    """List the rules, or explain one.

    \b
    Example:
      mcprig rules stdout-clean
    """
    from mcprig.actions.rules import describe_rules
    from mcprig.report.as_json import write_json
    from mcprig.report.console import Console
    from mcprig.report.rules import show_rule, show_rule_list

    listed = describe_rules(rule)
    if as_json:
        write_json(listed, sys.stdout.buffer)
    elif rule:
        show_rule(Console(sys.stdout), listed.rules[0])
    else:
        show_rule_list(Console(sys.stdout), listed)
