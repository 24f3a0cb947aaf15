"""Compares two catalogs, and decides which changes would break the server's users."""

from collections.abc import Iterator
from functools import partial

from mcprig.core.catalog import Catalog, Identity, ListKind, required_arguments
from mcprig.core.documents import Change, Inspection
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact, objects_in
from mcprig.core.protocol import Era, era_of
from mcprig.matchers.matcher import text_diff
from mcprig.schemas.compare import ChangeEffect, schema_changes

# A schema breaks users if it rejects input that it accepted, or allows output that it ruled out.
_BREAKING_EFFECTS = {
    "inputSchema": (ChangeEffect.NARROWS, ChangeEffect.UNKNOWN, ChangeEffect.DROPS),
    "outputSchema": (ChangeEffect.WIDENS, ChangeEffect.UNKNOWN, ChangeEffect.DROPS),
}
# Each hint's default, and the value that lets a host take fewer precautions.
_HINTS = {
    "readOnlyHint": (False, True),
    "idempotentHint": (False, True),
    "destructiveHint": (True, False),
    "openWorldHint": (True, None),
}


def catalog_changes(old: Inspection, new: Inspection) -> Iterator[Change]:
    assert old.server is not None
    assert new.server is not None
    yield from _server_changes(old.server, new.server, old.revisions, new.revisions)
    old_catalog, new_catalog = _catalog_of(old), _catalog_of(new)
    for kind in ListKind:
        yield from list_changes(kind, old_catalog.named(kind), new_catalog.named(kind))


def list_changes(
    kind: ListKind, before: dict[str, JsonObject], after: dict[str, JsonObject]
) -> Iterator[Change]:
    added = {name: item for name, item in after.items() if name not in before}
    for name, item in before.items():
        if name in after:
            if item != after[name]:
                yield from _item_changes(kind, name, item, after[name])
        elif new_name := _renamed_to(item, added):
            yield Change(breaking=True, what=kind.noun, subject=name, message=f"it was renamed to {new_name}")
            yield from _item_changes(kind, new_name, item, added.pop(new_name))
        else:
            yield Change(breaking=True, what=kind.noun, subject=name, message="it was removed")
    for name in added:
        yield Change(breaking=False, what=kind.noun, subject=name, message="it was added")


def _catalog_of(inspection: Inspection) -> Catalog:
    catalog = Catalog()
    lists = (inspection.tools, inspection.resources, inspection.resource_templates, inspection.prompts)
    for kind, items in zip(ListKind, lists, strict=True):
        catalog.update(kind, items)
    return catalog


def _server_changes(
    old: Identity, new: Identity, old_revisions: list[str] | None, new_revisions: list[str] | None
) -> Iterator[Change]:
    change = partial(Change, what="server", subject=None)
    if old_revisions is not None and new_revisions is not None:
        for revision in sorted({*old_revisions} ^ {*new_revisions}):
            is_removed = revision in old_revisions
            yield change(
                breaking=is_removed, message=f"it {'no longer' if is_removed else 'now'} speaks {revision}"
            )
    elif old.protocol != new.protocol:
        has_left_legacy = (
            era_of(old.protocol) is Era.LEGACY
            and new_revisions is not None
            and old.protocol not in new_revisions
        )
        yield change(
            breaking=new.protocol < old.protocol or has_left_legacy,
            message=f"its newest revision went from {old.protocol} to {new.protocol}",
        )
    before, after = _features(old), _features(new)
    for feature in sorted(before ^ after):
        if feature.partition(".")[0] in before & after or "." not in feature:
            is_removed = feature in before
            yield change(
                breaking=is_removed, message=f"it {'no longer' if is_removed else 'now'} declares {feature}"
            )
    if old.instructions != new.instructions:
        diff = text_diff(old.instructions or "", new.instructions or "")
        yield change(breaking=False, message="its instructions changed", diff=diff)


def _features(server: Identity) -> set[str]:
    features = {
        name
        for name in server.capabilities
        if server.declares(name) and name not in ("experimental", "extensions")
    }
    inner = {
        f"{name}.{key}"
        for name, value in server.capabilities.items()
        for key, enabled in as_object(value).items()
        if enabled is not False
    }
    return features | inner | {"experimental", "extensions"}


def _renamed_to(item: JsonObject, added: dict[str, JsonObject]) -> str | None:
    """Detects a rename: finds the one added item with the same description, or the same non-empty schema."""
    for field in ("description", "inputSchema"):
        signature = (
            as_object(item.get(field)).get("properties") if field == "inputSchema" else item.get(field)
        )
        matches = [name for name, other in added.items() if signature and other.get(field) == item.get(field)]
        if len(matches) == 1:
            return matches[0]
    return None


def _item_changes(kind: ListKind, name: str, old: JsonObject, new: JsonObject) -> Iterator[Change]:
    change = partial(Change, what=kind.noun, subject=name)
    for field in ("title", "description"):
        old_text, new_text = as_text(old.get(field)), as_text(new.get(field))
        if old_text != new_text:
            yield change(breaking=False, message=f"its {field} changed", diff=text_diff(old_text, new_text))
    if old.get("mimeType") != new.get("mimeType"):
        yield change(
            breaking="mimeType" in old,
            message=f"its MIME type went from {old.get('mimeType', 'none')} to {new.get('mimeType', 'none')}",
        )
    if kind is ListKind.TOOLS:
        yield from _tool_schema_changes(name, old, new)
        for hint, (default, safe_value) in _HINTS.items():
            before, after = (as_object(tool.get("annotations")).get(hint, default) for tool in (old, new))
            is_irrelevant = hint != "readOnlyHint" and any(
                as_object(tool.get("annotations")).get("readOnlyHint") for tool in (old, new)
            )
            if before != after:
                yield change(
                    breaking=before == safe_value and not is_irrelevant,
                    message=f"{hint} went from {compact(before)} to {compact(after)}",
                )
    elif kind is ListKind.PROMPTS:
        for difference in schema_changes(_arguments_schema(old), _arguments_schema(new)):
            yield change(
                breaking=difference.effect in _BREAKING_EFFECTS["inputSchema"],
                message=f"argument {difference.path}: {difference.message}",
                diff=difference.texts and text_diff(*difference.texts),
            )


def _tool_schema_changes(name: str, old: JsonObject, new: JsonObject) -> Iterator[Change]:
    change = partial(Change, what="tool", subject=name)
    for field, breaks in _BREAKING_EFFECTS.items():
        if (field in old) != (field in new):
            yield change(
                breaking=field in old, message=f"its {field} was {'removed' if field in old else 'added'}"
            )
            continue
        for difference in schema_changes(as_object(old.get(field)), as_object(new.get(field))):
            where = f"{field.removesuffix('Schema')} {difference.path}".strip()
            yield change(
                breaking=difference.effect in breaks,
                message=f"{where}: {difference.message}",
                diff=difference.texts and text_diff(*difference.texts),
            )


def _arguments_schema(prompt: JsonObject) -> JsonObject:
    described = {
        as_text(argument.get("name")): {"description": as_text(argument.get("description"))}
        for argument in objects_in(prompt.get("arguments"))
    }
    return {"type": "object", "properties": described, "required": required_arguments(prompt)}
