"""Converts a spec from MCP Workbench's format to the native one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from mcprig.core.jsonvalue import JsonObject, as_list, compact
from mcprig.core.protocol import LEGACY
from mcprig.core.steps import WorkbenchStep
from mcprig.core.templates import escaped
from mcprig.matchers import workbench_paths
from mcprig.matchers.workbench import expects_protocol_error
from mcprig.specs.spec import Spec
from mcprig.system.paths import relative_path

_OUTCOME_KINDS = ("status", "protocolError", "executionError", "outputSchemaValid", "snapshot")


def to_native(spec: Spec, folder: Path) -> tuple[JsonObject, list[str]]:
    """Returns the native document for a file in `folder`, and warnings for the user."""
    (named,) = spec.servers.values()
    server = msgspec.to_builtins(named.entry)
    if named.entry.command:  # Workbench's paths start at the current folder, and ours at the spec
        cwd = relative_path(Path(named.entry.cwd or "").absolute(), folder.absolute())
        server = {key: value for key, value in (server | {"cwd": cwd}).items() if value != "."}
    if named.offer not in (None, LEGACY[-1]):
        server["protocol"] = named.offer
    script = spec.script
    warnings: list[str] = []
    client = {
        "roots": script.roots,
        "sampling": script.sampling,
        "elicitation": script.elicitation,
        "capabilities": script.capabilities or None,
    }
    client["info"] = script.info if (spec.source.document.get("client") or {}).get("clientInfo") else None
    tests = []
    for case, raw in zip(spec.tests, spec.source.document["tests"], strict=True):
        (step,) = case.steps
        assert isinstance(step, WorkbenchStep)
        names = (
            {"id": case.id, "name": str(raw["description"])} if raw.get("description") else {"name": case.id}
        )
        expect = _expect(step, case.id, warnings)
        test = {"tags": list(case.tags), "skip": bool(case.skip), **_action(step, expect), "expect": expect}
        tests.append(names | escaped({key: value for key, value in test.items() if value}))
    client = {key: value for key, value in client.items() if value is not None}
    document = {"version": 1, "server": server} | ({"client": client} if client else {})
    return document | {"tests": tests}, warnings


def _action(step: WorkbenchStep, expect: JsonObject) -> JsonObject:
    params = step.arguments if isinstance(step.arguments, dict) else {}
    if step.request == "tools/call":
        may_be_unknown = "error" in expect and not expect["error"].get("optional")
        return {"call": params["name"], "with": params["arguments"], "unlisted": may_be_unknown}
    if step.request == "resources/read":
        return {"read": params["uri"]}
    arguments = params.get("arguments", {})
    if step.request == "prompts/get" and all(isinstance(value, str) for value in arguments.values()):
        return {"prompt": params["name"], "with": arguments}
    is_list = step.request in ("tools/list", "resources/list", "prompts/list")
    if is_list and not params and "ursor" not in compact(step.assertions):  # cursor or nextCursor
        return {"list": str(step.request).partition("/")[0]}
    return {"request": step.request, "with": params}


def _expect(step: WorkbenchStep, name: str, warnings: list[str]) -> JsonObject:
    expect: JsonObject = {}
    is_error = next((each["equals"] for each in step.assertions if each["kind"] == "executionError"), None)
    if expects_protocol_error(step.assertions):
        expect["error"] = {"kind": "protocol"}
    elif is_error:
        expect["error"] = {"kind": "tool"}
    elif is_error is None and step.request == "tools/call":
        expect["error"] = {"kind": "tool", "optional": True}
    checks: dict[str, list[JsonObject]] = {}
    for assertion in step.assertions:
        if assertion["kind"] == "snapshot":
            ignored = [workbench_paths.parse(path) for path in as_list(assertion.get("ignorePaths"))]
            masks, unmasked = _masks(ignored, step.request in ("tools/call", "resources/read"))
            expect["snapshot"] = {"mask": masks} if masks else True
            note = (
                f" Hide what changes in {', '.join(unmasked)} with `mask` or `mask_text`." if unmasked else ""
            )
            warnings.append(f"{name}: record its snapshot again with `mcprig run --update-snapshots`.{note}")
        elif assertion["kind"] == "outputSchemaValid" and not assertion.get("equals", True):
            warnings.append(f"{name}: a result that breaks its outputSchema now fails. Mark the test xfail.")
        elif assertion["kind"] not in _OUTCOME_KINDS:
            for path, check in _path_check(assertion):
                checks.setdefault(path, []).append(check)
    if checks:
        expect["result"] = {
            path: each[0] if len(each) == 1 else {"all": each} for path, each in checks.items()
        }
    return expect


def _masks(ignored: list[list[workbench_paths.Segment]], has_blocks: bool) -> tuple[list[str], list[str]]:
    """Returns our masks, which are relative to a result's data, and the paths that lie outside that data."""
    inside = [path[1:] for path in ignored if path[:1] == ["structuredContent"] and path[1:]]
    outside = [path for path in ignored if path[1:] not in inside and path[:1] != ["_meta"]]
    masks, unmasked = (
        (inside, outside) if has_blocks else ([path for path in ignored if path[:1] != ["_meta"]], [])
    )
    return list(map(_json_path, masks)), list(map(_json_path, unmasked))


def _path_check(assertion: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    kind = assertion["kind"]
    if kind == "contentType":
        check: JsonObject = {"exists": True}
        if "equals" in assertion:
            check = {"each": {"equals": assertion["equals"]}}
        elif "contains" in assertion:
            check = {"contains": assertion["contains"]}
        yield "$.content[*].type", check
        return
    pieces = workbench_paths.parse(assertion.get("path", ""))
    is_length = pieces[-1:] == ["length"]
    pieces = pieces[:-1] if is_length else pieces
    if kind not in ("jsonpath", "contains"):  # these look at the first match only
        pieces = [0 if piece is None else piece for piece in pieces]
    check = _comparison(assertion, is_many=None in pieces)
    yield _json_path(pieces), {"length": check} if is_length and "exists" not in check else check


def _comparison(assertion: JsonObject, is_many: bool) -> JsonObject:
    kind = assertion["kind"]
    if kind in ("equals", "schema"):
        return {kind: assertion["value" if kind == "equals" else kind]}
    if kind == "notEmpty":
        return {"empty": False}
    if kind == "count":
        names = {"equals": "equals", "min": "gte", "max": "lte"}
        bounds = {native: assertion[key] for key, native in names.items() if key in assertion}
        return {"type": "array", "length": bounds}
    operators = (key for key in ("equals", "contains", "matches") if key in assertion)
    operator = "value" if kind == "contains" else next(operators, None)
    if operator is None or (assertion[operator] == "" and operator != "equals"):
        return {"exists": True}
    value: Any = assertion[operator]
    if operator == "equals":
        is_one_match = is_many and (not isinstance(value, list) or len(value) == 1)
        return {"equals": [value] if is_one_match else value}
    name = "contains" if isinstance(value, str) or kind == "contains" else "equals"
    if operator == "matches":
        name = "matches"
    return {"some": {name: value}} if is_many else {name: value}


def _path_segment(piece: workbench_paths.Segment) -> str:
    if piece is None:
        return "[*]"
    if str(piece).isdecimal():
        return f"[{piece}]"
    return f".{piece}" if str(piece).isidentifier() else f"[{compact(piece)}]"


def _json_path(pieces: list[workbench_paths.Segment]) -> str:
    return "$" + "".join(map(_path_segment, pieces))
