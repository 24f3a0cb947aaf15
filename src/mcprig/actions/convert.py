"""Writes another tool's spec in the native form."""

from pathlib import Path

from mcprig.actions.output import refuse_existing, write_output
from mcprig.core.documents import Written
from mcprig.core.errors import UsageError
from mcprig.specs.convert import to_native
from mcprig.specs.discover import is_moka, spec_in
from mcprig.specs.moka import MokaFile
from mcprig.specs.source import Source
from mcprig.specs.writer import spec_text


def convert(given: Path, output: Path | None, workspace: str | None = None) -> Written:
    """With no `output`, the text is only returned."""
    source, folder = Source(given), output.parent if output else Path()
    if is_moka(source):
        moka = MokaFile(source, workspace)
        origin, document, warnings = "Moka", moka.as_native(folder), moka.spec().notes
    elif (spec := spec_in(source)).is_workbench:
        origin, (document, warnings) = "MCP Workbench", to_native(spec, folder)
    else:
        raise UsageError("it is a native spec already", str(given))
    if output:
        refuse_existing(output, "Name another file with -o.")
    text = spec_text(
        document, f"Converted from {origin}'s format.", as_json=bool(output and output.suffix == ".json")
    )
    if output:
        write_output(output, text)
    return Written(
        kind="convert",
        file=str(output) if output else None,
        text=text,
        tests=len(document["tests"]),
        warnings=warnings,
    )
