"""Writing spec files, and adding tests to one without disturbing what is there."""

import json
import textwrap
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter

from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.specs.files import refuse_to_drop_comments
from mcprig.specs.lines import tests_block

_LONGEST_FLOW = 70


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(
    type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
)


def round_trip() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 1 << 20
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def styled(value: Any, depth: int = 0) -> Any:
    """Small values go on one line."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((key, styled(member, depth + 1)) for key, member in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(styled(member, depth + 1) for member in value)
    else:
        return value
    if depth and len(compact(value)) <= _LONGEST_FLOW:
        node.fa.set_flow_style()
    return node


def dump(value: Any) -> str:
    round_trip().dump(value, text := StringIO())
    return text.getvalue()


def _items(tests: list[JsonObject], indent: str) -> str:
    dumped = (dump(styled(test)) for test in tests)
    return "\n".join(f"{indent}- {textwrap.indent(text, indent + '  ').lstrip(' ')}" for text in dumped)


def spec_text(document: JsonObject, comment: str, as_json: bool = False) -> str:
    if as_json:
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    header = {key: value for key, value in document.items() if key != "tests"}
    return f"# {comment}\n{dump(styled(header))}\ntests:\n{_items(document['tests'], '  ')}"


def with_tests_added(text: str, document: JsonObject, tests: list[JsonObject]) -> str:
    refuse_to_drop_comments(text)
    if block := tests_block(text):
        _, end, indent = block
        head, rest = text[:end].removesuffix("\n") + "\n", text[end:]
        lines = head.splitlines(keepends=True)
        while rest and (lines[-1].startswith("#") or not lines[-1].strip()):  # they belong to the next key
            rest = lines.pop() + rest
        return f"{''.join(lines)}\n{_items(tests, indent)}{rest}"
    if text.lstrip().startswith("{") and "#" not in text.partition('"')[0]:
        return spec_text(document | {"tests": [*document["tests"], *tests]}, "", as_json=True)
    edited = round_trip().load(text)
    edited["tests"].extend(tests)
    return dump(edited)
