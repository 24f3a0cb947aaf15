"""Reads the script of a scripted model."""

from pathlib import Path

from mcprig.models.script import ModelScript
from mcprig.specs.expect_checks import regex_problems
from mcprig.specs.source import SpecSource


def read_script(path: Path) -> ModelScript:
    source = SpecSource(path, "a model's script: a mapping with `replies`")
    script = source.convert(source.document, ModelScript)
    for index, rule in enumerate(script.replies):
        for key in ("when", "model", "system", "offered"):
            source.raise_first(regex_problems(getattr(rule, key) or "", (key,)), ("replies", index))
    return script
