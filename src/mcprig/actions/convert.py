"""Writes another tool's spec in the native form."""

from pathlib import Path

from mcprig.actions.output import refuse_existing, write_output
from mcprig.core.documents import Written
from mcprig.core.errors import UsageError
from mcprig.specs.convert import to_native
from mcprig.specs.discover import read_spec
from mcprig.specs.writer import spec_text


def convert(given: Path, output: Path | None) -> Written:
    """With no `output`, the text is only returned."""
    spec = read_spec(given)
    if not spec.is_workbench:
        raise UsageError("it is a native spec already", str(given))
    if output:
        refuse_existing(output, "Name another file with -o.")
    document, warnings = to_native(spec, output.parent if output else Path())
    text = spec_text(
        document, "Converted from MCP Workbench's format.", as_json=bool(output and output.suffix == ".json")
    )
    if output:
        write_output(output, text)
    return Written(
        kind="convert",
        file=str(output) if output else None,
        text=text,
        tests=len(spec.tests),
        warnings=warnings,
    )
