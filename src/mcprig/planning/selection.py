"""Which tests a run takes."""

import re
from collections.abc import Collection

from msgspec import Struct

from mcprig.core.plan import TestCase


class TestSelection(Struct, frozen=True, kw_only=True):
    """A test must meet every condition that is given."""

    keyword: str | None = None
    tags: Collection[str] = ()  # any one of them
    ids: Collection[str] = ()

    def matches(self, case: TestCase) -> bool:
        if self.ids and case.id not in self.ids:
            return False
        if self.tags and not any(tag in self.tags for tag in case.tags):
            return False
        return not self.keyword or _matches_keywords(self.keyword, f"{case.id}\n{case.name}".casefold())


def _matches_keywords(expression: str, text: str) -> bool:
    """Looks for words joined by `and`, `or` and `not`. A name with those words in it matches itself."""

    def holds(term: str) -> bool:
        return term[4:].strip() not in text if term.startswith("not ") else term in text

    expression = expression.casefold().strip()
    alternatives = (re.split(r"\s+and\s+", alternative) for alternative in re.split(r"\s+or\s+", expression))
    return expression in text.split("\n") or any(all(map(holds, terms)) for terms in alternatives)
