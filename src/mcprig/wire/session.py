"""What the probes, the fuzzer, the apps and the proxy may ask of the engine's `ServerSession`."""

from typing import TYPE_CHECKING, Protocol

from mcprig.core.catalog import Catalog, Identity, ListKind
from mcprig.core.finding import Finding
from mcprig.core.protocol import Era
from mcprig.core.record import EvidenceRecord
from mcprig.core.secrets import Redactor
from mcprig.core.target import Target
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import NoAnswer
from mcprig.wire.heartbeat import Heartbeat
from mcprig.wire.peer import Peer
from mcprig.wire.recorder import Recorder

if TYPE_CHECKING:
    from mcprig.upstream.stand_in import StandIn


class SessionProtocol(Protocol):
    target: Target
    era: Era | None
    identity: Identity | None
    current: McpClient | None
    catalog: Catalog
    answers: ClientAnswers
    recorder: Recorder
    redactor: Redactor
    heartbeat: Heartbeat
    stand_in: "StandIn | None"

    @property
    def process_id(self) -> int | None: ...
    def another_client(self) -> "SessionProtocol": ...
    async def client(self, *, offer_unknown: bool = False) -> McpClient: ...
    async def running_target(self) -> Target: ...
    async def connect_without_handshake(self) -> Peer: ...
    def adopt(self, client: McpClient) -> None: ...
    async def close(self, grace: float) -> None: ...
    async def disconnect(self, grace: float) -> None: ...
    async def recover(self, error: NoAnswer) -> bool: ...
    async def ensure_listed(self, kind: ListKind, *, refresh: bool = False) -> object: ...
    async def before_call(self, tool: str | None = None) -> None: ...
    def grade(self) -> tuple[list[EvidenceRecord], list[Finding]]: ...
