"""What the text of a tool's error says about whose fault it is."""

import re

from mcprig.core.jsonvalue import compact
from mcprig.rules.runtime_errors import hides_its_cause, shows_a_bug
from mcprig.rules.tool_results import is_sdk_rejection

_BAD_CREDENTIALS = r"(invalid|missing|expired|bad) (api[ _-]?key|credentials|(access|auth|bearer) token)"
# These match whole phrases, since "token" and "401" alone turn up everywhere.
AUTH_ERROR = re.compile(
    r"(?i)\b(unauthori[sz]ed|forbidden|authentication (failed|required)|(http|status|code):? 40[13]"
    rf"|{_BAD_CREDENTIALS})\b"
)
BACKEND_ERROR = re.compile(
    r"(?i)\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|connection refused|fetch failed|name resolution|no such host"
    r"|service unavailable|bad gateway)\b"
)
_OUT_OF_ORDER = re.compile(
    rf"(?i)\b({_BAD_CREDENTIALS}|internal (server )?error)\b|api[ _-]?key is not (set|configured)"
)
_UNAVAILABLE = re.compile(
    r"(?i)\b(ETIMEDOUT|E(NET|HOST)UNREACH|ECONNRESET|network is unreachable|connect(ion)? ?(error|failed)"
    r"|connection attempts failed|(cannot|could not|failed to|unable to) connect"
    r"|no module named|cannot find (module|package)"
    r"|spawn(Sync)? \S+ ENOENT|command not found|sh: \d+: \S+: not found|executable doesn't exist"
    r"|parse URL from undefined"
    r"|not (configured|connected|installed)|set (the )?\w+ environment variable)\b"
    r"|(key|token|secret|password|credentials?)\b[\w ]{0,25} (is |are )?not (set|configured)"
)
_OVERLOADED = re.compile(
    r"(?i)\b(rate.?limit(ed)?|too many requests|quota|timed out|database is locked"
    r"|(http|status|code):? (429|5\d\d))\b"
)
# With arguments, these may be the answer to a wrong one.
_MISSING_FILE_OR_TABLE = re.compile(
    r"(?i)\b(ENOENT|EACCES|no such (file|table)|relation \S+ does not exist)\b"
)
_TEMPORARY = re.compile(rf"{_OVERLOADED.pattern}|\b(timeout|try again)\b")


def is_servers_failure(text: str, arguments: object) -> bool:
    """A bug, or a service or a key that is missing, as against a refusal of the call.

    An error that repeats the arguments may be about them, as from a tool that runs code or fetches a URL.
    """
    if is_sdk_rejection(text):
        return True
    if not (
        shows_a_bug(text) or hides_its_cause(text) or BACKEND_ERROR.search(text) or _OUT_OF_ORDER.search(text)
    ):
        return False
    return not _repeats(text, arguments)


def is_obstacle(text: str, arguments: object) -> bool:
    """A service or a key is missing, so that no arguments would have worked."""
    if not arguments and _MISSING_FILE_OR_TABLE.search(text):
        return True
    patterns = (BACKEND_ERROR, AUTH_ERROR, _UNAVAILABLE)
    return any(pattern.search(text) for pattern in patterns) and not _repeats(text, arguments)


def is_temporary(text: str, arguments: object) -> bool:
    """The same call may well succeed later."""
    return bool(_TEMPORARY.search(text)) and not _repeats(text, arguments)


def is_overloaded(text: str, arguments: object) -> bool:
    """Narrower than `is_temporary`, since a refusal too may say "try again"."""
    return bool(_OVERLOADED.search(text)) and not _repeats(text, arguments)


def _repeats(text: str, arguments: object) -> bool:
    values = list(arguments.values()) if isinstance(arguments, dict) else []
    return not _words_in(compact(values)).isdisjoint(_words_in(text))


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text))
