"""All that one check of a server recorded, for requirements to read."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TypeVar

from mcprig.core.catalog import Catalog, Identity, ListKind
from mcprig.core.events import TrialFinished
from mcprig.core.evidence import ListEnd, Listing
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Report, Verdict
from mcprig.core.target import Server
from mcprig.core.text import count, some_of
from mcprig.requirements.profile import NotChecked, Unmet, Unmets

R = TypeVar("R", bound=EvidenceRecord)


class CheckedServer:
    def __init__(self, server: Server, report: Report, trials: list[TrialFinished]) -> None:
        self.server, self.report, self.trials = server, report, trials

    @property
    def identity(self) -> Identity | None:
        """None if the server never opened."""
        return next(iter(self.report.servers), None)

    def records(self, kind: type[R]) -> Iterator[R]:
        return (each for trial in self.trials for each in trial.evidence if isinstance(each, kind))

    def findings_of(self, *rules: str) -> list[Finding]:
        """One for each place where it was found, without those that the user has accepted."""
        found = (each for trial in self.trials for each in trial.findings)
        return [each for each in found if each.rule in rules and not each.suppressed]

    @cached_property
    def catalog(self) -> Catalog:
        """Each list that was read to its end, in the newest revision that gave it."""
        catalog = Catalog()
        listings = (
            each
            for each in self.records(Listing)
            if each.end is ListEnd.COMPLETE and not each.pages[0].intent
        )
        for listing in sorted(listings, key=lambda each: each.pages[0].revision):
            catalog.update(listing.kind, listing.items)
        return catalog

    def tools(self) -> dict[str, JsonObject]:
        """By name. Raises `NotChecked` if there are none to hold against a requirement."""
        if self.identity is None:
            raise NotChecked("the server did not open")
        if self.identity.declares("tools") and not self.catalog.has_listed(ListKind.TOOLS):
            raise NotChecked("its tools could not be listed")
        if not (tools := self.catalog.named(ListKind.TOOLS)):
            raise NotChecked("it has no tools")
        return tools


def passes_check(checked: CheckedServer, leaving_out: Collection[str] = ()) -> Unmets:
    """The requirement that every destination has."""
    errors = [
        each
        for each in checked.report.findings
        if each.level is Level.ERROR and each.blame is Blame.SERVER and not each.suppressed
    ]
    if checked.identity is None:
        raise NotChecked("the server did not open")
    if rules := list(dict.fromkeys(each.rule for each in errors if each.rule not in leaving_out)):
        yield Unmet(f"the server breaks {count(len(rules), 'rule')}: {some_of(rules)}")
    elif checked.report.verdict not in (Verdict.PASSED, Verdict.FAILED):
        raise NotChecked("the check had no verdict")
