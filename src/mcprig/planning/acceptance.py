"""Which findings the user accepts."""

from collections.abc import Iterable
from pathlib import Path

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.finding import Acceptance
from mcprig.rules import RULES
from mcprig.specs.baseline import read_baseline


def acceptance_of(strict: bool, ignore: Iterable[str], baseline: str | None) -> Acceptance:
    ignore = tuple(ignore)
    for entry in ignore:
        if (rule := entry.partition(":")[0]) not in RULES:
            raise UsageError(f"--ignore: there is no rule {rule!r}.{did_you_mean(rule, RULES)}")
    known = read_baseline(Path(baseline)) if baseline else frozenset()
    return Acceptance(strict=strict, ignore=ignore, baseline=known)
