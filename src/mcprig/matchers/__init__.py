"""Matches the user's expectations against what a step observed.

To add a matcher, give `Expect` a field and register a function for it with `@matcher`.
"""

from mcprig.matchers import activity, agent, app, data, outcome, paths, requests, snapshot  # noqa: F401  # importing registers them
from mcprig.matchers.matcher import Mismatch, match
from mcprig.matchers.observed import Observed

__all__ = ["Mismatch", "Observed", "match"]
