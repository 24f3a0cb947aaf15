"""What happened on a connection, in order. Executing writes these records; grading only reads them."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct

from mcprig.core.catalog import CoverageData, Identity, ListKind
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.protocol import EVENT_STREAM, SUBJECT_PARAM, ErrorCode
from mcprig.core.record import (
    PROCESS,
    RECEIVED,
    SENT,
    SENT_BY_MCPRIG,
    STDERR,
    EvidenceRecord,
    TraceLine,
    UntracedRecord,
)
from mcprig.core.target import TransportKind
from mcprig.core.tasks import declares_extension, has_extension
from mcprig.core.text import clip, quote, without_colour

_HAS_NO_SUBJECT = frozenset({Intent.UNKNOWN_NAME, Intent.ENCODED_NAME, Intent.HEADER_MISMATCH})


class FrameFlaw(StrEnum):
    """Why bytes from a server are not a clean JSON value."""

    BLANK = auto()
    NOT_UTF8 = auto()
    NOT_JSON = auto()
    UNTERMINATED = auto()
    TOO_LARGE = auto()
    TOO_DEEP = auto()


class StrayReason(StrEnum):
    """Why a response answers no request in flight."""

    NO_ID = auto()
    UNKNOWN_ID = auto()
    REPEATED = auto()


class NoResponseReason(StrEnum):
    """Why a request has no response."""

    TIMEOUT = auto()
    IGNORED = auto()  # the server answered a later request, but not this one
    CANCELLED = auto()
    CLOSED = auto()  # the process or the session ended
    GARBLED = auto()  # a malformed reply came instead, and a rule reports that frame
    LIMIT = auto()
    UNREACHABLE = auto()
    HTTP_STATUS = auto()
    CUT = auto()
    STILL_WORKING = auto()  # the time ran out on a task that the server was still reporting on


class Connected(UntracedRecord):
    """A new process or HTTP session begins. `at` is always seconds since the recording began."""

    at: float
    transport: TransportKind
    may_download: bool = False
    is_sandboxed: bool = False


class Frame(EvidenceRecord, gc=False):
    """One line, body or event as it crossed the wire."""

    at: float
    sent: bool
    raw: bytes
    message: Any = None
    flaw: FrameFlaw | None = None
    intent: Intent | None = None
    label: str = ""  # what a deliberately odd frame is, in words
    status: int | None = None  # of the HTTP response that carried it
    stray: StrayReason | None = None
    batched: bool = False

    def trace_lines(self) -> Iterable[TraceLine]:
        return ((self.at, RECEIVED if not self.sent else SENT_BY_MCPRIG if self.intent else SENT, self.raw),)

    def excerpt(self, length: int = 400) -> str:
        return clip(self.raw[: length * 4 + 4].decode(errors="backslashreplace"), length)

    @property
    def method(self) -> str:
        return as_text(as_object(self.message).get("method"))

    @property
    def params(self) -> JsonObject:
        return as_object(as_object(self.message).get("params"))

    @property
    def subject(self) -> str:
        """The tool, resource or prompt that a request names, if any."""
        return as_text(self.params.get(SUBJECT_PARAM.get(self.method, "")))

    def without_meta(self) -> Any:
        """The message without the `_meta` of its params, which is long and always the same."""
        return self.message | {"params": {key: value for key, value in self.params.items() if key != "_meta"}}


class Stderr(EvidenceRecord):
    at: float
    text: str

    def trace_lines(self) -> Iterable[TraceLine]:
        return [(self.at, STDERR, self.text.encode())]


class StderrDropped(UntracedRecord):
    size: int


class HttpReply(Struct):
    verb: str
    url: str
    status: int
    headers: dict[str, str]  # lower-case names
    body: Frame | None = None  # unless it was empty or an event stream
    no_token_because: str | None = None  # set if the request was refused and getting a token failed
    was_authorized: bool = False  # the request had an Authorization header
    media_type: str = ""

    def __post_init__(self) -> None:
        self.media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def opens_a_stream(self) -> bool:
        return self.ok and self.media_type == EVENT_STREAM


class Exchange(UntracedRecord, gc=False):
    """Something that mcprig sent, and what came of it. Recorded when it ends."""

    request: Frame
    method: str
    params: JsonObject
    revision: str
    response: Frame | None = None
    http: HttpReply | None = None
    failure: NoResponseReason | None = None
    detail: str = ""
    duration: float = 0.0
    # These are read from the frames once, because every rule needs them.
    subject: str | None = None  # the listed tool, resource or prompt that was asked for
    result: JsonObject | None = None
    error: JsonObject | None = None
    intent: Intent | None = None
    started_a_task: bool = False  # the result is a task, in place of the tool's own
    succeeded: bool = False
    # A call whose task is followed is recorded twice: with its first answer, and whole.
    is_followed: bool = False  # this is the first
    task: JsonObject | None = None  # this is the whole, and here is the task's last known state

    def __post_init__(self) -> None:
        self.intent = self.request.intent
        if self.method in SUBJECT_PARAM and self.intent not in _HAS_NO_SUBJECT:
            self.subject = as_text(self.params.get(SUBJECT_PARAM[self.method])) or None

    def answer_with(self, response: Frame, outcome: JsonObject | None = None) -> None:
        """`outcome` has the `result` or the `error`, where the frame holds them inside a task."""
        self.response = response
        outcome = outcome or response.message
        result, error = outcome.get("result"), outcome.get("error")
        if isinstance(result, dict):
            self.result = result
            if "task" in result or result.get("resultType") == "task":
                self.started_a_task = self.task is None and self._is_a_task(result)
            self.succeeded = result.get("isError") is not True and not self.started_a_task
        self.error = error if error is None or isinstance(error, dict) else {"message": error}

    def _is_a_task(self, result: JsonObject) -> bool:
        """A result may have a member of its own called `task`."""
        if "task" in self.params or result.get("resultType") == "task":
            return True
        return (
            self.method == "tools/call" and "content" not in result and "taskId" in as_object(result["task"])
        )

    @property
    def task_status(self) -> str | None:
        return None if self.task is None else as_text(self.task.get("status"))

    @property
    def missing_capabilities(self) -> JsonObject:
        """Those that error -32021 asks of the client."""
        data = as_object((self.error or {}).get("data")) if self.code == ErrorCode.MISSING_CAPABILITY else {}
        return as_object(data.get("requiredCapabilities"))

    @property
    def requires_a_task(self) -> bool:
        """Whether it was refused for want of the tasks extension."""
        return has_extension(self.missing_capabilities) and not declares_extension(self.params)

    @property
    def goes_on(self) -> bool:
        """Whether the call has a later exchange: after a round of input, or as a task."""
        if self.result is None:
            return self.requires_a_task
        return self.is_followed or self.result.get("resultType") == "input_required"

    def is_answered_by(self, frame: Frame) -> bool:
        """Whether a frame is a response with this request's id, wherever it came."""
        return not frame.method and as_object(frame.message).get("id") == self.request.message["id"]

    @property
    def standing(self) -> int:
        """How far the request got: 2 for a success, 1 for an isError result, and 0 for anything else."""
        return (self.result is not None) + self.succeeded

    @property
    def code(self) -> int | None:
        code = self.error and self.error.get("code")
        return code if type(code) is int else None

    @property
    def status(self) -> int | None:
        return self.http.status if self.http else None

    @property
    def is_streamed(self) -> bool:
        return self.http is not None and self.http.opens_a_stream

    @property
    def asked(self) -> str:
        """What was sent, in words."""
        return self.request.label or self.method

    def request_excerpt(self) -> str:
        if self.intent or "_meta" not in self.params:
            return self.request.excerpt()
        return quote(self.request.without_meta(), 400)

    @property
    def outcome(self) -> str:
        """What came back, in words that follow "got"."""
        status = f"HTTP {self.http.status}" if self.http else ""
        if self.task_status == "cancelled" and self.response:
            return "a task that was cancelled"
        if (error := self.error) is not None:
            text = f"error {quote(error.get('code'))} {quote(error.get('message'), 200)}"
            return f"{status} with {text}" if self.http and not self.http.ok else text
        if self.response:
            if self.started_a_task:
                return "a task"
            return "an isError result" if (self.result or {}).get("isError") is True else "a normal result"
        if self.failure in (None, NoResponseReason.HTTP_STATUS) and status:
            return status
        return f"no answer ({self.detail})" if self.detail else "no answer"

    @property
    def summary(self) -> str:
        return f"{self.asked} got {self.outcome}"


