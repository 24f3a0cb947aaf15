"""Which hints a tool's requests and writes support.

One call shows what a tool can do, and never all that it cannot. So a write proves a hint, a call that only
read supports one, and anything less says nothing.
"""

from collections import defaultdict
from typing import NamedTuple

from mcprig.core.catalog import ListKind
from mcprig.core.credentials import words_in
from mcprig.core.evidence import Exchange, FileChange, FilesChanged
from mcprig.core.finding import Level
from mcprig.core.hints import DESTRUCTIVE, HINTS, READ_ONLY, HintComparison, HintStanding, ToolHints
from mcprig.core.http_messages import ApiRequest, Fault
from mcprig.core.jsonvalue import JsonObject, as_object, compact, leaves_of
from mcprig.core.record import NO_CALL
from mcprig.core.target import Endpoint
from mcprig.core.text import clip, some_of
from mcprig.core.upstream_evidence import AnswerSource, NotIntercepted, OutboundRecord, UpstreamRequest
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.directories.tool_scope import may_choose_a_write
from mcprig.rules.request_kinds import (
    graphql_kind,
    is_a_deletion,
    is_a_proven_write,
    is_a_read,
    is_a_write,
    is_bookkeeping,
    is_named_as_a_read,
    is_named_as_a_write,
)
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.rules.writes import READ_ONLY_HINT_TRUE, describe_changes, lasting_changes
from mcprig.wire.oauth.addresses import web_address

_MAX_OBSERVED = 10
_CHANGING_WORDS = frozenset(
    {"archive", "cancel", "clean", "cleanup", "clear", "close", "purge", "prune", "reset", "revoke", "sync"}
    | {"execute", "merge", "move", "post", "publish", "rename", "run", "toggle", "upload", "write"}
    | {"apply", "approve", "deploy", "disable", "enable", "import", "install", "restart", "start", "stop"}
)
_DELETING_WORDS = frozenset({"delete", "remove"})
_NOTHING_SEEN = "it made no request and changed no file, and what it keeps in memory cannot be seen"


class _Support(NamedTuple):
    value: bool | None
    evidence: str
    is_proof: bool = False


class _WatchedCall(NamedTuple):
    exchange: Exchange
    outbound: list[OutboundRecord]
    changes: list[FileChange] | None  # None if files were not watched

    @property
    def requests(self) -> list[UpstreamRequest]:
        sent = (each for each in self.outbound if isinstance(each, UpstreamRequest))
        return [
            each
            for each in sent
            if each.source is not AnswerSource.IGNORED and not is_bookkeeping(each.request)
        ]

    @property
    def ran_to_its_end(self) -> bool:
        """With no stub or document, an empty 200 is the best answer that a request gets."""
        failed = (each for each in self.outbound if each.failure not in (None, Fault.EMPTY.description))
        return self.exchange.succeeded and not (any(failed) or unmarked_failure(self.exchange))


def compare_hints(checked: CheckedServer) -> list[ToolHints]:
    outbound: dict[int, list[OutboundRecord]] = defaultdict(list)
    for record in checked.records(OutboundRecord):
        if record.call > NO_CALL:
            outbound[record.call].append(record)
    changed = {each.call: lasting_changes(each.changes) for each in checked.records(FilesChanged)}
    if checked.report.upstream is None and not changed:
        return []
    calls: dict[str | None, list[_WatchedCall]] = defaultdict(list)
    for each in checked.records(Exchange):
        if each.method == "tools/call" and each.intent is None:
            calls[each.subject].append(_WatchedCall(each, outbound[each.call], changed.get(each.call)))
    found = checked.findings_of(READ_ONLY_HINT_TRUE.id)
    unsure = {each.subject for each in found} - {each.subject for each in found if each.level is Level.ERROR}
    return [
        _Behaviour(name, tool, calls[name], name in unsure).compared()
        for name, tool in checked.catalog.named(ListKind.TOOLS).items()
    ]


