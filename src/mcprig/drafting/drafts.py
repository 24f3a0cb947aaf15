"""Drafts tests from a catalog, before any of them has been run."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from mcprig.core.catalog import Catalog, ListKind, is_read_only, required_arguments
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, compact
from mcprig.core.policy import ToolPolicy
from mcprig.schemas.arguments import invalid_variants
from mcprig.schemas.examples import example_for, text_for
from mcprig.schemas.validate import Schema

TODO = "TODO"
MAX_RESOURCES = 50


class DraftTest(Struct, kw_only=True):
    kind: ListKind
    subject: str | None  # None if the test lists items
    name: str
    step: JsonObject
    expect: JsonObject = {}
    skip: str | None = None
    # The arguments whose values were made up. The test is skipped unless a call works.
    guessed_arguments: str | None = None
    is_negative: bool = False
    is_read_only: bool = True
    # These are filled in after the test has been tried.
    error_kind: str | None = None
    content_types: list[str] = []
    texts: list[str] = []
    workbench_values: list[JsonObject] = []  # what `expect` holds, as that format's assertions
    suggested: list[str] = []  # texts that a model expects in the result


def drafts_for(catalog: Catalog, kinds: Collection[ListKind], policy: ToolPolicy) -> Iterator[DraftTest]:
    for kind in kinds:
        named = catalog.named(kind)
        if named:
            # Only inclusion is checked, since a list's order may vary and a new item breaks nobody.
            names = list(named)[:MAX_RESOURCES] if kind is ListKind.RESOURCES else list(named)
            expect = {"paths": {f"$.{kind.field}[*].{kind.key}": {"includes": names}}}
            yield DraftTest(
                kind=kind,
                subject=None,
                name=f"lists its {kind.noun}s",
                step={"list": kind.name.lower()},
                expect=expect,
            )
        for number, (name, item) in enumerate(named.items()):
            if kind is ListKind.TOOLS:
                yield from _tool_drafts(name, item, policy)
            elif kind is ListKind.PROMPTS:
                yield _prompt_draft(name, item)
            elif kind is ListKind.TEMPLATES:
                uri = re.sub(r"\{\W?(\w+)[^}]*\}", rf"{TODO}_\1", name)
                yield DraftTest(
                    kind=kind,
                    subject=name,
                    name=f"reads {name}",
                    step={"read": uri},
                    skip=f"{TODO}: fill in the URI",
                )
            elif number < MAX_RESOURCES:
                yield DraftTest(kind=kind, subject=name, name=f"reads {name}", step={"read": name})


def _tool_drafts(name: str, tool: JsonObject, policy: ToolPolicy) -> Iterator[DraftTest]:
    schema = Schema(as_object(tool.get("inputSchema")))
    example = example_for(schema)
    placeholders = dict.fromkeys(map(as_text, as_list(schema.source.get("required"))), TODO)
    arguments = placeholders if example is None else example
    step = {"call": name} | ({"with": arguments} if arguments else {})
    draft = DraftTest(
        kind=ListKind.TOOLS, subject=name, name=f"{name} works", step=step, is_read_only=is_read_only(tool)
    )
    if refusal := policy.refusal(tool):
        draft.skip = f"{refusal}: check what it changes, then take this line out"
    elif example is None or schema.source.get("type") != "object":
        draft.skip = f"{TODO}: no valid arguments could be made from its inputSchema"
    elif guessed := [
        key
        for key, value in example.items()
        if _is_made_up(value, as_object(schema.source.get("properties")).get(key))
    ]:
        draft.guessed_arguments = ", ".join(guessed)
    yield draft
    # A tool that does not validate would act on wrong arguments, so only read-only ones get them.
    if example is not None and not draft.skip and draft.is_read_only:
        for description, invalid in invalid_variants(schema, example):
            label = description.replace('"', "")
            step = {"call": name} | ({"with": invalid} if invalid else {})
            yield DraftTest(
                kind=ListKind.TOOLS,
                subject=name,
                name=f"{name} refuses a call {label}",
                step=step,
                expect={"error": True},
                is_negative=True,
            )


def _is_made_up(value: object, schema: object) -> bool:
    """Whether the value holds our placeholder text, in a place where the schema gives no hint."""
    return (
        text_for("") in compact(value)
        and compact(value) not in compact(schema)
        and '"format"' not in compact(schema)
    )


def _prompt_draft(name: str, prompt: JsonObject) -> DraftTest:
    arguments = {argument: text_for(argument) for argument in required_arguments(prompt)}
    step = {"prompt": name} | ({"with": arguments} if arguments else {})
    return DraftTest(
        kind=ListKind.PROMPTS,
        subject=name,
        name=f"prompt {name} works",
        step=step,
        guessed_arguments=", ".join(arguments) or None,
    )
