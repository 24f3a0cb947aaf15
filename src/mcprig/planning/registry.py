"""Fills the registry. A command that only runs things imports just the modules that it uses."""

from importlib import import_module

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.registry import REGISTRY, Registry, Rule

_MODULES = (
    "rules",
    "rules.across_servers",
    "rules.agents",
    "rules.changes",
    "rules.steps",
    "rules.thresholds",
    "requirements.profiles",
    "matchers",
    "judge.outcome",
    "report.reporters",
)


def load_registry() -> Registry:
    for name in _MODULES:
        import_module(f"mcprig.{name}")
    return REGISTRY


def rule_named(name: str, prefix: str = "") -> Rule:
    rules = load_registry().rules
    if name not in rules:
        raise UsageError(f"{prefix}there is no rule {name!r}.{did_you_mean(name, rules)}")
    return rules[name]
