"""Writes another tool's spec in the native form."""

from pathlib import Path
from typing import Any

from mcprig.core.credentials import MIN_DISTINCTIVE_LENGTH, is_secret_name
from mcprig.core.documents import WrittenSpec
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.spellings import reads_as_words
from mcprig.drafting.references import VariableReferences, unset_variables_warning
from mcprig.specs.convert import to_native
from mcprig.specs.discover import is_moka, parse_spec
from mcprig.specs.moka import MokaFile
from mcprig.specs.source import SpecSource
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import create_file, refuse_existing


def convert(given: Path, output: Path | None, workspace: str | None = None) -> WrittenSpec:
    """If `output` is None, the text is only returned."""
    source, folder = SpecSource(given), output.parent if output else Path()
    if is_moka(source):
        moka = MokaFile(source, workspace)
        origin, document, warnings = "Moka", moka.as_native(folder), moka.spec().notes
    elif (spec := parse_spec(source)).is_workbench:
        origin, (document, warnings) = "MCP Workbench", to_native(spec, folder)
    else:
        raise UsageError("it is a native spec already", str(given))
    if output:
        refuse_existing(output, "Name another file with -o.")
    references = VariableReferences({})
    document = _with_references(document, references)
    warnings = [*warnings, *filter(None, [unset_variables_warning(references.unset(document))])]
    as_json = bool(output and output.suffix == ".json")
    text = spec_text(document, f"Converted from {origin}'s format.", as_json)
    if output:
        create_file(output, text)
    file = output.as_posix() if output else None
    return WrittenSpec(kind="convert", file=file, text=text, tests=len(document["tests"]), warnings=warnings)


def _with_references(document: JsonObject, references: VariableReferences) -> JsonObject:
    """Replaces secrets with variables: the other tool's file may be private, but a spec gets committed."""

    def in_entry(owner: str, entry: JsonObject) -> JsonObject:
        changed: JsonObject = {}
        for key, value in entry.items():
            if key in ("env", "headers"):
                changed[key] = {
                    name: references.in_value(name, as_words(item), key == "env")
                    for name, item in value.items()
                }
            elif key == "api_key":
                changed[key] = references.in_value(f"{owner} api key", value)
            elif key == "command":
                changed[key] = references.in_argv(value)
            elif key in ("url", "base_url"):
                changed[key] = references.in_argv([value])[0]
        return entry | changed

    changed = {"server": in_entry("server", document["server"])} if "server" in document else {}
    for key in document.keys() & {"servers", "models"}:
        changed[key] = {name: in_entry(name, entry) for name, entry in document[key].items()}
    given = {
        value: name
        for name, value in references.values.items()
        if len(value) >= MIN_DISTINCTIVE_LENGTH and (is_secret_name(name) or not reads_as_words(value))
    }

    def in_tests(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key in ("id", "name") else in_tests(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(in_tests, value))
        return references.in_text(value, given) if isinstance(value, str) else value

    return document | changed | {"tests": in_tests(document["tests"])}
