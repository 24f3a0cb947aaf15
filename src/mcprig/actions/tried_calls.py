"""What is kept of a call that the user, or an app, has tried."""

import secrets

from msgspec import Struct, field

from mcprig.core.documents import RequestResult
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.protocol import VERBS
from mcprig.core.record import EvidenceRecord
from mcprig.core.upstream_evidence import UpstreamRequest
from mcprig.matchers import Observed

_METHODS = {verb: method for method, verb in VERBS.items()}


class Traffic(Struct):
    """The evidence of one thing that the user, or an app, asked of the server."""

    calls: set[int] = set()
    records: list[EvidenceRecord] = []

    @property
    def requests(self) -> list[UpstreamRequest]:
        return [each for each in self.records if type(each) is UpstreamRequest]


class TriedCall(Struct, kw_only=True):
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    arguments: JsonObject  # as they were sent
    reply: RequestResult  # with its secrets masked
    requests: list[UpstreamRequest]
    connection: int
    may_write: bool
    is_cancelled: bool = False
    is_of_an_app: bool = False
    typed: dict[str, str] = {}  # the fields of the form that it came from

    @property
    def observed(self) -> Observed:
        return Observed(_METHODS[self.reply.kind], self.reply.result, self.reply.error)

    @property
    def is_answered(self) -> bool:
        return self.reply.result is not None or self.reply.error is not None
