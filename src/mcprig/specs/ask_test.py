"""An `ask:` test as the fields of a form, converted to and from a native spec and a moka.json."""

from msgspec import Struct

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, as_words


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
    def from_native(cls, test: JsonObject) -> "AskTest | None":
        """Returns None if the form's fields cannot represent the test."""
        expect = as_object(test.get("expect"))
        calls = [each if isinstance(each, dict) else {"tool": each} for each in as_list(expect.get("calls"))]
        names, flow = [each["tool"] for each in calls], as_list(expect.get("in_order"))
        is_plain = len(set(names)) == len(names) and all(isinstance(each, str) for each in flow)
        if "ask" not in test or "cases" in test or not is_plain:
            return None
        mentions = expect.get("mentions", [])
        return cls(
            name=as_words(test.get("name", test.get("id"))),
            prompt=test["ask"].strip(),
            must_call=names,
            arguments={each["tool"]: each["with"] for each in calls if each.get("with")},
            must_not_call=as_list(expect.get("never")),
            mentions=list(map(as_words, mentions if isinstance(mentions, list) else [mentions])),
            flow=flow,
            rubric=as_text(expect.get("rubric")).strip(),
            threshold=expect.get("threshold"),
        )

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

    def apply_to_native(self, test: JsonObject, shown: "AskTest | None") -> JsonObject:
        """Applies the form to `test`. Unchanged values, and keys that the form lacks, stay as written.

        `shown` is the form as it was before the edit.
        """
        expect, before = as_object(test.get("expect")), shown or AskTest()
        existing_calls = {
            each["tool"]: each for each in as_list(expect.get("calls")) if isinstance(each, dict)
        }
        old, new = before._expectations(existing_calls), self._expectations(existing_calls)
        expect = _with_changes(expect, {key: value for key, value in new.items() if value != old[key]})
        name = {} if self.name == before.name else {"name": self.name}
        prompt = {} if self.prompt == before.prompt else {"ask": self.prompt}
        return _with_changes(test, name | prompt | {"expect": expect})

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


def _with_changes(old: JsonObject, changes: JsonObject) -> JsonObject:
    """Applies `changes` to `old`. An empty value removes its key."""
    return {key: value for key, value in (old | changes).items() if key not in changes or value or value == 0}
