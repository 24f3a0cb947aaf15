"""Does the server start, and in time?"""

import re

from mcprig.core.evidence import (
    Exchange,
    NoResponseReason,
    NotOpened,
    Opened,
    OpenFailure,
    ProcessEnded,
    stderr_in,
)
from mcprig.core.finding import Blame
from mcprig.core.hosts import HOSTS
from mcprig.core.target import TransportKind
from mcprig.core.text import count, reason_in, seconds
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations

_HOST_START_LIMIT = 10.0
_SANDBOX_FIX = (
    "Read its stderr. In the sandbox it has no network and an empty home. If npx or uvx lacks the package, "
    "add --upstream faults, which lets it download that first, or name the installed program."
)
_SANDBOX_REFUSAL = (
    r"(?i)read-only file system|EROFS|network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|name resolution"
    r"|no such host|dns error|connection refused|ECONNREFUSED|ENOTCACHED|network was disabled"
)
_IMPORT_FIX = "Read its traceback. It runs in mcprig's own Python, so install the two in one environment."
_CODE_PAGE_ERROR = r"Unicode(En|De)codeError: '(charmap|cp\d+|gbk)' codec"
_CODE_PAGE_FIX = (
    "Read and write UTF-8, and not Windows' code page, which Python takes for a host's pipes and for files. "
    "Call sys.stdout.reconfigure(encoding='utf-8'), do the same for stdin, and give open() an encoding."
)
_NEVER_SERVED = "the server exited with status 0 before it answered, so it never began to serve"
_NEVER_SERVED_FIX = (
    "The program ran to its end. Check that it starts its transport, with run() or connect(), and that the "
    "command has what selects that, such as a `serve` subcommand or --stdio. `docker run` needs -i."
)

SERVER_STARTS = ProtocolRule(
    "server-starts",
    "The server starts, and answers its first request.",
    ERROR,
    "Run the command by hand and read its stderr. It gets a minimal environment, as in many hosts: "
    "pass what it needs with --env NAME.",
    spec="basic/transports/stdio",
    legacy_spec="basic/lifecycle#initialization",
    exceptions="If it dies of a write or a connection that the sandbox refused, it is not blamed.",
)


@SERVER_STARTS.on(topics.NOT_OPENED)
def _server_starts(record: NotOpened, context: RuleContext) -> Violations:
    exchange = record.exchange
    if record.kind is not OpenFailure.NO_ANSWER:
        return
    is_stdio = not context.transport.is_over_http
    if exchange.failure is NoResponseReason.CLOSED:
        fix = _SANDBOX_FIX if context.is_sandboxed else None
        if context.transport is TransportKind.IN_PROCESS:
            is_import = re.search(r"\b(Import|ModuleNotFound)Error\b", context.stderr_tail() or "")
            fix = _IMPORT_FIX if is_import else "Read its traceback, which shows where it fails."
        elif is_stdio and re.search(_CODE_PAGE_ERROR, context.stderr_tail() or ""):
            fix = _CODE_PAGE_FIX
        message = with_reason(f"{exchange.detail} before it answered", context)
        ends = [record.status for record in context.records if type(record) is ProcessEnded]
        if ends[-1:] == [0] and context.transport is not TransportKind.IN_PROCESS:
            message, fix = with_reason(_NEVER_SERVED, context), _NEVER_SERVED_FIX
        is_ours = context.is_sandboxed and re.search(_SANDBOX_REFUSAL, context.stderr_tail() or "")
        blame = Blame.ENVIRONMENT if is_ours else None
        yield Violation(message, cause="exit", fix=fix, stderr=context.stderr_tail(), blame=blame)
    elif exchange.failure is NoResponseReason.TIMEOUT and not _frames_explain_silence(context):
        fix = (
            "Check that this command serves MCP over stdio, reads its stdin line by line and flushes stdout. "
            "If it is only slow to start, raise --startup-timeout."
            if is_stdio
            else "Check that this URL is the MCP endpoint. If the server is only slow, raise --timeout."
        )
        message = f"the first request got {exchange.outcome}{notifications_note(exchange, context)}"
        yield Violation(message, exchange, cause="silence", fix=fix, stderr=context.stderr_tail())


def with_reason(message: str, context: RuleContext) -> str:
    reason = reason_in(stderr_in(context.records))
    return f"{message}: {reason}" if reason else message


def _frames_explain_silence(context: RuleContext) -> bool:
    frames = context.received_frames()
    return any(frame.stray or (frame.flaw and b'"result"' in frame.raw) for frame in frames)


def notifications_note(exchange: Exchange, context: RuleContext) -> str:
    frames = context.received_frames()
    notified = sum(1 for frame in frames if frame.at > exchange.request.at and frame.method)
    return f", only {count(notified, 'notification')}" if notified else ""


STARTS_IN_TIME = ProtocolRule(
    "starts-in-time",
    "The first answer comes within 10 s, which is how long Codex is documented to wait.",
    WARNING,
    "Answer first, and load models, indexes and connections when they are first needed.",
    spec="https://developers.openai.com/codex/config-reference",
    exceptions="An error with --host codex past the 30 s that it really waits. "
    "Info behind npx, uvx and the like, which may be downloading.",
)


@STARTS_IN_TIME.on(Opened)
def _starts_in_time(opened: Opened, context: RuleContext) -> Violations:
    if opened.waited > _HOST_START_LIMIT:
        limits = filter(None, (HOSTS[name].start_seconds for name in context.server.hosts))
        is_too_late = any(opened.waited > limit for limit in limits)
        level = INFO if context.may_download else ERROR if is_too_late else WARNING
        yield Violation(f"the first answer took {seconds(opened.waited)}", level=level)
