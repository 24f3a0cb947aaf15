"""The rules, described from their own definitions."""

from mcprig.core.documents import RuleDescription, RuleList
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.rules import RULES


def describe_rules(only: str | None = None) -> RuleList:
    if only is not None and only not in RULES:
        raise UsageError(f"there is no rule {only!r}.{did_you_mean(only, RULES)}")
    return RuleList(
        rules=[
            RuleDescription(
                id=rule.id,
                summary=rule.summary,
                level=rule.level,
                exceptions=rule.exceptions or None,
                blame=rule.blame,
                revisions=rule.revisions,
                transports=rule.transports,
                fix=rule.fix,
                spec=rule.spec_url(),
            )
            for name, rule in sorted(RULES.items())
            if only in (None, name)
        ]
    )
