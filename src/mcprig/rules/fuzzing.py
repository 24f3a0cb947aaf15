"""What only many generated calls can show. An ordinary failure, such as "not found", is never a finding."""

import re
from collections.abc import Iterator
from itertools import islice

from mcprig.core.evidence import FuzzedCall, Stderr, ValueOrigin, stderr_in
from mcprig.core.jsonvalue import as_words, compact, json_path
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import last_lines, one_line, quote, without_colour
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation
from mcprig.rules.tool_results import complaint_of, texts_of

_STACK_TRACE = (
    r"Traceback \(most recent call last\)|\n\s+at \S[^\n]*(?::\d+:\d+\)?|\.(?:java|kt):\d+\)|:line \d+)"
    r"|goroutine \d+ \[running\]|panicked at "
)
_ONLY_A_TRACE = r"^Traceback \(most recent call last\)|^\w*Error: [^\n]*\n\s+at \S[^\n]*:\d+:\d+"
# What a language's runtime says of a mistake in the program, and no author would write for a user.
_SLIP = (
    r"Cannot (?:read|set) propert|Cannot destructure|Cannot convert undefined or null"
    r"| is not (?:a function|iterable)"
    r"|Maximum call stack|Invalid (?:array|string) length|Invalid time value|Reduce of empty array"
    r"|URI malformed|Invalid count value|\b[\w$]+ is not defined|name '\w+' is not defined"
    r"|coroutine raised StopIteration|unrecognized token: |near \"[^\"]*\": syntax error"
    r"|object has no attribute|object is not (?:subscriptable|callable)|unsupported operand type"
    r"|unhashable type"
    r"|index out of range|maximum recursion depth|cannot access local variable"
    r"|not supported between instances"
    r"|not enough values to unpack|too many values to unpack|can only concatenate|codec can't (?:en|de)code"
    r"|nil pointer dereference|NullPointerException|NullReferenceException"
    r"|^(?:KeyError: '[^' ]*'$|(?:Attribute|ZeroDivision)Error\b)"
)
# The Python SDKs' words for an exception that the tool did not catch, and the exception's own.
_UNCAUGHT = r"(?s)Error (?:executing|calling) tool '?[^\s:']+'?(?:: (.*))?"
_UNCAUGHT_SLIP = (
    r"'[^'\s]*'|(?:(?:integer|float|floor|division|modulo|or) )*(?:division|modulo) by zero"
    r"|math (?:domain|range) error"
)
_BREAKS_OUTPUT = r"\d+ validation errors? for \w+Output\b"
_EXCEPTION = r"(?m)^[\s|]*((?:\w+\.)*[A-Z]\w*(?:Error|Exception)|StopIteration)(?::.*)?$"
_SLIP_TYPES = (
    r"^(?:Type|Attribute|ZeroDivision|Overflow|Name|UnboundLocal|Assertion|Recursion|Unicode\w+)Error\b"
    r"|^StopIteration|^KeyError(?:: \S*)?$|^IndexError: pop from"
)
_OUTSIDE = (
    r"(?i)E(?:CONN|NOTFOUND|AI_AGAIN|TIMEDOUT|NETUNREACH|ACCES|ROFS)|connect|network|fetch failed"
    r"|dial tcp|no such host"
    r"|name resolution|timed? ?out|unavailable|unauthori[sz]ed|forbidden|denied|api.?key|credential|token"
    r"|rate limit|too many requests|\b429\b|quota"
    r"|not configured|not installed|read-only"
)
_MISSING = (
    r"(?i)not found|no such|not exist|n't exist|ENOENT|no match|already|there is no|no \w+ (?:with|named)"
)
_REFUSAL = (
    r"(?i)invalid|unknown|unrecogni[sz]ed|unsupported"
    r"|not (?:a )?(?:valid|supported|allowed|implemented|recogni[sz]ed)"
    r"|must be|should be|expected|illegal|\bbad\b|out of range|too[ _](?:large|small|big|long|short|many)"
    r"|validation"
)
_ERRNO = r"\bE[A-Z]{4,}\b"
_NEEDS_MORE = r"(?i)requir|missing|provide|specif|empty|cannot|could not|failed to|unable|needs|not support"

NO_INTERNAL_ERROR = ProtocolRule(
    "no-internal-error",
    "Fuzzing: valid arguments bring no unhandled exception, internal error or stack trace.",
    ERROR,
    "Handle this input, or forbid it in inputSchema. Tell the model what is wrong with it, in an "
    "isError result.",
    spec="server/tools#error-handling",
    exceptions="The stack trace of a failure that is ordinary or outside the server is a warning. "
    "So is a runtime's error that the tool has caught and put in its own words.",
)


