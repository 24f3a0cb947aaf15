"""What the servers listed, and which of it the trials used."""

from collections.abc import Iterable

from mcprig.core.catalog import USED_BY, CoverageData, Identity, ListKind
from mcprig.core.evidence import Exchange, Listing, Opened, RemoteEvidence, ServerLabel
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.record import EvidenceRecord
from mcprig.core.results import Coverage, KindCoverage
from mcprig.core.secrets import Redactor, redacted


class CoverageTracker:
    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], Identity] = {}
        self._listed: dict[tuple[str, str, str], None] = {}  # by server, the method that uses it, and name
        self._succeeded: dict[tuple[str, str, str], bool] = {}

    def add(self, records: Iterable[EvidenceRecord]) -> None:
        server = ""
        for record in records:
            if type(record) is Exchange:
                if record.request.intent is None and record.method in SUBJECT_PARAM:
                    key = (server, record.method, record.subject or "")
                    if not self._succeeded.get(key):
                        self._succeeded[key] = record.succeeded
            elif type(record) is ServerLabel:
                server = record.server
            elif type(record) is Listing and record.kind in USED_BY:
                names = filter(None, map(record.kind.name_of, record.items))
                self._listed |= dict.fromkeys((server, USED_BY[record.kind], name) for name in names)
            elif type(record) is Opened:
                self._servers.setdefault((record.identity.protocol, server), record.identity)
            elif type(record) is RemoteEvidence:
                self.merge(record.touches)

    def merge(self, data: CoverageData) -> None:
        self._listed |= dict.fromkeys(data.listed)
        for key, has_succeeded in data.used:
            self._succeeded[key] = has_succeeded or self._succeeded.get(key, False)
        for server, identity in data.servers:
            self._servers.setdefault((identity.protocol, server), identity)

    def export(self, redactor: Redactor) -> CoverageData:
        return CoverageData(
            [(server, method, redactor.text(name)) for server, method, name in self._listed],
            [
                ((server, method, redactor.text(name)), ok)
                for (server, method, name), ok in self._succeeded.items()
            ],
            [(server, redacted(each, redactor.for_reports)) for (_, server), each in self._servers.items()],
        )

    def servers(self, redactor: Redactor) -> list[Identity]:
        return [
            redacted(self._servers[key], redactor.for_reports) for key in sorted(self._servers, reverse=True)
        ]

    def coverage(self, redactor: Redactor) -> Coverage:
        return Coverage(*(self._coverage_of(kind, redactor) for kind in USED_BY))

    def _coverage_of(self, kind: ListKind, redactor: Redactor) -> KindCoverage:
        outcomes = [(key[2], self._succeeded.get(key)) for key in self._listed if key[1] == USED_BY[kind]]
        unused = [redactor.text(name) for name, outcome in outcomes if outcome is None]
        only_errors = sum(outcome is False for _, outcome in outcomes)
        return KindCoverage(len(outcomes), len(outcomes) - len(unused), only_errors, unused)
