"""Reads the script of a scripted model."""

from pathlib import Path

from mcprig.models.script import ModelScript
from mcprig.specs.source import SpecSource
from mcprig.specs.step_checks import regex_faults


def read_script(path: Path) -> ModelScript:
    source = SpecSource(path, "a model's script: a mapping with `replies`")
    script = source.convert(source.document, ModelScript)
    for index, part in enumerate(script.replies):
        for key in ("when", "model", "system", "offered"):
            for place, fault in regex_faults(getattr(part, key) or "", ("replies", index, key)):
                raise source.error(fault, place)
    return script
