"""Specs of many shapes, written without the product's writer. Each comment and anchor has its own number."""

import json
import re
from itertools import count

TEXTS = [
    *("tea", "two words", "1_000", "0o7", "_7", "null", "", " a ", "a: b", ": a", "# a", "it's", '"', "a,b]"),
    *("차 😀", "\x00\x1b", "a\u2028b\x85", "a\tb", "http://a/*b*/", "*a &b", "${env:A}", "- a", "---"),
    *("a\n", "a\nb", "a\n\n", "a\n# b\n- c\n", " a\nb\n", "a\n  b\n\nc\n\n\n"),
]
KEYS = ["call", "with", "expect", "never", "a b", "열쇠", "200", "a: b", "tests"]


def value(random, depth=0):
    kind = random.random() + depth * 0.2
    if kind < 0.3:
        return {key: value(random, depth + 1) for key in random.sample(KEYS, random.randint(0, 3))}
    if kind < 0.55:
        return [value(random, depth + 1) for _ in range(random.randint(0, 4))]
    return random.choice([*TEXTS, 1, -2.5, 1e20, True, None])


def a_test(random):
    keys = random.sample(KEYS, random.randint(1, 3))
    return {"name": f"t{random.randrange(10**9)}"} | {key: value(random) for key in keys}


def document(random):
    tests = [a_test(random) for _ in range(random.choice([0, 1, 2, 3, 9]))]
    pairs = [("server", value(random)), ("timeout", 5)]
    pairs.append(("workspaces", [{"id": "w", "tests": tests}]) if random.random() < 0.2 else ("tests", tests))
    return dict(random.sample(pairs, len(pairs)))


class Author:
    """`parts` has the text that was written for each place."""

    def __init__(self, random):
        self.random, self.numbers, self.parts, self.anchors = random, count(), {}, {}
        self.syntax = random.choice(["block", "block", "block", "flow", "json", "jsonc"])
        self.step = random.choice(["  ", "    ", "\t"] if "json" in self.syntax else ["  ", "    "])
        self.space = random.choice(["", " "]) if "json" in self.syntax else " "

    def text(self, document):
        if self.syntax != "block":
            text = self.remark(0.3).lstrip(" ") + "\n" + self.flow(document, (), "") + self.remark() + "\n"
        else:
            head = self.random.choice(["", "", "---\n", "%YAML 1.2\n---\n", "# top\n\n"])
            text = head + self.block(document, (), self.random.choice(["", "", "", "  "]))
            text += self.random.choice(["", "", "...\n", "# end\n"])
        return text.removesuffix("\n") if self.chance(0.2) and not text.endswith("\n\n") else text

    def chance(self, of):
        return self.random.random() < of

    def remark(self, chance=0.2):
        if self.syntax == "json" or not self.chance(chance):
            return ""
        form = self.random.choice([" // {}, ]", " /* {}\n */"]) if self.syntax == "jsonc" else " # {}, ]"
        return form.format(f"note{next(self.numbers)}")

    def heading(self, indent):
        return f"{indent}{remark[1:]}\n" if (remark := self.remark()) else ""

    def scalar(self, value):
        if "json" not in self.syntax and isinstance(value, str):
            if re.fullmatch(r"[a-z열차][\w 😀]*", value) and value != "null" and self.chance(0.7):
                return value
            if value.isprintable() and self.chance(0.5):
                return "'" + value.replace("'", "''") + "'"
        return json.dumps(value, ensure_ascii=self.chance(0.2) and "😀" not in str(value))

    def members(self, value, place):
        if isinstance(value, dict):
            return [(self.scalar(key) + ":", member, (*place, key)) for key, member in value.items()]
        return [("", member, (*place, index)) for index, member in enumerate(value)]

    def flow(self, value, place, indent):
        if not isinstance(value, dict | list):
            text = self.scalar(value)
        else:
            inner = indent + self.step
            items = [
                key + (key and self.space) + self.flow(member, at, inner)
                for key, member, at in self.members(value, place)
            ]
            comma = "," if items and self.syntax != "json" and self.chance(0.2) else ""
            if self.chance(0.5):
                text = f",{self.space}".join(items) + comma
            else:
                text = self.remark() + "\n"
                for number, item in enumerate(items, 1):
                    text += self.heading(inner) + inner + item + ("," if number < len(items) else comma)
                    text += self.remark() + "\n"
                text += indent
            text = "{" + text + "}" if isinstance(value, dict) else f"[{text}]"
        self.parts[place] = text
        return text

    def block(self, value, place, indent):
        text = ""
        for key, member, at in self.members(value, place):
            if text and not self.is_kept and self.chance(0.3):
                text += "\n"
            text += (
                self.heading(indent) + indent + (key or "-") + self.after_indicator(member, at, indent, key)
            )
        return text

    def after_indicator(self, value, place, indent, key):
        self.is_kept = False
        if (name := self.anchors.get(repr(value))) and self.chance(0.7):
            return f" *{name}{self.remark()}\n"
        name = f"anchor{next(self.numbers)}" if self.chance(0.1) else None
        text, inner = f" &{name}" if name else "", indent + self.step
        if isinstance(value, dict | list) and value and self.chance(0.75):
            if key or name or self.chance(0.1):
                is_indentless = key and isinstance(value, list) and self.chance(0.4)
                text += self.remark() + "\n" + self.block(value, place, indent if is_indentless else inner)
            else:
                text = self.block(value, place, inner)[len(indent) + 1 :]
        elif isinstance(value, str) and value[:1] == "a" and value.replace("\n", "").isprintable():
            self.is_kept = value.endswith("\n\n") or (value.endswith("\n") and self.chance(0.5))
            sign = ">" if "\n" not in value.rstrip("\n") and self.chance(0.5) else "|"
            text += (
                f" {sign}{'+' if self.is_kept else '' if value.endswith(chr(10)) else '-'}{self.remark()}\n"
            )
            text += "".join(f"{inner}{line}\n" if line else "\n" for line in value.splitlines())
        else:
            text += "" if value is None and self.chance(0.5) else " " + self.flow(value, place, inner)
            text += self.remark() + "\n"
        if name:
            self.anchors[repr(value)] = name
        self.parts[place] = text.strip()
        return text