class Opened(UntracedRecord):
    identity: Identity
    exchange: Exchange
    waited: float  # from the start of the process to the end of the opening


class SessionRenewed(UntracedRecord):
    """The server ended its session, and took the same request in a new one."""

    request: Frame


class SpellingsCompared(UntracedRecord):
    """One request in two forms that mean the same. They were sent in turn, since a server may vary anyway."""

    served: list[Exchange]
    other: list[Exchange]
    difference: str  # of the other form, in words
    is_everyday: bool = False  # the best-known hosts send the other form


class OpenFailure(StrEnum):
    """Why a connection could not be opened."""

    NO_ANSWER = auto()
    REFUSED = auto()
    UNKNOWN_REVISION = auto()
    OTHER_REVISION = auto()  # the server speaks another revision than the pinned one


class NotOpened(UntracedRecord):
    kind: OpenFailure
    exchange: Exchange
    reason: str


class ListEnd(StrEnum):
    COMPLETE = auto()
    FAILED = auto()
    CURSOR_REPEATS = auto()
    TOO_LONG = auto()


class Listing(UntracedRecord):
    kind: ListKind
    items: list[JsonObject]
    pages: list[Exchange]
    end: ListEnd
    size: int = 0  # the item count of an abandoned list, whose `items` keeps only the first page


