"""What the history keeps of a run. Everything here has been redacted."""

import json

from msgspec import Struct

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Ended, Frame, Stderr
from mcprig.core.finding import Finding
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import MEGABYTE
from mcprig.core.results import Report, TrialResult
from mcprig.core.secrets import Redactor
from mcprig.core.showing import Posted, Shown
from mcprig.core.text import ELLIPSIS, clip
from mcprig.core.transcript import Evaluation

_LARGEST_TRIAL = 4 * MEGABYTE  # a line may take half of what is left of this
_ALWAYS_KEPT = 1000
SENT, SENT_FOR_US, RECEIVED, STDERR, PROCESS = ">", "?", "<", "!", "*"
FROM_APP, TO_APP = "a", "h"
_LARGEST_POST = 8000
Line = tuple[float, str, bytes]  # seconds, one of the marks above, and what crossed


class StoredTrial(Struct, gc=False):
    session: str
    result: TrialResult
    findings: list[Finding]
    lines: list[Line]
    evaluation: Evaluation | None = None


class RunHeader(Struct, kw_only=True):
    id: str
    started: float
    command: str
    label: str
    folder: str
    pid: int
    sessions: list[str]
    words: list[str] | None = None  # of its command line, for --resume, unless a secret is among them
    specs: dict[str, str] = {}  # a digest of each file
    # Once it has ended. The results and findings are in its trials.
    report: Report | None = None


class StoredRun(Struct):
    header: RunHeader
    trials: list[StoredTrial]  # in plan order
    tools: dict[str, JsonObject]


def stored(event: TrialFinished, redactor: Redactor) -> StoredTrial:
    lines: list[Line] = []
    room = _LARGEST_TRIAL
    for record in event.evidence:
        if type(record) is Frame:
            at, raw = record.at, record.raw
            mark = RECEIVED if not record.sent else SENT_FOR_US if record.intent else SENT
        elif type(record) is Stderr:
            at, mark, raw = record.at, STDERR, record.text.encode()
        elif type(record) is Ended:
            at, mark, raw = record.at, PROCESS, record.how.encode()
        else:
            if type(record) is Shown:
                lines += (_line_of(post) for post in record.posts)
            continue
        if len(raw) > _ALWAYS_KEPT and len(raw) > room // 2:
            raw = (
                raw[: max(room // 2, _ALWAYS_KEPT)] + ELLIPSIS.encode()
            )  # which the redactor knows for the end of a cut secret
        room -= len(raw)
        lines.append((at, mark, raw))
    if redactor:
        lines = [(at, mark, redactor.raw(raw)) for at, mark, raw in lines]
    return StoredTrial(event.session, event.result, event.findings, lines, event.evaluation)


def _line_of(post: Posted) -> Line:
    text = clip(json.dumps(post.message, ensure_ascii=False), _LARGEST_POST)
    return post.at, FROM_APP if post.is_from_the_app else TO_APP, text.encode(errors="replace")
