"""The rules, described from their own definitions."""

from mcprig.core.documents import RuleDescription, RuleList
from mcprig.core.registry import RuleKind
from mcprig.planning.registry import load_registry, rule_named


def describe_rules(only: str | None = None) -> RuleList:
    rules = load_registry().rules.values() if only is None else [rule_named(only)]
    return RuleList(
        rules=[
            RuleDescription(
                id=rule.id,
                kind=rule.kind,
                summary=rule.summary,
                level=rule.level,
                exceptions=rule.exceptions or None,
                blame=rule.blame,
                revisions=rule.revisions,
                transports=rule.transports,
                fix=rule.fix,
                spec=rule.spec_url(),
            )
            for rule in sorted(rules, key=lambda rule: (rule.kind is not RuleKind.PROTOCOL, rule.id))
        ]
    )
