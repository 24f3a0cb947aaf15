"""What made-up values can show. An ordinary failure, such as "not found", is never a finding."""

import re

from mcprig.core.catalog import KIND_USED_BY
from mcprig.core.evidence import Exchange, SampleRequest, ValidFuzzCall, ValueOrigin, stderr_in
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import as_words, compact, json_path, leaves_of
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import last_lines, one_line, quote, without_colour
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations
from mcprig.rules.runtime_errors import (
    EXTERNAL,
    RUNTIME_ERROR,
    STACK_TRACE,
    UNCAUGHT,
    UNDEFINED_NAME,
    exceptions_in,
    hides_its_cause,
    how_to_set,
    logged_exception,
    refused_output,
    shows_a_bug,
    unintended_exception,
    unset_variable,
)
from mcprig.rules.tool_results import CALLED, STRUCTURED_CONTENT_CONFORMS, error_text_of, texts_of

_ONLY_A_TRACE = r"^Traceback \(most recent call last\)|^\w*Error: [^\n]*\n\s+at \S[^\n]*:\d+:\d+"
_UNCAUGHT_RUNTIME_ERROR = (
    r"'[^'\s]*'|(?:(?:integer|float|floor|division|modulo|or) )*(?:division|modulo) by zero"
    r"|math (?:domain|range) error"
)
_MISSING = (
    r"(?i)not found|no such|not exist|n't exist|ENOENT|no match|already|there is no|no \w+ (?:with|named)"
)
_NOT_KNOWN = r"(?i)unknown|unrecogni[sz]ed|unsupported|not (?:a )?(?:supported|implemented|recogni[sz]ed)"
_REFUSAL = (
    rf"{_NOT_KNOWN}|invalid|not (?:a )?(?:valid|allowed)"
    r"|must be|should be|expected|illegal|\bbad\b|out of range|too[ _](?:large|small|big|long|short|many)"
    r"|validation"
)
_ERRNO = r"\bE[A-Z]{4,}\b"
_NEEDS_MORE = r"(?i)requir|missing|provide|specif|empty|cannot|could not|failed to|unable|needs|not support"
_MEND_HANDLER = "Mend the handler, which was sent no values. If it lacks something, have it say what."
_CHECK_ANSWER = (
    "Check the API's status and the shape of its answer before you use it. Catch what its client raises, and "
    "say what went wrong in an isError result."
)
_REFUSE_INPUT = "Handle this input, or refuse it with error -32602 and a message that says what is wrong."

NO_INTERNAL_ERROR = ProtocolRule(
    "no-internal-error",
    "Valid arguments bring no unhandled exception, internal error or stack trace.",
    ERROR,
    "Handle this input, or forbid it in inputSchema. Tell the model what is wrong with it, in an "
    "isError result.",
    spec="server/tools#error-handling",
    exceptions="The stack trace of a failure that is ordinary or outside the server is a warning. "
    "So is a runtime's error that the tool has caught and put in its own words, and in `check` one "
    "that a made-up value or a missing service may have caused, and anything after an answer "
    "that mcprig made up for its API.",
)


@NO_INTERNAL_ERROR.on(ValidFuzzCall)
def _no_internal_error(call: ValidFuzzCall, context: RuleContext) -> Violations:
    if _made_up_failure(call.exchange, context):
        return
    for violation in _internal_errors(call.exchange, context):
        if violation.cause == "output":
            violation.fix = STRUCTURED_CONTENT_CONFORMS.fix
        elif not (violation.fix or call.exchange.params.get("arguments")):
            violation.fix = _MEND_HANDLER
        yield violation


@NO_INTERNAL_ERROR.on(SampleRequest)
def _sample_shows_no_bug(sample: SampleRequest, context: RuleContext) -> Violations:
    """One request is little to go on, so only plain signs of a bug count."""
    exchange = sample.exchange
    if exchange.succeeded or _made_up_failure(exchange, context):
        return
    for violation in _internal_errors(exchange, context):
        if violation.blame is Blame.ENVIRONMENT:
            yield violation
        if violation.cause == "hidden" and not sample.has_made_up_values:
            violation.fix = "Read the server's log, and mend the handler, which was sent no values."
            yield violation
        if violation.level is WARNING and not sample.has_made_up_values and _is_caught_bug(violation):
            violation.fix = _MEND_HANDLER
            yield violation
        if violation.level is WARNING or violation.cause == "code":
            continue
        undefined = re.search(UNDEFINED_NAME, violation.message)
        if undefined and (undefined["js"] or undefined["python"]) in compact(
            exchange.params.get("arguments")
        ):
            continue  # it evaluates what we sent
        may_be_ours = sample.has_made_up_values or re.search(EXTERNAL, violation.message)
        if violation.cause == "output":
            violation.fix = STRUCTURED_CONTENT_CONFORMS.fix
        elif undefined and (undefined["python"] or not re.search(EXTERNAL, violation.message)):
            violation.cause, violation.fix = undefined[0], "Define the name, or correct its spelling."
        elif may_be_ours or violation.cause == ERROR:  # a stack trace may be of any failure
            violation.level = WARNING
            if exchange.method != "tools/call":  # only a tool has an inputSchema and isError
                violation.fix = _REFUSE_INPUT
        else:
            violation.fix = _MEND_HANDLER
        yield violation


