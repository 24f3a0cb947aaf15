"""Reads the script of a scripted model."""

import re
from pathlib import Path

from mcprig.models.script import ModelScript
from mcprig.specs.source import Source


def read_script(path: Path) -> ModelScript:
    source = Source(path, "a model's script: a mapping with `replies`")
    script = source.convert(source.document, ModelScript)
    for index, part in enumerate(script.replies):
        for key in ("when", "model", "system", "offered"):
            try:
                re.compile(getattr(part, key) or "")
            except (re.error, RecursionError, OverflowError, ValueError) as error:
                raise source.error(
                    f"the regular expression is not valid: {error}", ("replies", index, key)
                ) from None
    return script