@NO_INTERNAL_ERROR.on(FuzzedCall)
def _no_internal_error(tried: FuzzedCall, context: RuleContext) -> Iterator[Violation]:
    exchange = tried.exchange
    if exchange.response is None:
        return
    if exchange.succeeded:  # any other text may be a file or a log that the tool was asked for
        if re.search(_ONLY_A_TRACE, said := "".join(texts_of(exchange.result or {})[:1])):
            yield from _stack_trace(said, tried)
        return
    said = complaint_of(exchange)
    detail = as_words((exchange.error or {}).get("data") or "").replace("\\n", "\n")
    uncaught = re.fullmatch(_UNCAUGHT, said)
    stderr = without_colour(stderr_in(context.records))
    if re.search(_STACK_TRACE, said + detail):
        yield from _stack_trace(f"{said}\n{detail}".strip(), tried)
    elif uncaught and (broken := re.search(_BREAKS_OUTPUT, said) or re.search(_BREAKS_OUTPUT, stderr)):
        message = f"the SDK refused the tool's result, which breaks its outputSchema: {broken[0]}"
        yield Violation(message, exchange, cause="output", stderr=last_lines(stderr))
    elif (uncaught or exchange.error) and (raised := _raised(stderr)):
        message = f"the tool raised {one_line(raised[0].strip(' |'))}"
        yield Violation(message, exchange, cause=raised[1], stderr=last_lines(stderr[: raised.end()]))
    elif slip := re.search(_SLIP, said) or (uncaught and re.fullmatch(_UNCAUGHT_SLIP, uncaught[1] or "")):
        cause = re.sub(r"^'.*'$", "a key", slip[0])
        own = (uncaught and uncaught[1]) or said
        is_explained = re.search(
            r"[:{]", re.sub(r"^(?:MCP error -?\d+: )?(?:\w*Error: )?", "", own[: own.find(slip[0])])
        )
        message = f"the tool failed with a runtime's error: {one_line(said)}"
        yield Violation(
            message, exchange, cause=cause, level=WARNING if is_explained and not exchange.error else ERROR
        )
    elif exchange.code == ErrorCode.INTERNAL_ERROR and not _is_ordinary(said + detail):
        yield Violation(
            f"valid arguments got {exchange.outcome}", exchange, cause="code", stderr=last_lines(stderr)
        )
    elif uncaught and not uncaught[1]:
        message = f"the tool raised an exception, of which a model is told only: {one_line(said)}"
        yield Violation(message, exchange, cause="hidden", level=WARNING, stderr=last_lines(stderr))


def _stack_trace(said: str, tried: FuzzedCall) -> Iterator[Violation]:
    if re.search(r'File "<(?:string|stdin)>"|\[eval\]|evalmachine', said):
        return  # it runs code, and the trace is of ours
    lines = said.splitlines()
    told = lines[-1] if "Traceback (most" in said else lines[0]
    level = WARNING if re.search(_OUTSIDE, told) or re.search(_MISSING, told) else ERROR
    yield Violation(
        f"the answer holds a stack trace: {one_line(told)}", tried.exchange, cause=level, level=level
    )


def _raised(stderr: str) -> re.Match[str] | None:
    """The exception that the SDK caught, if it is of a kind that nobody raises on purpose."""
    own = [found for found in re.finditer(_EXCEPTION, stderr) if not found[1].endswith("ToolError")]
    if not own or "Traceback" not in stderr:
        return None
    line = own[-1][0].strip(" |\n")
    return own[-1] if re.search(_SLIP_TYPES, line) or re.search(_SLIP, line) else None


def _is_ordinary(said: str) -> bool:
    """The TypeScript SDK gives -32603 for whatever a handler throws. `tool-failure-kind` names that."""
    return any(re.search(pattern, said) for pattern in (_OUTSIDE, _MISSING, _REFUSAL, _NEEDS_MORE, _ERRNO))


DOCUMENTED_VALUES_WORK = ProtocolRule(
    "documented-values-work",
    "Fuzzing: a tool accepts the enum members, defaults and examples in its own inputSchema.",
    ERROR,
    "Accept the value, or take it out of the schema. A model will send what the schema shows it.",
    spec="server/tools#tool",
    exceptions="A warning if the refusal names neither the value nor its argument, or names a condition.",
)
_NOUNS = {ValueOrigin.ENUM: "enum member", ValueOrigin.DEFAULT: "default", ValueOrigin.EXAMPLE: "example"}
_CONDITION = r"(?i)\b(?:when|while|unless|until|if|for an?|with|without|transition|currently|from \S+ to)\b"


class _AcceptedValues(set[str]):
    """The documented values that the server has taken. A later refusal depends on something else."""


@DOCUMENTED_VALUES_WORK.on(FuzzedCall)
def _documented_values_work(tried: FuzzedCall, context: RuleContext) -> Iterator[Violation]:
    exchange = tried.exchange
    if tried.origin is ValueOrigin.MADE_UP or exchange.response is None:
        return
    worked, which = context.state(_AcceptedValues), compact([exchange.subject, tried.argument, tried.value])
    if exchange.succeeded:
        worked.add(which)
    if which in worked:
        return
    said = complaint_of(exchange)
    if re.fullmatch(_UNCAUGHT, said):  # an SDK may keep the exception's words for stderr
        stderr = without_colour("".join(each.text for each in context.records if type(each) is Stderr))
        said += "".join(f" ({found[0].strip(' |')})" for found in islice(re.finditer(_EXCEPTION, stderr), 1))
    name = next(key for key in reversed(tried.argument) if isinstance(key, str))
    names_value, names_argument = (_names(said, word) for word in (as_words(tried.value), name))
    is_refusal = re.search(_REFUSAL, said) or exchange.code == ErrorCode.INVALID_PARAMS
    has_excuse = (
        re.search(_OUTSIDE, said)
        or re.search(_MISSING, said)
        or re.search(r"(?i)requir|missing|provide", said)
    )
    others = [key for key in exchange.params["arguments"] if key != tried.argument[0]]
    is_about_another = not names_argument and any(_names(said, key) for key in others)
    if has_excuse or is_about_another or not is_refusal:
        return
    if tried.rest_worked or (tried.origin is ValueOrigin.ENUM and names_value and names_argument):
        place = json_path(tried.argument).removeprefix("$.")
        message = f"the {_NOUNS[tried.origin]} {quote(tried.value)} of {place} is refused: {one_line(said)}"
        depends = re.search(_CONDITION, said) or any(_names(said, key) for key in others)
        level = ERROR if (names_value or names_argument) and not depends else WARNING
        yield Violation(message, exchange, cause=compact(tried.argument), level=level)


def _names(said: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", said, re.IGNORECASE) is not None