@NO_INTERNAL_ERROR.on(CALLED, only_with=topics.API_REQUESTS)
def _failure_shows_no_bug(exchange: Exchange, context: RuleContext) -> Violations:
    if not (failure := _made_up_failure(exchange, context)):
        return
    is_hidden = hides_its_cause(error_text_of(exchange))
    for violation in _internal_errors(exchange, context):
        # A tool may check the answer, and raise a TypeError in its own words.
        is_deliberate = violation.cause == "TypeError" and not (is_hidden or shows_a_bug(violation.message))
        if violation.blame is None and not is_deliberate:
            violation.message, violation.fix = f"after {failure}, {violation.message}", _CHECK_ANSWER
            violation.cause = "hidden" if is_hidden else "upstream"
            yield violation


def _made_up_failure(exchange: Exchange, context: RuleContext) -> str | None:
    """After one, what goes wrong is not about the call's values."""
    return next(
        (each.failure for each in context.outbound_of(exchange) if each.is_made_up and each.failure), None
    )


def _is_caught_bug(violation: Violation) -> bool:
    return not violation.fix and shows_a_bug(violation.message) and not re.search(EXTERNAL, violation.message)


def _internal_errors(exchange: Exchange, context: RuleContext) -> Violations:
    if exchange.response is None or context.failed_by_our_refusal(exchange):
        return
    if exchange.succeeded:  # any other text may be a file or a log that the tool was asked for
        if re.search(_ONLY_A_TRACE, text := "".join(texts_of(exchange.result or {})[:1])):
            yield from _stack_trace(text, exchange)
        return
    text, noun = error_text_of(exchange), KIND_USED_BY[exchange.method].noun
    detail = as_words((exchange.error or {}).get("data") or "").replace("\\n", "\n")
    uncaught = re.fullmatch(UNCAUGHT, text)
    has_api_failed = context.lacks_an_answer(exchange) or context.api_failure(exchange)
    stderr = without_colour(stderr_in(context.records))
    if unset := unset_variable(f"{text}\n{detail}\n{stderr}", exchange.params.get("arguments")):
        message, fix = f"the {noun} reads the variable {unset}, which is not set", how_to_set(unset)
        yield Violation(message, exchange, cause=unset, level=WARNING, fix=fix, blame=Blame.ENVIRONMENT)
    elif re.search(STACK_TRACE, text + detail):
        yield from _stack_trace(f"{text}\n{detail}".strip(), exchange)
    elif broken := refused_output(text, stderr):
        message = f"the SDK refused the tool's result, which breaks its outputSchema: {broken}"
        yield Violation(message, exchange, cause="output", stderr=last_lines(stderr))
    elif (uncaught or exchange.error) and (raised := unintended_exception(stderr)):
        message = f"the {noun} raised {one_line(raised.line)}"
        yield Violation(message, exchange, cause=raised.type, stderr=last_lines(stderr[: raised.end]))
    elif _is_about_a_sent_name(text, exchange):
        return
    elif match := re.search(RUNTIME_ERROR, text) or (
        uncaught and re.fullmatch(_UNCAUGHT_RUNTIME_ERROR, uncaught[1] or "")
    ):
        cause = re.sub(r"^'.*'$", "a key", match[0])
        cause = re.sub(r'(?s)".*"', "", cause)  # what is quoted differs with each input
        own = (uncaught and uncaught[1]) or text
        prefix = re.sub(r"^(?:MCP error -?\d+: )?(?:\w*Error: )?", "", own[: own.find(match[0])])
        # The Python SDK that speaks the stateless revision passes on only what a tool raises on purpose.
        is_on_purpose = text.startswith("Error executing tool") and context.is_modern
        is_explained = is_on_purpose or re.search(r"[:{]", prefix)
        level = WARNING if is_explained and not exchange.error else ERROR
        message = f"the {noun} failed with a runtime's error: {one_line(text)}"
        yield Violation(message, exchange, cause=cause, level=level)
    elif exchange.code == ErrorCode.INTERNAL_ERROR and not (_is_ordinary(text + detail) or has_api_failed):
        message = f"valid arguments got {exchange.outcome}"
        yield Violation(message, exchange, cause="code", stderr=last_lines(stderr))
    elif hides_its_cause(text):
        message = f"the tool raised an exception, of which a model is told only: {one_line(text)}"
        cause = logged.type if (logged := logged_exception(stderr)) else "hidden"
        yield Violation(message, exchange, cause=cause, level=WARNING, stderr=last_lines(stderr))