class _Behaviour:
    def __init__(self, name: str, tool: JsonObject, calls: list[_WatchedCall], is_unsure: bool) -> None:
        """It `is_unsure` if its changes of files may be the late work of another tool."""
        self._name, self._tool, self._calls, self._is_unsure = name, tool, calls, is_unsure
        self._requests = [each for call in calls for each in call.requests]
        self._changes = list(dict.fromkeys(each for call in calls for each in call.changes or ()))

    def compared(self) -> ToolHints:
        read_only = self._read_only()
        supports = (read_only, self._destructive(read_only), self._open_world())
        declared = as_object(self._tool.get("annotations"))
        hints = [
            _compared(name, declared.get(name), each) for name, each in zip(HINTS, supports, strict=True)
        ]
        observed = [*map(_shown, self._requests), *(describe_changes([each]) for each in self._changes)]
        return ToolHints(
            tool=self._name,
            hints=hints,
            observed=list(dict.fromkeys(observed))[:_MAX_OBSERVED],
            annotations=_to_paste(hints),
        )

    def _read_only(self) -> _Support:
        if write := next((each for each in self._requests if is_a_proven_write(each.request)), None):
            return _Support(False, f"it sent {_shown(write)}", is_proof=True)
        if self._changes:
            return _Support(False, f"it {describe_changes(self._changes)}", is_proof=not self._is_unsure)
        if write := next(filter(self._seems_to_write, self._requests), None):
            return _Support(False, f"it sent {_shown(write)}, and is named for writing")
        if reason := self._why_not_only_reading():
            return _Support(None, reason)
        sent = some_of(list(dict.fromkeys(map(_shown, self._requests))), 3)
        return _Support(True, f"it only sent {sent}")

    def _seems_to_write(self, sent: UpstreamRequest) -> bool:
        """A POST alone may be a search, and a name alone may be a figure of speech."""
        return is_a_write(sent.request) and is_named_as_a_write(self._name)

    def _why_not_only_reading(self) -> str | None:
        if not self._requests:
            return self._why_nothing_was_seen()
        if other := next((each for each in self._requests if not is_a_read(each.request)), None):
            return f"it sent {_shown(other)}, and APIs read with that method too"
        if not any(call.ran_to_its_end and call.requests for call in self._calls):
            return f"it stopped after {_shown(self._requests[0])}, so what follows was not seen"
        if any(isinstance(each, NotIntercepted) for call in self._calls for each in call.outbound):
            return "it made a connection that could not be read"
        if _suggests_a_write(self._name) or may_choose_a_write(self._tool):
            return "these calls only read, and its name or its arguments say that others may write"
        says_it_writes = as_object(self._tool.get("annotations")).get(READ_ONLY) is False
        if says_it_writes and not is_named_as_a_read(self._name):
            return "these calls only read, and with other arguments or answers it may write"
        if any(call.changes is None for call in self._calls):
            return "its requests only read, and with no sandbox its files were not watched"
        return None

    def _why_nothing_was_seen(self) -> str:
        if not self._calls:
            return "it was not called"
        if any(isinstance(each, NotIntercepted) for call in self._calls for each in call.outbound):
            return "it made a connection that could not be read"
        if not any(call.ran_to_its_end for call in self._calls):
            return "it failed with the arguments that mcprig made up, before any request of its own"
        return _NOTHING_SEEN

    def _destructive(self, read_only: _Support) -> _Support:
        if deletion := next((each for each in self._requests if is_a_deletion(each.request)), None):
            return _Support(True, f"it sent {_shown(deletion)}", is_proof=True)
        for changes in (call.changes or () for call in self._calls):
            # A file that is deleted while another is created was moved.
            if changes and all(each.how == "deleted" for each in changes):
                return _Support(True, f"it {describe_changes(list(changes))}", is_proof=not self._is_unsure)
        write = next(filter(self._seems_to_write, self._requests), None)
        if write and _DELETING_WORDS.intersection(words_in(self._name)):
            return _Support(True, f"it sent {_shown(write)}, and is named for deleting")
        if read_only.value is False:
            return _Support(None, f"{read_only.evidence}, which may add to what is there, or overwrite it")
        return _Support(None if read_only.value is None else False, read_only.evidence)

    def _open_world(self) -> _Support:
        for call in self._calls:
            chosen = _hosts_in(call.exchange.params.get("arguments"))
            for request in (each.request for each in call.requests):
                if request.host in chosen and request.host not in compact(self._tool):
                    evidence = f"it sent a request to {request.host}, which its caller chose"
                    return _Support(True, evidence, is_proof=True)
        outside = (each.request for each in self._requests if not _is_local(each.request))
        if hosts := list(dict.fromkeys(each.host for each in outside)):
            return _Support(True, f"it reached {some_of(hosts, 3)}")
        if self._requests:
            return _Support(None, "it reached only an address on this machine, which may stand for any API")
        return _Support(None, "it made no request" if self._changes else self._why_nothing_was_seen())


def _compared(name: str, given: object, support: _Support) -> HintComparison:
    declared = given if isinstance(given, bool) else None
    if support.value is None:
        standing = HintStanding.UNKNOWN
    elif declared is None:
        standing = HintStanding.UNDECLARED
    elif declared == support.value:
        standing = HintStanding.AGREES
    else:
        standing = HintStanding.CONTRADICTED if support.is_proof else HintStanding.DOUBTFUL
    return HintComparison(
        name=name, declared=declared, supported=support.value, standing=standing, evidence=support.evidence
    )


def _to_paste(hints: list[HintComparison]) -> dict[str, bool]:
    """The author knows more than a few calls show, so only a proof overrules what they declared."""
    overruled = (HintStanding.CONTRADICTED, HintStanding.UNDECLARED)
    chosen = {each.name: each.supported if each.standing in overruled else each.declared for each in hints}
    if chosen[READ_ONLY] and chosen[DESTRUCTIVE] is None:
        chosen[DESTRUCTIVE] = False  # it follows from the other, and ChatGPT wants it said
    return {name: value for name, value in chosen.items() if value is not None}


def _suggests_a_write(name: str) -> bool:
    """Such a tool may have found nothing to work on in an empty answer."""
    is_doubtful = not is_named_as_a_read(name) and not _CHANGING_WORDS.isdisjoint(words_in(name))
    return is_doubtful or is_named_as_a_write(name)


def _shown(sent: UpstreamRequest) -> str:
    kind = graphql_kind(sent.request)
    return f"a GraphQL {kind} in " * bool(kind) + clip(sent.name.partition("?")[0], 200)


def _hosts_in(arguments: object) -> set[str | None]:
    texts = (value for _, value in leaves_of(arguments) if isinstance(value, str))
    return {address.hostname for address in map(web_address, texts) if address}


def _is_local(request: ApiRequest) -> bool:
    return Endpoint(url=request.url).is_loopback
