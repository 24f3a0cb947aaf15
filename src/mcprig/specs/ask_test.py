"""An `ask:` test as the fields of a form, converted to and from a native spec and a moka.json."""

import re
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct, ValidationError, convert, structs

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, as_words
from mcprig.core.templates import ENV, TRIAL_ID


class AskTest(Struct, kw_only=True):
    name: str = ""
    prompt: str = ""
    must_call: list[str] = []
    arguments: dict[str, JsonObject] = {}  # by tool
    must_not_call: list[str] = []
    mentions: list[str] = []
    flow: list[str] = []
    rubric: str = ""
    threshold: float | None = None

    @classmethod
    def from_native(cls, test: JsonObject, saved: Collection[str] = ()) -> "AskTest | None":
        """Returns None if the form's fields cannot represent the test, which need not be a valid one.

        `saved` has the names that `${name}` can refer to. Any other `${` is plain text in a form.
        """
        expect = test.get("expect", {})
        if not isinstance(test.get("ask"), str) or "cases" in test or not isinstance(expect, dict):
            return None
        calls, mentions = expect.get("calls", []), expect.get("mentions", [])
        if not isinstance(calls, list):
            return None
        calls = [each if isinstance(each, dict) else {"tool": each} for each in calls]
        fields = {
            "name": as_words(test.get("name", test.get("id", ""))),
            "prompt": test["ask"].strip(),
            "must_call": [each.get("tool") for each in calls],
            "arguments": {as_text(each.get("tool")): each["with"] for each in calls if each.get("with")},
            "must_not_call": expect.get("never", []),
            "mentions": list(map(as_words, mentions if isinstance(mentions, list) else [mentions])),
            "flow": expect.get("in_order", []),
            "rubric": as_text(expect.get("rubric")).strip(),
            "threshold": expect.get("threshold"),
        }
        try:
            form = convert(fields, cls)
        except ValidationError:
            return None
        is_plain = len(set(form.must_call)) == len(calls) and not any("\n" in each for each in form.mentions)
        return form._respelt("$${", "${", saved) if is_plain else None

    @classmethod
    def from_moka(cls, test: JsonObject) -> "AskTest":
        return cls(
            name=test.get("name") or test["id"],
            prompt=test["prompt"],
            must_call=test.get("expectTools", []),
            arguments=test.get("expectArgs", {}),
            must_not_call=test.get("forbidTools", []),
            mentions=test.get("answerIncludes", []),
        )

    def apply_to_native(
        self, test: JsonObject, shown: "AskTest | None", saved: Collection[str] = ()
    ) -> JsonObject:
        """Applies the form to `test`. Unchanged values, and keys that the form lacks, stay as written.

        `shown` is the form as it was before the edit.
        """
        before, after = (form._respelt("${", "$${", saved) for form in (shown or AskTest(), self))
        expect = as_object(test.get("expect"))
        existing_calls = {
            each["tool"]: each for each in as_list(expect.get("calls")) if isinstance(each, dict)
        }
        old, new = before._expectations(existing_calls), after._expectations(existing_calls)
        expect = _with_changes(expect, {key: value for key, value in new.items() if value != old[key]})
        name = {} if self.name == before.name else {"name": self.name}
        prompt = {} if after.prompt == before.prompt and "ask" in test else {"ask": after.prompt}
        return _with_changes(_with_changes(test, name) | prompt, {"expect": expect})

    def apply_to_moka(self, test: JsonObject) -> JsonObject:
        if self.flow or self.rubric or self.threshold is not None:
            raise UsageError(
                "a moka.json has no rubric, flow or threshold. `mcprig convert` makes a native spec of it."
            )
        fields = {
            "name": self.name if self.name != test["id"] or "name" in test else "",
            "prompt": self.prompt,
            "expectTools": self.must_call,
            "forbidTools": self.must_not_call,
            "expectArgs": self.arguments,
            "answerIncludes": self.mentions,
        }
        return test | {key: value for key, value in fields.items() if value or key in test}

    def _respelt(self, old: str, new: str, saved: Collection[str]) -> "AskTest":
        """Replaces the opening of each `${name}` that refers to nothing. A test's name is never filled in."""
        known = "|".join((ENV, *(re.escape(name + "}") for name in (TRIAL_ID, *saved))))
        opening = re.compile(f"{re.escape(old)}(?!{known})")
        return structs.replace(self.with_texts(lambda text: opening.sub(new, text)), name=self.name)

    def with_texts(self, change: Callable[[str], str]) -> "AskTest":
        return AskTest(**{key: _with_texts(value, change) for key, value in structs.asdict(self).items()})

    def _expectations(self, existing_calls: dict[str, JsonObject]) -> JsonObject:
        calls = (
            _with_changes(existing_calls.get(tool, {"tool": tool}), {"with": self.arguments.get(tool)})
            for tool in dict.fromkeys((*self.must_call, *self.arguments))
        )
        return {
            "calls": [each if len(each) > 1 else each["tool"] for each in calls],
            "in_order": self.flow,
            "never": self.must_not_call,
            "mentions": self.mentions,
            "rubric": self.rubric,
            "threshold": self.threshold,
        }


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_texts(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_texts(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def _with_changes(old: JsonObject, changes: JsonObject) -> JsonObject:
    """Applies `changes` to `old`. An empty value removes its key."""
    return {key: value for key, value in (old | changes).items() if key not in changes or value or value == 0}
