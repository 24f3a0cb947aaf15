"""What a host saw of an app: the evidence that the rules about apps read."""

import json
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from mcprig.core.record import FROM_APP, TO_APP, EvidenceRecord, TraceLine, UntracedRecord
from mcprig.core.text import clip

_MAX_MESSAGE_LENGTH = 8000

MADE_UP_ERROR, MADE_UP_DELAY = "an error that the test made up", "a delay that the test made up"
COLOURS_FIX = "Take the text's colour and its background both from the host's theme, or set both yourself."
MIN_CONTRAST = 1.5  # WCAG asks for 4.5. Under this, nobody can read it


class IncidentKind(StrEnum):
    NO_BROWSER = auto()
    NO_HANDSHAKE = auto()
    MALFORMED = auto()
    FOREIGN = auto()  # a message that does not try to be JSON-RPC
    EXCEPTION = auto()
    CONSOLE = auto()
    BLOCKED = auto()  # by the CSP
    UNREACHABLE = auto()  # an origin that the app had declared
    MISSING = auto()  # a file that the app asked for, and that is not there
    FORBIDDEN_CALL = auto()
    WITHHELD = auto()  # a call that --tools does not allow
    NOT_OFFERED = auto()
    DIALOG = auto()  # alert(), confirm() or prompt()
    UNFILLED = auto()  # the view shows a value that its script did not find
    FLOOD = auto()
    FROZEN = auto()
    LEFT = auto()
    NO_SIZE = auto()
    RESTLESS = auto()
    UNCHANGED = auto()
    SILENT_TEARDOWN = auto()


class AppIncident(Struct, frozen=True):
    kind: IncidentKind
    detail: str = ""
    unusual_event: str | None = None  # an unusual event just before, which not every app is built to handle


class FaintText(Struct, frozen=True):
    text: str
    contrast: float
    least: float  # that WCAG AA asks of its size


class ViewMeasurement(Struct, kw_only=True):
    """A measurement of the view in one theme and at one width."""

    name: str
    width: int
    is_blank: bool
    wider_by: int = 0
    taller_by: int = 0
    cut_text: str | None = None
    faintest_text: str | None = None
    contrast: float | None = None  # of that text, as it is drawn
    below_aa: list[FaintText] = []
    height: int = 0  # of its content
    # Only in the emulation of Claude, whose guidelines ask for them.
    small_targets: list[str] = []
    unsafe_targets: list[str] = []  # outside the safe area
    scroller: str | None = None  # what scrolls up and down inside it


class AppMessage(Struct):
    at: float
    is_from_the_app: bool
    message: Any
    injected: str | None = None  # what the test made up of it, in words


class AppActivity(EvidenceRecord, kw_only=True):
    """What happened in one app since its previous activity record."""

    tool: str
    profile: str
    incidents: list[AppIncident]
    measurements: list[ViewMeasurement] = []
    messages: list[AppMessage] = []

    def trace_lines(self) -> Iterator[TraceLine]:
        for entry in self.messages:
            message = {"injected": entry.injected} | entry.message if entry.injected else entry.message
            text = clip(json.dumps(message, ensure_ascii=False), _MAX_MESSAGE_LENGTH)
            yield entry.at, FROM_APP if entry.is_from_the_app else TO_APP, text.encode(errors="replace")


class Attachment(UntracedRecord):
    """A screenshot or a recording, to be kept as a file."""

    name: str
    data: bytes


class AppGone(Exception):
    """The app cannot be used any more, and an incident says why."""

    def __str__(self) -> str:
        return "the app cannot be used any more"
