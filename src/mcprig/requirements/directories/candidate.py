"""A server that is to be submitted, as the requirements of a directory read it."""

from collections.abc import Callable, Iterator
from functools import cached_property

from mcprig.core.evidence import Exchange
from mcprig.core.finding import Finding, Level, fingerprint
from mcprig.core.hints import ToolHints
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.registry import Rule
from mcprig.core.target import Endpoint
from mcprig.requirements.checked import CheckedServer, passes_check
from mcprig.requirements.directories.behaviour import compare_hints
from mcprig.requirements.profile import NotChecked, Unmet, Unmets


class Candidate:
    def __init__(
        self, checked: CheckedServer | None, shows_apps: bool, is_restated: Callable[[Finding], bool]
    ) -> None:
        """`is_restated` tells whether a requirement has taken the place of a finding of the check."""
        self._checked, self.shows_apps, self.is_restated = checked, shows_apps, is_restated

    @property
    def checked(self) -> CheckedServer:
        if self._checked is None:
            raise NotChecked("there is no packaged server to check")
        return self._checked

    def tools(self) -> dict[str, JsonObject]:
        if self.checked.identity is None and self.checked.findings_of("access-granted"):
            raise NotChecked("the server refused access. Run `mcprig login URL`, or pass a token")
        return self.checked.tools()

    @property
    def endpoint(self) -> Endpoint | None:
        target = self.checked.server.target
        return target if isinstance(target, Endpoint) else None

    @property
    def deployed_url(self) -> str | None:
        """None for a copy on this machine, whose address is not the one that will be submitted."""
        return self.endpoint.url if self.endpoint and not self.endpoint.is_loopback else None

    def exchanges(self, method: str) -> Iterator[Exchange]:
        """Those that any host might have sent."""
        sent = self.checked.records(Exchange)
        return (each for each in sent if each.method == method and each.intent is None)

    def restated(self, *rules: str, level: Level | None = None) -> Unmets:
        """The check's findings under these rules, at `level` or else at their own."""
        return (Unmet.restating(each, level or each.level) for each in self.checked.findings_of(*rules))

    def caused_by(self, rule: Rule, cause: str) -> list[Finding]:
        wanted = fingerprint(rule.id, cause)
        return [each for each in self.checked.findings_of(rule.id) if each.fingerprint == wanted]

    @cached_property
    def hints(self) -> list[ToolHints]:
        """Empty unless the check watched what the tools do."""
        return compare_hints(self._checked) if self._checked else []


def passes_its_check(candidate: Candidate) -> Unmets:
    """It comes after the requirements that restate a rule, so that no fault is counted twice."""
    errors = [
        each for trial in candidate.checked.trials for each in trial.findings if each.level is Level.ERROR
    ]
    standing = {each.rule for each in errors if not candidate.is_restated(each)}
    return passes_check(candidate.checked, {each.rule for each in errors} - standing)
