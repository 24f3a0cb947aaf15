"""Does the server send what should never be shown: secrets, or text that steers a terminal?"""

import re

from mcprig.core.catalog import LISTED_BY
from mcprig.core.credentials import PrivateValueName
from mcprig.core.evidence import Frame, Stderr
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, ProtocolRule, Violation, Violations

# In JSON as it is written: ESC, C1's CSI and OSC, text-direction overrides, and invisible tag characters.
_CONTROLS = re.compile(r"(?<!\\)(?:\\\\)*(\\u001b)|([\x9b\x9d\u202d\u202e\U000e0001\U000e0020-\U000e005f])")
_MAY_HAVE_CONTROLS = re.compile(rb"\\u(?:001|009|202|[dD][bB]40)|\xc2[\x9b\x9d]|\xe2\x80[\xad\xae]|\xf3\xa0")

SECRETS_KEPT = ProtocolRule(
    "secrets-kept",
    "No secret that the server was given comes back from it.",
    ERROR,
    "Keep the value out of results, errors and logs: hosts store them and send them to models.",
    spec="server/utilities/logging#security",
    exceptions="Only a value that is marked, named or shaped as a credential counts. On stderr it is a "
    "warning. So is a secret that is one plain word, and may be chance.",
)


def _is_plain_word(secret: str) -> bool:
    return secret.isalpha() and secret[1:].islower() and len(secret) < 16


@SECRETS_KEPT.on(topics.RECEIVED)
def _not_in_frames(frame: Frame, context: RuleContext) -> Violations:
    if not (redactor := context.server.redactor):
        return
    text = frame.raw.decode(errors="replace") if frame.message is None else compact(frame.message)
    for secret, name in redactor.found_in(text).items():
        exchange = context.exchange_of(frame)
        if isinstance(name, PrivateValueName):
            continue
        if exchange and secret in redactor.found_in(exchange.request.raw.decode(errors="replace")):
            continue  # the request itself held the secret
        if _is_plain_word(secret) and name not in text and not (exchange and exchange.method == "tools/call"):
            continue  # a word such as "placeholder" is in many descriptions and pages
        where = f"the response to {exchange.asked}" if exchange else frame.method or "a line of output"
        level = WARNING if _is_plain_word(secret) else ERROR
        message = f"the secret from {name} came back in {where}"
        yield Violation(message, exchange or frame, cause=name, level=level)


@SECRETS_KEPT.on(Stderr)
def _not_on_stderr(record: Stderr, context: RuleContext) -> Violations:
    for secret, name in context.server.redactor.found_in(record.text).items():
        if not (_is_plain_word(secret) or isinstance(name, PrivateValueName)):
            message = f"the secret from {name} was written to stderr"
            yield Violation(message, cause=f"stderr {name}", level=WARNING)


TEXT_PRINTABLE = ProtocolRule(
    "text-printable",
    "Text holds no terminal escapes, direction overrides or invisible tag characters.",
    WARNING,
    "Strip colour codes and control characters. They can rewrite a user's terminal, or hide words from them.",
    spec="server/tools#security-considerations",
)


@TEXT_PRINTABLE.on(topics.MESSAGE)
def _text_printable(frame: Frame, context: RuleContext) -> Violations:
    if not _MAY_HAVE_CONTROLS.search(frame.raw) or not (found := _describe_controls(frame.message)):
        return
    exchange = context.exchange_of(frame)
    kind = LISTED_BY.get(exchange.method) if exchange else None
    items = (exchange.result or {}).get(kind.field) if exchange and kind else None
    if kind and isinstance(items, list):
        for item in items:
            if isinstance(item, dict) and (inside := _describe_controls(item)):
                yield Violation(f"the {kind.noun}'s definition has {inside}", subject=kind.name_of(item))
    else:
        where = f"the response to {exchange.method}" if exchange else frame.method
        yield Violation(f"{where} has {found}", exchange or frame)


def _describe_controls(value: JsonObject) -> str | None:
    if (found := _CONTROLS.search(compact(value))) is None:
        return None
    return "a terminal escape sequence" if found[1] else f"the control character U+{ord(found[2]):04X}"