class LimitExceeded(UntracedRecord):
    """mcprig stopped reading because the server went past a limit."""

    what: str
    flag: str
    frame: Frame | None = None


class StdinClosing(UntracedRecord):
    """mcprig is closing the server's stdin. A host stops reading here."""

    at: float


class StopMethod(StrEnum):
    """What ended a process."""

    ITSELF = auto()
    EOF = auto()
    SIGTERM = auto()
    SIGKILL = auto()


class ProcessEnded(EvidenceRecord):
    at: float
    stop: StopMethod
    how: str  # "exited with status 1"
    status: int | None = None
    grace: float = 0.0  # seconds that the process had to exit, after its stdin closed
    survivors: tuple[str, ...] = ()  # children that outlived it

    def trace_lines(self) -> Iterable[TraceLine]:
        return [(self.at, PROCESS, self.how.encode())]


def is_crash(record: EvidenceRecord) -> bool:
    return type(record) is ProcessEnded and record.stop is StopMethod.ITSELF


def stderr_in(records: Iterable[EvidenceRecord]) -> str:
    return "".join([record.text for record in records if type(record) is Stderr])


def stderr_since(exchange: Exchange, records: Iterable[EvidenceRecord]) -> str:
    """What the server has logged since this request was sent, without colours."""
    since = (each for each in records if type(each) is Stderr and each.at >= exchange.request.at)
    return without_colour(stderr_in(since))


class ServerLabel(UntracedRecord):
    """The records that follow are from this server of the plan."""

    server: str


class AssertionResults(UntracedRecord):
    """The outcome of each assertion of a Workbench test, with None for one that held."""

    failures: list[JsonObject | None]
    exchange: Exchange


class SandboxFolder(StrEnum):
    """The folders that a sandboxed server can write to."""

    HOME = auto()
    TEMP = auto()
    WORK = auto()


class FileChange(Struct, frozen=True):
    area: SandboxFolder
    path: str  # relative to the folder
    how: str  # created, changed or deleted
    size: int | None  # None for a folder, and for what is gone
    original_size: int | None = None  # of the user's own file, which was there before the server started


class FilesChanged(UntracedRecord):
    """What changed in the sandbox during one tool call."""

    exchange: Exchange
    changes: list[FileChange]


class ValueOrigin(StrEnum):
    """Where a value that the fuzzer chose comes from."""

    MADE_UP = auto()
    ENUM = auto()
    DEFAULT = auto()
    EXAMPLE = auto()


class ValidFuzzCall(UntracedRecord):
    """A call that the fuzzer made with valid arguments."""

    exchange: Exchange
    origin: ValueOrigin = ValueOrigin.MADE_UP
    argument: tuple[str | int, ...] = ()  # the path to the documented value
    value: Any = None
    rest_worked: bool = False  # the same call had succeeded with another value there


class SampleRequest(UntracedRecord):
    """A call, read or prompt request of `check`, whose values are valid but may name nothing that exists."""

    exchange: Exchange
    has_made_up_values: bool


class TaskShown(UntracedRecord):
    """A task was given to another client than the one that had started it."""

    exchange: Exchange
    client: str  # in words
    has_other_credentials: bool


class FuzzCallCount(UntracedRecord):
    """The number of fuzzer calls that found nothing. Their other records are dropped."""

    calls: int


class RemoteEvidence(EvidenceRecord):
    """The redacted summary that replaces the records of a trial that ran on another machine."""

    lines: list[TraceLine]
    tools: list[JsonObject]
    touches: CoverageData

    def trace_lines(self) -> Iterable[TraceLine]:
        return self.lines
