"""Turns drafts into the tests of a spec file, in the native format or in MCP Workbench's."""

import re
from collections.abc import Collection

from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.templates import escaped
from mcprig.drafting.drafts import TODO, DraftTest

_SUGGESTED = "suggested by a model"


def skip_reason(draft: DraftTest) -> str | None:
    return (
        draft.skip
        or (draft.guessed_arguments and f"{TODO}: give a real value for {draft.guessed_arguments}")
        or None
    )


def _unique(name: str, taken: set[str]) -> str:
    candidates = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    taken.add(free := next(candidate for candidate in candidates if candidate not in taken))
    return free


def expects_a_value(draft: DraftTest, is_workbench: bool) -> bool:
    if is_workbench:
        return bool(draft.workbench_values)
    return bool(draft.expect.keys() & {"data", "text", "paths"})


def native_tests(drafts: list[DraftTest], existing: Collection[str]) -> list[JsonObject]:
    taken = set(existing)
    tests = (
        {"name": _unique(draft.name, taken), "skip": skip_reason(draft), **draft.step, **_expectation(draft)}
        for draft in drafts
    )
    return [
        {key: value if key == "name" else escaped(value) for key, value in test.items() if value}
        for test in tests
    ]


def _expectation(draft: DraftTest) -> JsonObject:
    if not draft.suggested or "text" in draft.expect:
        return {"expect": draft.expect}
    return {
        "expect": draft.expect | {"text": {"contains": draft.suggested}},
        "description": f"Its text was {_SUGGESTED}.",
    }


def workbench_tests(drafts: list[DraftTest], existing: Collection[str]) -> list[JsonObject]:
    taken, tests = set(existing), []
    for draft in drafts:
        if draft.kind is ListKind.TEMPLATES and draft.subject is None:
            continue  # Workbench cannot list them
        assertions = _assertions(draft)
        if not assertions:
            continue
        noun = "resource" if draft.kind is ListKind.TEMPLATES else draft.kind.noun
        slug = re.sub(r"[^a-z0-9]+", "-", (draft.subject or "").lower()).strip("-")
        name = f"{noun}s-list"
        if draft.subject is not None:
            name = f"{noun}-{slug}{'-invalid' if draft.is_negative else ''}"
        test: JsonObject = {"id": _unique(name, taken), "description": draft.name}
        if reason := skip_reason(draft):
            test |= {"description": f"{draft.name} ({reason})", "skip": True}
        tests.append(test | {"act": _act(draft), "assert": assertions})
    return tests


def _act(draft: DraftTest) -> JsonObject:
    step = draft.step
    if "list" in step:
        return {"method": draft.kind.method}
    if "read" in step:
        return {"method": "resources/read", "uri": step["read"]}
    if "call" in step:
        return {"method": "tools/call", "tool": step["call"], "args": step.get("with", {})}
    return {"method": "prompts/get", "name": step["prompt"], "args": step.get("with", {})}


def _assertions(draft: DraftTest) -> list[JsonObject]:
    if draft.is_negative:  # Workbench needs the kind of error, which only a real call reveals
        kind = {"tool": "executionError", "protocol": "protocolError"}.get(draft.error_kind or "")
        return [{"kind": kind, "equals": True}] if kind else []
    assertions: list[JsonObject] = [{"kind": "status", "equals": "success"}]
    if draft.subject is None:
        assertions.append({"kind": "notEmpty", "path": f"$.{draft.kind.field}"})
    elif draft.kind is ListKind.TOOLS:
        assertions.append({"kind": "executionError", "equals": False})
        assertions += [{"kind": "contentType", "contains": kind} for kind in draft.content_types]
        assertions += [
            {"kind": "contains", "path": "$.content[*].text", "value": text, "label": _SUGGESTED}
            for text in draft.suggested
        ]
    return [*assertions, *draft.workbench_values]
