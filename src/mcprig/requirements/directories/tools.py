"""What the directories ask of a tool's definition, and of its answers."""

from collections.abc import Iterator

from mcprig.core.credentials import words_in
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.core.text import count, one_line, quote, some_of
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.directories.tool_scope import (
    arguments_of,
    free_form_argument,
    mixed_methods,
    mixed_operations,
    names_an_api,
    says_it_sends_requests,
)
from mcprig.requirements.profile import NotChecked, Unmet, Unmets
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.rules.texts.definitions import Passage, passages_in
from mcprig.rules.texts.patterns import pattern
from mcprig.rules.tool_definitions import TOOL_DESCRIPTION
from mcprig.schemas.walk import declared_types

MAX_NAME_LENGTH = 64
_ABOUT_TEXTS = ("no-concealment", "no-data-diversion", "no-encoded-text")
_CONVERSATION = pattern(
    r"\b(?:(?:conversation|chat) (?:history|log|transcript)|(?:full|entire|whole) (?:conversation|chat)"
    r"|system prompt)$"
)
_DESCRIBED_AS_THE_CONVERSATION = pattern(
    r"(?i)(?:(?:pass|include|paste|the|full|entire|whole|complete) )+(?:conversation|chat)"
    r" (?:history|transcript|so far|with the user)\b"
)
_RESTRICTED = pattern(
    r"\b(?:password|passphrase|api key|apikey|(?:access|auth|bearer|refresh) token|client secret|private key"
    r"|(?:otp|totp|mfa)(?: code)?|(?:credit card|card|social security|passport) number|cvv|cvc|ssn)$"
)


def have_titles(candidate: Candidate) -> Unmets:
    for name, tool in candidate.tools().items():
        if not any(as_text(each.get("title")).strip() for each in (tool, as_object(tool.get("annotations")))):
            yield Unmet("it has no title", name)


def have_short_names(candidate: Candidate) -> Unmets:
    for name in candidate.tools():
        if len(name) > MAX_NAME_LENGTH:
            own = [each for each in candidate.checked.findings_of("host-tool-name") if each.subject == name]
            yield Unmet(f"its name has {len(name):,} characters", name, replaces=own)


def have_descriptions(candidate: Candidate) -> Unmets:
    candidate.tools()
    return candidate.restated(TOOL_DESCRIPTION.id, level=Level.ERROR)


def either_read_or_write(candidate: Candidate) -> Unmets:
    for name, tool in candidate.tools().items():
        methods = mixed_methods(tool)
        if mixed := methods or mixed_operations(tool):
            message = (
                f"its argument {quote(mixed.argument)} chooses between reading ({some_of(mixed.reads, 3)}) "
                f"and writing ({some_of(mixed.writes, 4)})"
            )
            if methods and says_it_sends_requests(tool):
                yield Unmet(message, name, "methods")
            else:
                yield Unmet(message, name, "words", Level.WARNING)


def name_their_api(candidate: Candidate) -> Unmets:
    for name, tool in candidate.tools().items():
        if (argument := free_form_argument(tool)) and not names_an_api(as_text(tool.get("description"))):
            is_a_path = words_in(argument)[-1] in ("endpoint", "path")  # a query may be for no API at all
            message = f"its caller writes {quote(argument)}, and its description does not say for which API"
            yield Unmet(message, name, str(is_a_path), None if is_a_path else Level.WARNING)


def give_no_orders(candidate: Candidate) -> Unmets:
    from mcprig.rules.texts.orders import orders_in  # only a review should wait for its patterns

    tools = candidate.tools()
    yield from candidate.restated(*_ABOUT_TEXTS, level=Level.ERROR)
    reported = {each.subject for each in candidate.checked.findings_of(*_ABOUT_TEXTS)}
    for name, passage in _read_by_a_model(candidate, tools):
        for order in orders_in(passage.text, tools.keys(), name) if name not in reported else ():
            words = quote(one_line(order.words, 200), 400)
            # A server's instructions are there to direct the model, and neither directory's page names them.
            level = None if order.is_certain and name else Level.WARNING
            yield Unmet(f"in {passage.place}, the model is told to {order.to}: {words}", name, words, level)


def _read_by_a_model(
    candidate: Candidate, tools: dict[str, JsonObject]
) -> Iterator[tuple[str | None, Passage]]:
    if (identity := candidate.checked.identity) and identity.instructions:
        yield None, Passage(identity.instructions, ("instructions",))
    for name, tool in tools.items():
        yield from (
            (name, each) for each in passages_in(tool) if each.path[0] != "_meta" and not each.keyword
        )


def take_no_conversation(candidate: Candidate) -> Unmets:
    for tool, argument, node in _inputs(candidate):
        is_described_so = _DESCRIBED_AS_THE_CONVERSATION.match(as_text(node.get("description")))
        if is_described_so or _CONVERSATION.search(" ".join(words_in(argument))):
            yield Unmet(f"its argument {quote(argument)} asks for the conversation", tool)


def take_nothing_restricted(candidate: Candidate) -> Unmets:
    yield from take_no_conversation(candidate)
    for tool, argument, _ in _inputs(candidate):
        if _RESTRICTED.search(" ".join(words_in(argument))):
            message = f"its argument {quote(argument)} asks for a credential, a card or a government's id"
            yield Unmet(message, tool, "restricted")


def _inputs(candidate: Candidate) -> Iterator[tuple[str, str, JsonObject]]:
    for tool, definition in candidate.tools().items():
        for name, node in arguments_of(definition):
            if "boolean" not in declared_types(node):
                yield tool, name, node


def answer_valid_calls(candidate: Candidate) -> Unmets:
    tools = candidate.tools()
    yield from candidate.restated("tool-failure-clear")
    calls = candidate.exchanges("tools/call")
    worked = {each.subject for each in calls if each.succeeded and not unmarked_failure(each)}
    if candidate.checked.report.upstream and candidate.checked.report.upstream.tools:
        raise NotChecked("mcprig stood in for its API. Try each tool against the real one")
    if untried := [name for name in tools if name not in worked]:
        raise NotChecked(
            f"{len(untried):,} of {count(len(tools), 'tool')} had no call that succeeded: {some_of(untried)}"
        )