def _is_about_a_sent_name(text: str, exchange: Exchange) -> bool:
    """A tool that looks up or evaluates its argument may rightly say "x is not defined"."""
    sent = [value for _, value in leaves_of(exchange.params.get("arguments")) if isinstance(value, str)]
    undefined = re.search(UNDEFINED_NAME, text)
    name = undefined and (undefined["js"] or undefined["python"])
    return any(name in re.findall(r"[\w$]+", value) or f": {value} is not " in f": {text}" for value in sent)


def _stack_trace(text: str, exchange: Exchange) -> Violations:
    if re.search(r'File "<(?:string|stdin)>"|\[eval\]|evalmachine', text):
        return  # the tool runs code, and the trace comes from the code that we sent
    lines = text.splitlines()
    headline = lines[-1] if "Traceback (most" in text else lines[0]
    level = WARNING if re.search(EXTERNAL, headline) or re.search(_MISSING, headline) else ERROR
    message = f"the answer holds a stack trace: {one_line(headline)}"
    yield Violation(message, exchange, cause=level, level=level)


def _is_ordinary(text: str) -> bool:
    """The TypeScript SDK gives -32603 for whatever a handler throws. `tool-failure-kind` reports that."""
    return any(re.search(pattern, text) for pattern in (EXTERNAL, _MISSING, _REFUSAL, _NEEDS_MORE, _ERRNO))


DOCUMENTED_VALUES_WORK = ProtocolRule(
    "documented-values-work",
    "Fuzzing: a tool accepts the enum members, defaults and examples in its own inputSchema.",
    ERROR,
    "Accept the value, or take it out of the schema. A model will send what the schema shows it.",
    spec="server/tools#tool",
    exceptions="A warning if the refusal names neither the value nor its argument, or names a condition, "
    "or may be about another argument. No finding if the value works with other values beside it.",
)
_NOUNS = {ValueOrigin.ENUM: "enum member", ValueOrigin.DEFAULT: "default", ValueOrigin.EXAMPLE: "example"}
_CONDITION = r"(?i)\b(?:when|while|unless|until|if|for an?|with|without|transition|currently|from \S+ to)\b"


class _AcceptedValues(set[str]):
    """The documented values that the server has taken. A later refusal depends on something else."""


@DOCUMENTED_VALUES_WORK.on(ValidFuzzCall)
def _documented_values_work(call: ValidFuzzCall, context: RuleContext) -> Violations:
    exchange = call.exchange
    if (
        call.origin is ValueOrigin.MADE_UP
        or exchange.response is None
        or context.failed_by_our_refusal(exchange)
        or context.lacks_an_answer(exchange)
    ):
        return
    accepted = context.state(_AcceptedValues)
    value_key = compact([exchange.subject, call.argument, call.value])
    if exchange.succeeded:
        accepted.add(value_key)
    if value_key in accepted:
        return
    text = error_text_of(exchange)
    if re.fullmatch(UNCAUGHT, text):  # an SDK may keep the exception's words for stderr
        stderr = without_colour(stderr_in(context.records))
        text += "".join(f" ({raised.line})" for raised in exceptions_in(stderr)[:1])
    name = next(key for key in reversed(call.argument) if isinstance(key, str))
    names_value, names_argument = (_mentions(text, word) for word in (as_words(call.value), name))
    is_refusal = re.search(_REFUSAL, text) or exchange.code == ErrorCode.INVALID_PARAMS
    has_excuse = any(re.search(excuse, text) for excuse in (EXTERNAL, _MISSING, "(?i)requir|missing|provide"))
    others = [key for key in exchange.params["arguments"] if key != call.argument[0]]
    names_another = any(_mentions(text, key) for key in others)
    if has_excuse or (names_another and not names_argument) or not is_refusal:
        return
    if call.rest_worked or (call.origin is ValueOrigin.ENUM and names_value and names_argument):
        place = json_path(call.argument).removeprefix("$.")
        message = f"the {_NOUNS[call.origin]} {quote(call.value)} of {place} is refused: {one_line(text)}"
        depends = re.search(_CONDITION, text) or names_another
        # "Invalid hex string" names the value "hex", and is about the text that was sent beside it.
        is_pointed = names_argument or (names_value and bool(not others or re.search(_NOT_KNOWN, text)))
        level = ERROR if is_pointed and not depends else WARNING
        yield Violation(message, exchange, cause=compact(call.argument), level=level)


def _mentions(text: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE) is not None
