"""ChatGPT's submission file, drafted from the tools' hints and the specs' `ask:` tests."""

from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

from mcprig.core.hints import DESTRUCTIVE, HINTS, OPEN_WORLD, READ_ONLY, ToolHints
from mcprig.core.jsonvalue import JsonObject, as_object, leaves_of
from mcprig.core.plan import TestCase
from mcprig.core.steps import Expect
from mcprig.core.templates import references

SCHEMA = "https://developers.openai.com/apps-sdk/schemas/chatgpt-app-submission.v1.json"
POSITIVE, NEGATIVE = "test_cases", "negative_test_cases"
_LEAST_CASES = {POSITIVE: 5, NEGATIVE: 3}
_JUSTIFICATIONS = {
    READ_ONLY: "read_only_justification",
    DESTRUCTIVE: "destructive_justification",
    OPEN_WORLD: "open_world_justification",
}
_DEFAULTS = {READ_ONLY: False, DESTRUCTIVE: True, OPEN_WORLD: True}  # the protocol's, which assume the worst

# Only these very texts are ever replaced, so whatever a person has typed stays.
_FILL_IN = "TODO: fill this in"
_JUSTIFY = "TODO: say why, from what the tool does. mcprig has no evidence for this value"
_DECIDE = (
    "TODO: decide this hint and say why. The tool does not declare it, so this is the protocol's default"
)
_PLACEHOLDERS = (_FILL_IN, _JUSTIFY, _DECIDE)
_BLANK_CASES: dict[str, JsonObject] = {
    key: {
        "description": _FILL_IN,
        "user_prompt": _FILL_IN,
        "tools_triggered": tools,
        "expected_output": _FILL_IN,
    }
    for key, tools in ((POSITIVE, _FILL_IN), (NEGATIVE, None))
}


def draft_submission(
    title: str | None, tools: dict[str, JsonObject], hints: list[ToolHints], tests: Iterable[TestCase]
) -> JsonObject:
    compared = {each.tool: each for each in hints}
    draft: JsonObject = {
        "$schema": SCHEMA,
        "schema_version": 1,
        "app_info": {"display_name": title or _FILL_IN, "subtitle": _FILL_IN, "description": _FILL_IN},
        "tools": {name: _tool_entry(tool, compared.get(name)) for name, tool in tools.items()},
        POSITIVE: [],
        NEGATIVE: [],
    }
    for test in tests:
        for key, case in _cases_of(test, tools):
            draft[key].append(case)
    return draft


def _tool_entry(tool: JsonObject, compared: ToolHints | None) -> JsonObject:
    given = compared.annotations if compared else as_object(tool.get("annotations"))
    annotations, justifications = {}, {}
    for index, name in enumerate(HINTS):
        is_known = isinstance(given.get(name), bool)
        annotations[name] = given[name] if is_known else _DEFAULTS[name]
        if compared and compared.hints[index].supported == annotations[name]:
            justifications[_JUSTIFICATIONS[name]] = f"When it was tested, {compared.hints[index].evidence}."
        else:
            justifications[_JUSTIFICATIONS[name]] = _JUSTIFY if is_known else _DECIDE
    return {"annotations": annotations, "justifications": justifications}


def _cases_of(test: TestCase, tools: Collection[str]) -> Iterator[tuple[str, JsonObject]]:
    """Of its first prompt, if a reviewer could type that as it is and meet what the test does."""
    step = next((each for each in test.steps if each.ask), None)
    if not (step and step.ask and isinstance(expect := step.expect, Expect)):
        return
    if test.skip or test.xfail or step.inject or any(references(step.ask)):
        return
    wanted = [*(expect.calls or ()), *(expect.in_order or ())]
    patterns = [each if isinstance(each, str) else each.tool for each in wanted]
    called = list(dict.fromkeys(name for each in patterns for name in _matching(each, tools)))
    barred = [name for each in expect.never or () for name in _matching(each, tools)]
    answer, case = _expected_answer(expect), {"description": test.name, "user_prompt": step.ask.strip()}
    if called:
        yield POSITIVE, case | {"tools_triggered": ", ".join(called), "expected_output": answer or _FILL_IN}
    elif expect.max_calls == 0 or set(barred) == set(tools):
        outcome = f"No tool of the app is called. {answer}".strip()
        yield NEGATIVE, case | {"tools_triggered": None, "expected_output": outcome}
    elif barred and not (answer or patterns):
        yield (
            NEGATIVE,
            case | {"tools_triggered": None, "expected_output": f"No call of {', '.join(barred)}."},
        )


def _matching(pattern: str, tools: Collection[str]) -> list[str]:
    return [name for name in tools if name == pattern or fnmatchcase(name, pattern.rpartition("/")[2])]


def _expected_answer(expect: Expect) -> str:
    mentions = expect.mentions if isinstance(expect.mentions, list) else [expect.mentions or ""]
    parts = [expect.rubric.strip()] if expect.rubric else []
    if named := ", ".join(str(each) for each in mentions if each != ""):
        parts.append(f"The answer mentions {named}.")
    answer = " ".join(parts)
    return "" if any(references(answer)) else answer


def merged_submission(existing: JsonObject, draft: JsonObject) -> JsonObject:
    """Adds what `existing` lacks, and fills in the placeholders that are still in it."""
    merged, draft = deepcopy(existing), deepcopy(draft)
    for name, entry in draft["tools"].items():
        _settle_hints(as_object(as_object(merged.get("tools")).get(name)), entry)
    _filled(merged, {k: v for k, v in draft.items() if k not in _LEAST_CASES})
    for key, least in _LEAST_CASES.items():
        if not isinstance(own := merged.get(key, []), list):
            continue
        cases = [each for each in own if each != _BLANK_CASES[key]]
        for case in draft[key]:
            # A person may have reworded either of these.
            same = (
                each
                for each in map(as_object, cases)
                if any(each.get(name) == case[name] for name in ("user_prompt", "description"))
            )
            if (earlier := next(same, None)) is None:
                cases.append(case)
            else:
                _filled(earlier, case)
        merged[key] = cases + [_BLANK_CASES[key]] * (least - len(cases))
    return merged


def _settle_hints(own: JsonObject, drafted: JsonObject) -> None:
    """An undecided default gives way. Any other value stays, and gets no evidence for its opposite."""
    annotations = as_object(own.get("annotations"))
    for name, key in _JUSTIFICATIONS.items():
        value = drafted["annotations"][name]
        if annotations.get(name, value) == value:
            continue
        if as_object(own.get("justifications")).get(key) == _DECIDE and annotations[name] == _DEFAULTS[name]:
            annotations[name] = value
        else:
            drafted["justifications"][key] = _JUSTIFY


def _filled(own: Any, draft: Any) -> Any:
    if isinstance(own, dict) and isinstance(draft, dict):
        own.update({key: _filled(own[key], value) if key in own else value for key, value in draft.items()})
    return draft if own in _PLACEHOLDERS else own


def placeholders_in(submission: JsonObject) -> int:
    return sum(isinstance(value, str) and value.startswith("TODO") for _, value in leaves_of(submission))


def stale_tools(submission: JsonObject, tools: dict[str, JsonObject]) -> list[str]:
    """Those whose hints in the file are not what the server declares, or that it no longer lists."""

    def hints_of(item: Any) -> list[Any]:
        return [as_object(as_object(item).get("annotations")).get(name) for name in HINTS]

    entries = as_object(submission.get("tools"))
    return [name for name, entry in entries.items() if hints_of(entry) != hints_of(tools.get(name))]
