"""Whatever happens to a list, each comment stays with its own item, and a section's heading stays."""

import json
import re
from pathlib import Path
from random import Random

import pytest

from mcprig.core.jsonvalue import replaced
from mcprig.specs.editing import edited
from mcprig.specs.source import SpecSource

PLACES = [("tests",), ("x", "never"), ("tests", 0, "expect", "calls")]


def source(text):
    return SpecSource(Path("a.rig.yaml"), text=text)


def item_lines(random, item, syntax):
    """Each comment names its item, so that it can be told where it belongs."""
    name, sign = name_of(item), "//" if syntax == "json" else "#"
    lines = [f"{sign} --- section-{name} ---"] * (random.random() < 0.2)
    lines += [f"{sign} above {name}"] * random.randint(0, 2)
    beside = f"  {sign} beside {name}" * random.randint(0, 1)
    if syntax != "block":
        return [*lines, f"{json.dumps(item)},{beside}"]
    if isinstance(item, str):
        return [*lines, f"- {item}{beside}"]
    return [*lines, f"- tool: {name}{beside}", f"  # inside {name}", f"  with: {item['with']}"]


def file_with(random, items, place, syntax):
    gap = [""] * random.randint(0, 1)
    lines = [line for item in items for line in (*item_lines(random, item, syntax), *gap)]
    if syntax != "block":
        lines = ["[", *("  " + line for line in lines), "]"]
    for key in reversed(place):
        if syntax == "json":
            lines = ["[", *lines, "]"] if key == 0 else ["{", f'"{key}": {lines[0]}', *lines[1:], "}"]
        else:
            lines = ["-" if key == 0 else f"{key}:", *(line and "  " + line for line in lines)]
    return "\n".join(lines) + "\n"


def name_of(item):
    return item if isinstance(item, str) else item["tool"]


def changed_list(random, items):
    """Removes, changes, adds and reorders at once. No new item stands in for a removed one."""
    new = [each for each in items if random.random() < 0.75] or items[:1]
    may_add = len(new) == len(items)
    new = [{"tool": name_of(each), "with": 2} if random.random() < 0.25 else each for each in new]
    if may_add:
        new.insert(random.randint(0, len(new)), "fresh")
    return random.sample(new, len(new)) if random.random() < 0.5 else new


@pytest.mark.parametrize("syntax", ["block", "flow", "json"])
def test_comments_follow_their_items(syntax):
    for seed in range(120):
        random = Random(seed)
        names = [f"t{number}" for number in range(random.randint(2, 7))]
        items = [random.choice([name, {"tool": name, "with": 1}]) for name in names]
        place, new = random.choice(PLACES), changed_list(random, items)
        text = file_with(random, items, place, syntax)
        wanted = replaced(source(text).document, place, new)
        result = edited(source(text), wanted)

        assert source(result).document == wanted, seed
        assert sorted(re.findall(r"section-\w+", result)) == re.findall(r"section-\w+", text), seed
        for name in names:
            own = re.compile(rf"(?:above|beside|inside) {name}")
            assert own.findall(result) == (own.findall(text) if name in map(name_of, new) else []), seed
        for name, line in re.findall(r"above (\w+)\n(?=(?: *(?:#|//) above \1\n)*(.*\n?.*))", result):
            assert name in line, seed
