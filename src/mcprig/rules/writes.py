"""Does a tool that says it only reads really change nothing on disk? Only a sandbox can show it."""

import re

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.evidence import FileChange, FilesChanged, SandboxFolder, stderr_in
from mcprig.core.text import one_line, some_of
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.tool_results import error_text_of

_LOG_OR_CACHE = (
    r"(?i)(?:^|[/._-])(?:caches?|npm|pycache)(?:$|[/._-])|(?:^|[/._-])logs?/|(?:^|[/.])logs?(?:$|[.-])"
    r"|\.(?:pyc|lock|pid|sock)$|-(?:shm|journal)$"
)
# The user's own files are held to more than their name: uv.lock is no lock, and cache.py no cache.
_DISPOSABLE = r"(?i)(?:^|[/._-])(?:caches?|npm|pycache)_*/|\.(?:pyc|pid|sock|cache)$|-(?:shm|journal)$"
_CACHE_FILE = r"(?i)(?:^|[/._-])caches?(?:\.(?:json|db|sqlite3?|pkl|pickle|bin|dat))?$"
_LOG_FILE = r"(?i)(?:^|[/._-])logs?/|(?:^|[/.])logs?(?:[.-](?:txt|jsonl?|db|\d.*))?$"
_SAVED_LOGIN = r"(?i)(?:^|[/._-])(?:tokens?|credentials|creds|cookies|o?auth)(?:\.(?:json|pickle|pkl|txt))?$"
_LOCK_BYTES = 32  # a lock holds a process id at most
_REFUSED = r"(?im)^.{0,300}(?:Read-only file system|EROFS|readonly database).*"
_PREFIX = {SandboxFolder.HOME: "~/", SandboxFolder.TEMP: "/tmp/", SandboxFolder.WORK: "./"}

READ_ONLY_HINT_TRUE = ProtocolRule(
    "read-only-hint-true",
    "A tool marked readOnlyHint changes no file in the sandbox, logs, caches and saved logins aside, and "
    "sends no PUT, PATCH, DELETE or GraphQL mutation to an API that mcprig stands in for.",
    ERROR,
    "Take readOnlyHint off the tool, or stop it from writing. Hosts run such a tool without asking the user.",
    spec="server/tools#tool",
    exceptions="A file left in the temp folder, an empty folder, or a write that the sandbox "
    "refused, is a warning. So is a change just after a writing tool's call, whose work it may be. "
    "Deleting or emptying a log or a lock file that was there before the server started does count.",
)
_LATE_WRITE_WINDOW = 2.0


class _LastWriter:
    name = ""
    ended = -_LATE_WRITE_WINDOW


@READ_ONLY_HINT_TRUE.on(FilesChanged)
def _read_only_hint_true(record: FilesChanged, context: RuleContext) -> Violations:
    exchange = record.exchange
    name = exchange.subject or ""
    writer = context.state(_LastWriter)
    if not is_read_only(context.catalog.named(ListKind.TOOLS).get(name, {})):
        if not (record.changes or context.outbound_of(exchange)):  # then its write may be yet to come
            writer.name, writer.ended = name, exchange.request.at + exchange.duration
        return
    changes, lasting = _without_bookkeeping(record.changes), lasting_changes(record.changes)
    stderr = stderr_in(context.records)
    if lasting and exchange.request.at < writer.ended + _LATE_WRITE_WINDOW:
        message = f"it is marked readOnlyHint, and {describe_changes(lasting)}"
        message += f", unless that was {writer.name}'s late work"
        yield Violation(message, exchange, cause="unsure", level=WARNING)
    elif lasting:
        yield Violation(f"it is marked readOnlyHint, and {describe_changes(lasting)}", exchange, cause=name)
    elif changes:
        message = f"it is marked readOnlyHint, and {describe_changes(changes)}"
        yield Violation(message, exchange, cause="minor", level=WARNING)
    elif refused := re.search(_REFUSED, error_text_of(exchange)) or re.search(_REFUSED, stderr):
        message = f"it is marked readOnlyHint, and tried to write: {one_line(refused[0])}"
        yield Violation(message, exchange, cause="tried", level=WARNING)


def lasting_changes(changes: list[FileChange]) -> list[FileChange]:
    outside_temp = (each for each in _without_bookkeeping(changes) if each.area is not SandboxFolder.TEMP)
    return [each for each in outside_temp if not _is_new_folder(each)]


def _without_bookkeeping(changes: list[FileChange]) -> list[FileChange]:
    return [change for change in changes if not _is_bookkeeping(change, changes)]


def _is_new_folder(change: FileChange) -> bool:
    return change.how == "created" and change.size is None


def _is_bookkeeping(change: FileChange, others: list[FileChange]) -> bool:
    if _is_new_folder(change) and any(other.path.startswith(f"{change.path}/") for other in others):
        return True  # the changes inside the folder are judged instead
    if change.size and re.search(_SAVED_LOGIN, change.path):
        return True  # any call may refresh a token
    is_idle_journal = change.path.endswith("-wal") and not change.size  # SQLite makes one to read
    if is_idle_journal or not change.original_size:
        return is_idle_journal or re.search(_LOG_OR_CACHE, change.path) is not None
    if re.search(_DISPOSABLE, change.path):
        return True
    if not change.size:  # deleted or emptied
        return False
    if change.path.endswith(".lock"):
        return change.original_size <= _LOCK_BYTES
    return bool(re.search(_CACHE_FILE, change.path) or re.search(_LOG_FILE, change.path))


def describe_changes(changes: list[FileChange]) -> str:
    return some_of([f"{change.how} {_PREFIX[change.area]}{change.path}" for change in changes])
