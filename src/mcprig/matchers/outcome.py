"""Matchers for how a step ended and what it returned: error, text, content and messages."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from msgspec import UNSET

from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import as_object, as_text, as_words, objects_in
from mcprig.core.regexes import search
from mcprig.core.steps import ErrorMatch, MessagesMatch, Text, TextMatch
from mcprig.core.text import count, quote
from mcprig.matchers.matcher import (
    Mismatch,
    as_typed,
    matcher,
    needles_of,
    occurs,
    occurs_respaced,
    text_diff,
    unescaped,
)
from mcprig.matchers.observed import Observed, text_of

_ESCAPED_FIX = (
    "The text is JSON, and has these words with escapes. Look for them as they are spelt there, or in the "
    "data, with `paths`. Python's json.dumps keeps letters as they are with ensure_ascii=False."
)
_RESPACED_FIX = (
    "The text has this JSON with other white space. Expect it of the data, with `data` or `paths`."
)


@matcher("error", "The step succeeds, or fails as `error` says.")
def error(wanted: bool | ErrorMatch, observed: Observed) -> Iterator[Mismatch]:
    if observed.error is None and not observed.is_tool_error:
        if wanted is True or (wanted and not wanted.optional):
            yield Mismatch(f"expected an error, but it succeeded with {quote(observed.text, 200)}")
        return
    kind = "tool" if observed.error is None else "protocol"
    code = (observed.error or {}).get("code")
    protocol_error = f"{'exit status' if observed.method == 'exec' else 'protocol error'} {quote(code)}"
    got = f"{'a tool error' if kind == 'tool' else protocol_error}: {quote(observed.text, 400)}"
    if wanted is False:
        what = "the command" if observed.method == "exec" else "the arguments or the server"
        fix = f"Correct {what}. If this should fail, write expect: {{error: true}}."
        yield Mismatch(f"it failed with {got}", fix=fix)
    elif wanted is not True:
        if wanted.kind not in (UNSET, kind):
            yield Mismatch(f"expected a {wanted.kind} error, got {got}")
        elif wanted.code not in (UNSET, code):
            yield Mismatch(f"expected error code {wanted.code}, got {got}")
        else:
            text_match = TextMatch(contains=wanted.contains, matches=wanted.matches)
            yield from compare_text(text_match, observed.text, "the error")


@matcher("task", "The call runs as a task, which ends with the status under `task`.")
def task(wanted: bool | str, observed: Observed) -> Iterator[Mismatch]:
    status = observed.task_status
    if wanted and status is None:
        fix = "Ask for one with `task: true`. If the step does, the server chose to answer at once."
        yield Mismatch("it did not run as a task", fix=fix)
    elif wanted is False and status is not None:
        yield Mismatch("it ran as a task, expected a plain result")
    elif isinstance(wanted, str) and status != wanted:
        yield Mismatch(f"its task ended as {status}, expected {wanted}")


@matcher("text", "The text is, contains or matches what `text` says.")
def text(wanted: Text | TextMatch, observed: Observed) -> Iterator[Mismatch]:
    actual = observed.text
    if wanted == actual:
        return iter(())
    if not actual and _only_excludes(wanted) and (other := other_content(observed)):
        fix = "Expect something of the data, with `data` or `paths`, or of the whole result, with `result`."
        return iter([Mismatch(f"there is no text to look in, only {other}", fix=fix, blame=Blame.TEST)])
    return compare_text(wanted, actual, "the text", as_typed if observed.method == "ask" else str)


def _only_excludes(wanted: Text | TextMatch) -> bool:
    return isinstance(wanted, TextMatch) and wanted == TextMatch(not_contains=wanted.not_contains)


def other_content(observed: Observed) -> str | None:
    """Names what may hold, unseen, the words that a result's text must not have."""
    if (observed.result or {}).get("structuredContent"):
        return "structuredContent"
    holders = (as_object(block.get("resource")) or block for block in observed.blocks)
    return "a blob" if any(holder.get("blob") for holder in holders) else None


def compare_text(
    wanted: Text | TextMatch, actual: str, what: str, normalize: Callable[[str], str] = str
) -> Iterator[Mismatch]:
    if not isinstance(wanted, TextMatch):
        wanted = TextMatch(equals=as_words(wanted))
    if wanted.equals is not UNSET and (expected := as_words(wanted.equals)) != actual:
        message = f"{what} is {quote(actual)}, expected {quote(expected)}"
        yield Mismatch(message, text_diff(expected, actual), compared=(expected, actual))
    for needle in needles_of(wanted.contains):
        if normalize(needle) not in normalize(actual):
            mismatch = Mismatch(f"{what} does not contain {quote(needle)}", text_diff(f"…{needle}…", actual))
            if needle in unescaped(actual):
                mismatch.blame, mismatch.fix = Blame.TEST, _ESCAPED_FIX
            elif occurs_respaced(needle, actual):
                mismatch.blame, mismatch.fix = Blame.TEST, _RESPACED_FIX
            yield mismatch
    for needle in needles_of(wanted.not_contains):
        if occurs(normalize(needle), normalize(actual)):
            yield Mismatch(f"{what} contains {quote(needle)}: it is {quote(actual, 300)}")
    if wanted.matches is not UNSET and not search(pattern := as_words(wanted.matches), actual):
        yield Mismatch(f"{what} does not match /{pattern}/", text_diff(f"/{pattern}/", actual))


@matcher("content", "The content blocks have the types under `content`, in order.")
def content(wanted: list[str], observed: Observed) -> Iterator[Mismatch]:
    actual = [block.get("type", "text" if "text" in block else "blob") for block in observed.blocks]
    if actual != wanted:
        yield Mismatch(f"the content types are {quote(actual)}, expected {quote(wanted)}")


@matcher("mime_type", "The content has the type under `mime_type`.")
def mime_type(wanted: str, observed: Observed) -> Iterator[Mismatch]:
    holders = (as_object(block.get("resource")) or block for block in observed.blocks)
    actual = [as_text(holder["mimeType"]) for holder in holders if "mimeType" in holder]
    bare_types = (mime.partition(";")[0].strip().lower() for mime in actual)
    if wanted not in actual and not any(fnmatchcase(mime, as_words(wanted).lower()) for mime in bare_types):
        found = quote(actual) if actual else "none"
        yield Mismatch(f"no content has the MIME type {wanted}: there is {found}")


@matcher("messages", "A prompt's messages are as `messages` says.")
def messages(wanted: MessagesMatch, observed: Observed) -> Iterator[Mismatch]:
    if "messages" not in (result := observed.result or {}):
        yield Mismatch("the result has no messages")
        return
    actual = objects_in(result["messages"])
    roles = [message.get("role") for message in actual]
    if wanted.count not in (UNSET, len(actual)):
        yield Mismatch(f"there are {count(len(actual), 'message')}, expected {wanted.count}")
    if wanted.roles not in (UNSET, roles):
        yield Mismatch(f"the roles are {quote(roles)}, expected {quote(wanted.roles)}")
    for role, expected in (("user", wanted.user), ("assistant", wanted.assistant)):
        if expected is not UNSET and role not in roles:
            yield Mismatch(f"there is no message of the {role}. The roles are {quote(roles)}")
        elif expected is not UNSET:
            blocks = objects_in([each.get("content") for each in actual if each.get("role") == role])
            yield from compare_text(expected, text_of(blocks), f"the {role}'s text")
