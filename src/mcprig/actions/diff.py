"""Does a change break the server's users?"""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mcprig.actions.history import is_run_name, load_run
from mcprig.actions.inspect import inspect
from mcprig.changes.catalogs import catalog_changes
from mcprig.changes.runs import have_a_test_in_common, run_changes
from mcprig.changes.specs import spec_changes
from mcprig.core.documents import Change, DiffResult, Inspection, TokenChange
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener
from mcprig.core.jsonvalue import JsonObject, as_text
from mcprig.core.results import Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.schemas.tokens import tool_tokens
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import require_supported_format
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.store.records import StoredRun

Side = Inspection | Spec | StoredRun | Server
_NOUNS = {Inspection: "a catalog", Server: "a catalog", Spec: "a spec", StoredRun: "a run"}


def read_side(name: str) -> Side:
    """Reads one side of a diff: a saved catalog, a spec, a saved report, or the id of a stored run."""
    if is_run_name(name):
        return load_run(name)
    path = Path(name)
    if path.suffix not in (".json", ".yaml", ".yml") and path.is_file() and os.access(path, os.X_OK):
        raise UsageError(
            "it is a program. Save one side with `mcprig inspect --json`, and name the other after --.", name
        )
    return side_in(SpecSource(path, "a catalog from `mcprig inspect --json`, a report or a spec"))


def side_in(source: SpecSource) -> Side:
    document, path, name = source.document, source.path, str(source.path)
    if "kind" not in document:
        return parse_spec(source)
    require_supported_format(document, path)
    if document["kind"] == "report":
        return load_run(as_text(document.get("run")))
    try:
        catalog = msgspec.convert(document, Inspection)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a catalog from `mcprig inspect --json`: {error}", name) from error
    if catalog.server is None or catalog.incomplete:
        raise UsageError("it is the catalog of a server that could not be listed whole", name)
    return catalog


async def diff(
    old: Side,
    new: Side,
    settings: RunSettings,
    max_tokens: int | None,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> DiffResult:
    if _NOUNS[type(old)] != _NOUNS[type(new)]:
        raise UsageError(f"{_NOUNS[type(old)]} cannot be compared with {_NOUNS[type(new)]}")
    if isinstance(old, Spec) and isinstance(new, Spec):
        if max_tokens is not None:
            raise UsageError("--max-tokens needs catalogs or runs: a spec does not hold the tools")
        if old.is_workbench != new.is_workbench:
            reason = (
                "the specs are in different formats. Compare the native one with what `mcprig convert` makes"
            )
            return _not_compared("specs", Verdict.INCONCLUSIVE, reason)
        return _result("specs", spec_changes(old, new), None)
    if isinstance(old, StoredRun) and isinstance(new, StoredRun):
        if not have_a_test_in_common(old, new):
            return _not_compared("runs", Verdict.INCONCLUSIVE, "no test ran in both")
        costs = _token_change(old.tools.values(), new.tools.values(), max_tokens)
        return _result("runs", run_changes(old, new), costs if old.tools and new.tools else None)
    catalogs = []
    for catalog in (old, new):
        if isinstance(catalog, Server):
            catalog = await inspect(catalog, settings, listener, stop, try_revisions=not settings.protocol)
        assert isinstance(catalog, Inspection)
        if catalog.server is None or catalog.incomplete or catalog.interrupted:
            verdict = Verdict.ERROR if catalog.verdict is Verdict.PASSED else catalog.verdict
            result = _not_compared("catalogs", verdict, "the server could not be listed whole")
            result.findings, result.interrupted = catalog.findings, catalog.interrupted
            return result
        catalogs.append(catalog)
    before, after = catalogs
    costs = _token_change(before.tools, after.tools, max_tokens)
    return _result("catalogs", catalog_changes(before, after), costs)


def _token_change(old: Iterable[JsonObject], new: Iterable[JsonObject], limit: int | None) -> TokenChange:
    return TokenChange(sum(map(tool_tokens, old)), sum(map(tool_tokens, new)), limit)


def _not_compared(compared: str, verdict: Verdict, reason: str) -> DiffResult:
    return DiffResult(compared=compared, verdict=verdict, reason=reason, breaking=0, changes=[])


def _result(compared: str, unsorted: Iterable[Change], tokens: TokenChange | None) -> DiffResult:
    changes = sorted(unsorted, key=lambda change: not change.breaking)
    breaking = sum(change.breaking for change in changes)
    is_over = tokens is not None and tokens.limit is not None and tokens.new > tokens.limit
    verdict = Verdict.FAILED if breaking or is_over else Verdict.PASSED
    return DiffResult(compared=compared, verdict=verdict, breaking=breaking, changes=changes, tokens=tokens)
