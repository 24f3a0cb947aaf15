"""Writes the text of a new spec, or of a new part of one."""

import json
import re
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.specs.yaml_text import IN_CURLY_QUOTES, load_yaml

_MAX_FLOW_LENGTH = 70


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        is_plain = _reads_as(text, text) and not IN_CURLY_QUOTES.fullmatch(text)
        style = '"' if not text.isprintable() else None if is_plain else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(
    type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
)


def _reads_as(scalar: str, text: str) -> bool:
    """Asks our own loader, since ruamel.yaml leaves `_7` unquoted and our loader reads that as a number."""
    with suppress(UsageError):
        return bool(load_yaml(f"k: {scalar}", Path()) == {"k": text})
    return False


def styled(value: Any, depth: int = 0) -> Any:
    """Marks small values to be written on one line."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap((key, styled(member, depth + 1)) for key, member in value.items())
    elif isinstance(value, list):
        node = CommentedSeq(styled(member, depth + 1) for member in value)
    else:
        return value
    if depth and len(compact(value)) <= _MAX_FLOW_LENGTH:
        node.fa.set_flow_style()
    return node


def dump(value: Any) -> str:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 1 << 30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, text := StringIO())
    return text.getvalue()


def flow_text(value: Any) -> str:
    holder = CommentedMap(k=value)
    holder.fa.set_flow_style()
    return dump(holder).removeprefix("{k: ").removesuffix("}\n")


def item_text(value: Any, is_block: bool = True, dash: str = "- ") -> str:
    """Returns the lines of one item of a block list."""
    lines = dump([styled(value, 0 if is_block else 1)])
    content = lines.removeprefix("  -").lstrip(" ")
    return dash + content.replace("\n" + " " * (len(lines) - len(content)), "\n" + " " * len(dash))


def quoted(text: str, quote: str) -> str:
    if quote == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return flow_text(DoubleQuotedScalarString(text))


def block_scalar(text: str, like: str) -> tuple[str, str] | None:
    """Returns the header and body of `text` as a block scalar styled `like` another, if that can hold it."""
    chomping = "-" if not text.endswith("\n") else "+" if "+" in like else ""
    header, body = like[0] + chomping, text.removesuffix("\n") + "\n"
    if like[0] == ">":  # a single line break would be read as a space
        body = re.sub(r"(?m)^(\S.*\n+)(?=\S)", "\\1\n", body)
    is_suitable = text.strip() and text.replace("\n", "").replace("\t", "").isprintable()
    indented = re.sub(r"(?m)^(?=.)", "  ", body)
    return (header, body) if is_suitable and _reads_as(f"{header}\n{indented}", text) else None


def spec_text(document: JsonObject, comment: str, as_json: bool = False) -> str:
    if as_json:
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    header = {key: value for key, value in document.items() if key != "tests"}
    tests = "\n".join(item_text(test, dash="  - ") for test in document.get("tests") or ())
    return f"# {comment}\n{dump(styled(header)) if header else ''}\ntests:\n{tests}"
