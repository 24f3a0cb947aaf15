"""Recognises a runtime's errors, in the text of a failed answer and in a server's stderr."""

import re
from typing import NamedTuple

from mcprig.core.jsonvalue import compact, leaves_of

STACK_TRACE = (
    r"Traceback \(most recent call last\)|\n\s+at \S[^\n]*(?::\d+:\d+\)?|\.(?:java|kt):\d+\)|:line \d+)"
    r"|goroutine \d+ \[running\]|panicked at "
)
# Not "API_KEY is not defined" or "the variable is not defined", which authors write.
UNDEFINED_NAME = (
    r'(?:^|(?<=: )|(?<="))(?![A-Z][A-Z\d_]+ )(?P<js>[\w$]+) is not defined'
    r"|(?:(?<=NameError: )|(?=name '\w+' is not defined))"  # a logger may wrap the line after the name
    r"name '(?P<python>\w+)'(?: is not defined)?"
)
# Messages that a language's runtime gives for a bug, and that no author would write for a user.
RUNTIME_ERROR = (
    r"Cannot (?:read|set) propert|Cannot destructure|Cannot convert undefined or null"
    r"| is not (?:a function|a constructor|iterable)|cannot be invoked without 'new'"
    r"|Do not know how to serialize a BigInt|Cannot mix BigInt|Converting circular structure to JSON"
    r"|Cannot access '[\w$]+' before initialization|Assignment to constant variable"
    r"|Cannot assign to read only property|, object is not extensible|Cannot use 'in' operator"
    r"|Right-hand side of 'instanceof'|Cannot convert (?:object to primitive|a Symbol) value"
    r"|Body is unusable|called with a non-global RegExp|\(\) (?:digits )?argument must be between"
    r'|The "\w+(?:\[\d+\])?" argument must be [^\n]{1,200}\. Received (?:undefined|null)'
    r"|Maximum call stack|Invalid (?:array|string) length|Invalid time value|Reduce of empty array"
    rf"|URI malformed|Invalid count value|{UNDEFINED_NAME}"
    r"|coroutine raised StopIteration|unrecognized token: |near \"[^\"]*\": syntax error"
    r"|object has no attribute|object is not (?:subscriptable|callable)|unsupported operand type"
    r"|unhashable type|indices must be integers|object is not iterable"
    r"|index out of range|maximum recursion depth|cannot access local variable"
    r"|not supported between instances"
    r"|not enough values to unpack|too many values to unpack|can only concatenate|codec can't (?:en|de)code"
    r"|nil pointer dereference|NullPointerException|NullReferenceException"
    r'|because "[^"\n]{1,200}" is null|Object reference not set to an instance|`Option::unwrap\(\)` on a'
    r"|undefined method \S+ for nil|Call to a member function \S+ on null"
    r"|^(?:KeyError: '[^' ]*'$|(?:Attribute|ZeroDivision)Error\b)"
)
# Those that no tool gives as its way of refusing, unlike a KeyError or a division by zero.
_NEVER_A_REFUSAL = (
    rf"{UNDEFINED_NAME}|Cannot read properties of \w+ \(reading '(?P<property>[\w$]+)'\)"
    r"|'NoneType' object (?:has no attribute '(?P<attribute>\w+)'|is not subscriptable)"
)
# The Python SDKs' message for an exception that the tool did not catch, with the exception's text.
UNCAUGHT = r"(?s)Error (?:executing|calling) tool '?[^\s:']+'?(?:: (.*))?"
_WRAPPED_OUTPUT_ERROR = r"\d+ validation errors? for \w+Output\b"
# An author's type has any name, so only the SDK's frame tells it from a model that the tool built itself.
_OUTPUT_FRAME = r"\bin convert_result\b"
_VALIDATION_ERROR = r"\d+ validation errors? for \S+"
_SDK_WRAPPER = (
    r"ToolError\b|UnexpectedResourceError|Error: Error (?:rendering prompt|(?:creating|reading) resource)"
)
_EXCEPTION = (
    r"(?m)^[\s|]*((?:\w+\.)*[A-Z]\w*(?:Error|Exception)|StopIteration)(?::(?: No module named\s+)?.*)?$"
)
_RUNTIME_ERROR_TYPES = (
    r"^(?:Type|Attribute|ZeroDivision|Overflow|Name|UnboundLocal|Assertion|Recursion|Unicode\w+)Error\b"
    r"|^StopIteration|^KeyError(?:: \S*)?$|^IndexError: pop from"
)
# The last frame of Python's os.environ["NAME"], which a logger may wrap.
_UNSET_VARIABLE = (
    r'(?:<frozen\s+os>|\bos\.py)",\s+line\s+\d+,\s+in\s+__getitem__.*\n(?:.*\n){0,3}?'
    r"[\s|]*KeyError:\s+'(\w+)'"
)
EXTERNAL = (
    r"(?i)E(?:CONN|NOTFOUND|AI_AGAIN|TIMEDOUT|NETUNREACH|ACCES|ROFS)|connect|network|fetch failed"
    r"|dial tcp|no such host"
    r"|name resolution|timed? ?out|unavailable|unauthori[sz]ed|forbidden|denied|api.?key|credential|token"
    r"|rate limit|too many requests|\b429\b|quota"
    r"|not configured|not installed|read-only"
)


