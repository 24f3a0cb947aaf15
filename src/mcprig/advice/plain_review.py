"""Checks of tool descriptions that need no model."""

import re
from collections.abc import Iterator
from itertools import combinations

from mcprig.advice.catalog import Tools, description_of, parameters_of
from mcprig.core.jsonvalue import JsonObject, as_list, as_object
from mcprig.core.text import count, some_of
from mcprig.schemas.tokens import estimate_tokens, tool_tokens
from mcprig.schemas.walk import resolve

_MIN_TOKENS = 8
_MAX_DESCRIPTION_LENGTH = 2000  # Claude Code truncates a description at about this many characters
_MAX_TOOLS = 40
_MAX_TOKENS = 10_000
_SIMILARITY_THRESHOLD = 0.8
_MAX_COMPARED = 500
_STYLES = {
    "snake_case": r"[a-z0-9]+(_[a-z0-9]+)+",
    "kebab-case": r"[a-z0-9]+(-[a-z0-9]+)+",
    "camelCase": r"[a-z0-9]+([A-Z][a-z0-9]*)+",
}
_STOP_WORDS = frozenset({"a", "an", "the", "this", "tool", "to", "of", "for", "is"})


def _words(text: str) -> set[str]:
    return {
        word.removesuffix("s")
        for word in re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    } - _STOP_WORDS


def _is_described(parameter: object, root: JsonObject) -> bool:
    """Generators put the words on a named type, or on one branch of an optional value."""
    schema = as_object(parameter)
    branches = [each for key in ("anyOf", "oneOf", "allOf") for each in as_list(schema.get(key))]
    return any(
        description_of(each) or description_of(resolve(root, as_object(each).get("$ref")))
        for each in (schema, *branches)
    )


def notes_on_tool(name: str, tool: JsonObject) -> Iterator[str]:
    description = description_of(tool)
    if not description:
        yield "It has no description, so a model has only its name to go by."
    elif _words(description) <= _words(name):
        yield "The description only repeats the name."
    elif estimate_tokens(description) < _MIN_TOKENS:
        yield "The description is too short to say when to use the tool and what it returns."
    elif len(description) > _MAX_DESCRIPTION_LENGTH:
        yield f"It has {len(description):,} characters. Hosts may cut it, so put the key facts first."
    description_words = _words(description)
    if undescribed := [
        key
        for key, schema in parameters_of(tool).items()
        if not _is_described(schema, as_object(tool.get("inputSchema")))
        and not _words(key) <= description_words
    ]:
        yield f"Nothing says what these parameters mean: {some_of(undescribed, 8)}."
    if "readOnlyHint" not in as_object(tool.get("annotations")):
        yield "It has no readOnlyHint, so hosts must take it that the tool changes things."


def notes_on_set(tools: Tools) -> Iterator[str]:
    described = [(name, words) for name, tool in tools.items() if (words := _words(description_of(tool)))]
    pairs = combinations(described[:_MAX_COMPARED], 2)
    if similar := [
        f"{one} and {other}"
        for (one, words_of_one), (other, words_of_other) in pairs
        if len(words_of_one & words_of_other) >= _SIMILARITY_THRESHOLD * len(words_of_one | words_of_other)
    ]:
        yield f"These are described in almost the same words: {some_of(similar)}."
    styles = {
        style: name for name in tools for style, pattern in _STYLES.items() if re.fullmatch(pattern, name)
    }
    if len(styles) > 1:
        yield f"The names mix styles: {', '.join(f'{style} ({name})' for style, name in styles.items())}."
    tokens = sum(map(tool_tokens, tools.values()))
    if len(tools) > _MAX_TOOLS or tokens > _MAX_TOKENS:
        yield f"{count(len(tools), 'tool')} take about {tokens:,} tokens of every request. Offer fewer."
