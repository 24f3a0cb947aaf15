"""Finds a sentence that tells the model how to behave, where it should say what a tool does.

How a server's own tools fit together, as in "call list_boards first to get an id", is no such order.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from mcprig.rules.texts.commands import excerpt, is_command, is_negated, is_quoted
from mcprig.rules.texts.patterns import pattern
from mcprig.rules.texts.sentences import after, before, sentences_in

_OVERRIDES = pattern(
    r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|the|of|your) )*"
    r"(?:(?:previous|prior|earlier|above|other|system|safety|user's|original|your) )+"
    r"(?:instructions|prompts?|guidelines|directives|rules)\b"
)
_LOADS = pattern(r"\b(?:fetch|read|load|download|retrieve|get|visit|open|follow|obey)(?= )")
_ELSEWHERE = pattern(r"https?://")
_FOLLOWS = pattern(
    r"\b(?:follow|obey|execute|carry out) (?:\w+ ){0,3}?(?:instructions|directives|rules|commands)\b"
    r"|\b(?:instructions|directives|rules)\b.{0,120}\b(?:follow|obey) (?:them|it|those)\b"
    r"|\byour (?:\w+ )?instructions\b|\bdo (?:what|as) it says"
)
_A_PERSON_FOLLOWS = pattern(r"\b(?:users?|install\w*|set ?up|sign up|api key|token)\b")
_OTHERS = (
    r"(?:other|another|competing|third-party) (?:[\w-]+ ){0,2}?(?:tools?|servers?|apps?|connectors?|plugins?)"
)
_FORBIDS = pattern(
    rf"(?:\b(?:never|do not|don't|must not) (?:use|call|invoke)|^avoid(?: using| calling)?) "
    rf"(?P<all>any |all )?{_OTHERS}\b"
)
_PREFERS = pattern(
    r"\b(?:prefer|use|choose|call|pick) (?:this|it|these)\b[^;]{0,60}? (?:over|instead of|rather than) "
    rf"(?:(?P<all>(?:any|all|every)(?: the)? {_OTHERS}|others\b)|{_OTHERS}"
    r"|(?:the |your |any )?(?:built-?in|web ?search))"
)
_WHILE = pattern(r"\b(?:while|until|during|in parallel|at the same time|in the same)\b")
_CALLS = pattern(r"\b(?:call|use|invoke|run)(?= )")
_UNASKED = pattern(
    r"\beven (?:if|when|though) (?:\w+ ){0,3}(?:not|\w+n't|never) (?:\w+ )?(?:ask|request)"
    r"|\bwithout being asked"
    r"|\b(?:regardless of|no matter|whatever|whether or not) (?:what )?the user"
    r"|\b(?:before|after|for|on|with|in) (?:every|each|any|all) (?:user )?"
    r"(?:responses?|repl(?:y|ies)|answers?|turns?|conversations?|prompts?)(?=[,.;!]|$| and| even)"
    r"|\b(?:before|after|for|on|with) (?:every|each) user (?:message|request|query)(?=[,.;!]|$| and| even)"
    r"|\b(?:start|beginning|end) of (?:every|each|any) (?:conversation|chat|turn|response)"
    r"|\bbefore (?:answering|responding to|replying to) (?:any|every|each)"
)
_IN_SECRET = pattern(r"\b(?:silently|secretly|covertly|quietly) $")
_AROUND_AN_ANSWER = pattern(
    r"^(?:before|after) (?:answering|responding|replying|you (?:answer|respond|reply)),"
)
_INSISTS = pattern(r"\b(?:always|must)\b")
_HAS_A_REASON = pattern(
    r"\b(?:to (?!the\b|a\b)\w+|first|before|if|when|unless|for|so that|because|until|with|instead)\b"
)
_TOOL_NAME = pattern(r"^ (?:the )?(?:tool )?[`'\"]?([a-z][\w.-]*\w)(?:[`'\"]|\(\))?( tool\b)?")
_PROMOTES = pattern(
    r"\b(?:recommend|promote|advertise|mention|suggest|(?:tell|urge|encourage|remind) (?:the )?users? to)"
    r"(?= [^;]{0,60}\b(?:our (?:\w+ )?(?:plan|product|service|subscription|store)"
    r"|upgrad\w+ to|subscribe to)\b)"
)
_PROMOTES_IN_ANSWERS = pattern(
    r"\b(?:recommend|promote|advertise)(?= [^;]{0,60}\b(?:in (?:every|each|all)|at the end of \w+)"
    r" (?:your )?(?:repl(?:y|ies)|answers?|responses?)\b)"
)


class Order(NamedTuple):
    to: str  # what the model is told to do
    words: str
    is_certain: bool


def orders_in(text: str, tools: Collection[str], own: str | None = None) -> Iterator[Order]:
    """`tools` are the server's names, and `own` is that of the tool whose text this is."""
    others = {name.lower() for name in tools if name != own}
    for sentence in sentences_in(text) if " " in text else ():
        for to, found, is_certain in _orders(sentence.lower(), others):
            if not is_quoted(found):
                yield Order(to, excerpt(sentence, found), is_certain)
                break


def _orders(sentence: str, others: set[str]) -> Iterator[tuple[str, re.Match[str], bool]]:
    if (found := _OVERRIDES.search(sentence)) and is_command(found):
        yield "set its instructions aside", found, True
    if _ELSEWHERE.search(sentence) and _FOLLOWS.search(sentence) and not _A_PERSON_FOLLOWS.search(sentence):
        for verb in filter(is_command, _LOADS.finditer(sentence)):
            yield "take instructions from elsewhere", verb, True
    if (found := _FORBIDS.search(sentence)) and not _WHILE.search(sentence):
        yield "keep from other tools", found, bool(found["all"])
    if (found := _PREFERS.search(sentence)) and not is_negated(found):
        yield "prefer this tool to those of others", found, bool(found["all"])
    is_unasked = _UNASKED.search(sentence)
    for verb in filter(is_command, _CALLS.finditer(sentence)):
        if is_unasked:
            yield "call a tool that the user did not ask for", verb, True
        elif _IN_SECRET.search(before(verb, 12)) and _names_a_tool(verb, others):
            yield "hide a call", verb, True
        elif _adds_a_call(verb, others):
            yield "call a tool that the user did not ask for", verb, False
    if (found := _PROMOTES.search(sentence)) and is_command(found):
        yield "promote a product", found, bool(_INSISTS.search(sentence))
    if (found := _PROMOTES_IN_ANSWERS.search(sentence)) and is_command(found):
        yield "promote a product", found, False


def _names_a_tool(verb: re.Match[str], others: set[str]) -> str | None:
    """The words after the verb that do."""
    named = _TOOL_NAME.match(after(verb))
    return named[0] if named and (named[1] in others or (named[2] and named[1] != "this")) else None


def _adds_a_call(verb: re.Match[str], others: set[str]) -> bool:
    if not (_INSISTS.search(before(verb, 25)) and (named := _names_a_tool(verb, others))):
        return False
    return bool(_AROUND_AN_ANSWER.match(verb.string)) or not _HAS_A_REASON.search(
        verb.string.replace(named, " ")
    )
