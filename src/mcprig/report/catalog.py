"""`mcprig inspect`, for a terminal."""

from mcprig.core.catalog import Identity, ListKind, is_read_only
from mcprig.core.documents import Inspection
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text, objects_in
from mcprig.core.protocol import REVISIONS
from mcprig.core.text import clip, count, one_line
from mcprig.report.console import Console
from mcprig.report.terminal import show_server

_LABEL_WIDTH = 14


def show_inspection(console: Console, inspection: Inspection, label: str, *, verbose: bool) -> None:
    if (server := inspection.server) is None:
        return
    show_server(console, [server], label)
    if (supported := inspection.revisions) is not None:
        refused = ", ".join(revision for revision in REVISIONS if revision not in supported)
        _field(console, "revisions", ", ".join(supported) + (f" (not {refused})" if refused else ""))
    _field(console, "capabilities", _capabilities(server) or "none")
    if server.instructions and verbose:
        console.line(("instructions", "dim"))
        console.text(server.instructions, 2)
    elif server.instructions:
        _field(console, "instructions", one_line(server.instructions, 3 * console.width))
    tokens = inspection.tokens
    tools_note = f"  about {tokens.total:,} tokens in every request to a model (estimated)"
    for kind, items, note in (
        (ListKind.TOOLS, inspection.tools, tools_note),
        (ListKind.RESOURCES, inspection.resources, ""),
        (ListKind.TEMPLATES, inspection.resource_templates, ""),
        (ListKind.PROMPTS, inspection.prompts, ""),
    ):
        if items:
            console.line()
            console.line((count(len(items), kind.noun), "bold"), (note, "dim"))
        for item in items:
            name, signature = kind.name_of(item), _signature(kind, item)
            is_tool = kind is ListKind.TOOLS
            notes = _tool_notes(item, tokens.tools.get(name, 0)) if is_tool else as_text(item.get("mimeType"))
            if not verbose:
                signature = clip(signature, max(20, console.width - len(name) - len(notes) - 5))
            console.line("  ", (clip(name, 200), "cyan"), signature, (f"  {notes}", "dim"))
            if description := as_text(item.get("description")).strip():
                console.text(description if verbose else one_line(description, console.width - 6), 6)


def _field(console: Console, name: str, value: str) -> None:
    console.paragraph(value, label=name.ljust(_LABEL_WIDTH))


def _capabilities(server: Identity) -> str:
    def described(name: str, features: JsonObject) -> str:
        offered = [feature for feature, value in features.items() if value is not False]
        return f"{name} ({', '.join(offered)})" if offered else name

    return ", ".join(described(name, as_object(value)) for name, value in server.capabilities.items())


def _signature(kind: ListKind, item: JsonObject) -> str:
    if kind is ListKind.TOOLS:
        schema = as_object(item.get("inputSchema"))
        required = {name for name in as_list(schema.get("required")) if isinstance(name, str)}
        arguments = {name: name in required for name in as_object(schema.get("properties"))}
    elif kind is ListKind.PROMPTS:
        arguments = {
            as_text(argument.get("name")): bool(argument.get("required"))
            for argument in objects_in(item.get("arguments"))
        }
    else:
        return ""
    return f"({', '.join(name + ('' if is_required else '?') for name, is_required in arguments.items())})"


def _tool_notes(tool: JsonObject, tokens: int) -> str:
    is_destructive = as_object(tool.get("annotations")).get("destructiveHint") is True
    hint = "read-only, " if is_read_only(tool) else "destructive, " if is_destructive else ""
    return f"{hint}~{tokens:,} tokens"
