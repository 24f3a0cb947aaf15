"""What every kind of evidence has in common."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from mcprig.core.registry import REGISTRY

# The values of `Record.call` for a record that no single call brought about.
NO_CALL, SEVERAL_CALLS = 0, -1

TraceLine = tuple[float, str, bytes]  # seconds, a mark, and the text
# The marks are stored in the history. Any other mark is the name of a kind of evidence.
SENT, SENT_BY_MCPRIG, RECEIVED, STDERR, PROCESS, FROM_APP, TO_APP = ">", "?", "<", "!", "*", "a", "h"


class EvidenceRecord(Struct, kw_only=True):
    """One piece of evidence. Defining a subclass registers it, and rules can then subscribe to it."""

    evidence_kind: ClassVar[str]

    # The recorder fills these in. Both numbers are unique in this process.
    connection: int = 0
    call: int = NO_CALL  # the request that it belongs to

    def __init_subclass__(cls, **options: Any) -> None:
        cls.evidence_kind = re.sub(r"\B(?=[A-Z])", "-", cls.__name__).lower()
        REGISTRY.evidence.add(cls.evidence_kind, cls)

    def trace_lines(self) -> Iterable[TraceLine]:
        """The lines that the history keeps and a trace shows. The default is the whole record, as JSON."""
        return [(getattr(self, "at", 0.0), self.evidence_kind, msgspec.json.encode(self))]


class UntracedRecord(EvidenceRecord):
    """Evidence with no line of its own in a trace, because the frames or the findings already show it."""

    def trace_lines(self) -> Iterable[TraceLine]:
        return ()