class LoggedException(NamedTuple):
    type: str
    line: str
    end: int  # in the output that it was found in


def exceptions_in(output: str) -> list[LoggedException]:
    return [
        LoggedException(found[1], found[0].strip(" |\n"), found.end())
        for found in re.finditer(_EXCEPTION, output)
    ]


def logged_exception(stderr: str) -> LoggedException | None:
    """The last line of the handler's own traceback, without the exceptions that an SDK wraps it in."""
    own = [each for each in exceptions_in(stderr) if not re.search(_SDK_WRAPPER, each.line)]
    return own[-1] if own and "Traceback" in stderr else None


def unintended_exception(stderr: str) -> LoggedException | None:
    """The exception that the SDK caught, if it is of a kind that nobody raises on purpose."""
    raised = logged_exception(stderr)
    patterns = (_RUNTIME_ERROR_TYPES, RUNTIME_ERROR)
    return raised if raised and any(re.search(pattern, raised.line) for pattern in patterns) else None


def unset_variable(output: str, arguments: object) -> str | None:
    """The variable for want of which a handler raised its last exception, unless the arguments name it."""
    unset, raised = re.findall(_UNSET_VARIABLE, output), logged_exception(output)
    if unset and raised and unset[-1] in raised.line and unset[-1] not in compact(arguments):
        return str(unset[-1])
    return None


def how_to_set(variable: str) -> str:
    return (
        f"Set it for the server. One that mcprig starts gets it only under `env`, or with --env {variable}."
    )


def hides_its_cause(text: str) -> bool:
    """Whether an SDK tells only that the tool raised an exception."""
    uncaught = re.fullmatch(UNCAUGHT, text)
    return bool(uncaught and not uncaught[1])


def refused_output(text: str, stderr: str) -> str | None:
    """What a Python SDK said of a tool's result that does not fit its return type."""
    if not re.fullmatch(UNCAUGHT, text):
        return None
    stderr = " ".join(stderr.split())  # a logger may wrap the lines
    found = re.search(_WRAPPED_OUTPUT_ERROR, f"{text}\n{stderr}")
    if not found and (frame := re.search(_OUTPUT_FRAME, stderr)):
        found = re.search(_VALIDATION_ERROR, stderr[frame.end() :])
    return found[0] if found else None


def shows_a_bug(text: str) -> bool:
    return bool(re.search(STACK_TRACE, text) or re.search(RUNTIME_ERROR, text))


def plain_bug(text: str, stderr: str) -> str | None:
    """The runtime's error behind a failed request, unless a missing service or key may have caused it."""
    raised = unintended_exception(stderr)
    said = raised.line if raised else text if re.search(RUNTIME_ERROR, text) else None
    return None if said is None or re.search(EXTERNAL, said) else said


def bug_in_place_of_refusal(text: str, stderr: str, arguments: object) -> str | None:
    """A tool that looks up or evaluates what it was sent may rightly give such an error about that."""
    bug = plain_bug(text, stderr)
    if not (found := re.search(_NEVER_A_REFUSAL, bug or "")):
        return None
    sent = re.findall(r"[\w$]+", compact([value for _, value in leaves_of(arguments)]))
    return None if any(name in sent for name in found.groups()) else bug
