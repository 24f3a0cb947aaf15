"""Does a change break the server's users?"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import structs

from mcprig.actions.history import is_run_name, load_run
from mcprig.actions.inspect import inspect
from mcprig.actions.saved_reports import as_run, report_in
from mcprig.changes.catalogs import catalog_changes
from mcprig.changes.findings import judge_changes, unused_ignores
from mcprig.changes.runs import have_a_test_in_common, lacks_answers, run_changes
from mcprig.changes.specs import spec_changes
from mcprig.core.changes import Change, ChangeList, TokenChange
from mcprig.core.documents import DiffResult, Inspection
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.results import Coverage, Report, Summary, TrialResult, Verdict
from mcprig.core.secrets import redacted
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.engine.context import new_run_id
from mcprig.engine.verdicts import decide
from mcprig.report.wording import change_counts
from mcprig.rules.texts.keys import redactor_of_keys
from mcprig.schemas.tokens import tool_tokens
from mcprig.specs.discover import parse_spec
from mcprig.specs.files import require_supported_format
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.store.records import StoredRun
from mcprig.system.files import is_program

Side = Inspection | Spec | StoredRun | Server
_NOUNS = {Inspection: "a catalog", Server: "a catalog", Spec: "a spec", StoredRun: "a run"}


def read_side(name: str) -> Side:
    """Reads one side of a diff: a saved catalog, a spec, a saved report, or the id of a stored run."""
    if is_run_name(name):
        return load_run(name)
    path = Path(name)
    if path.suffix not in (".json", ".yaml", ".yml") and path.is_file() and is_program(path):
        raise UsageError(
            "it is a program. Save one side with `mcprig inspect --json`, and name the other after --.", name
        )
    return side_in(SpecSource(path, "a catalog from `mcprig inspect --json`, a report or a spec"))


def side_in(source: SpecSource) -> Side:
    document = source.document
    if "kind" not in document:
        return parse_spec(source)
    if document["kind"] != "report":
        return catalog_in(document, source.path)
    report = report_in(document, source.path)
    with suppress(UsageError):
        return load_run(report.run)  # which has all of its frames
    return as_run(report, source.path.as_posix())


def catalog_in(document: JsonObject, path: Path) -> Inspection:
    require_supported_format(document, path)
    try:
        catalog = msgspec.convert(document, Inspection)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a catalog from `mcprig inspect --json`: {error}", str(path)) from error
    if catalog.server is None or catalog.incomplete:
        raise UsageError("it is the catalog of a server that could not be listed whole", str(path))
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
        return _result("specs", spec_changes(old, new), None, settings)
    if isinstance(old, StoredRun) and isinstance(new, StoredRun):
        if not have_a_test_in_common(old, new):
            return _not_compared("runs", Verdict.INCONCLUSIVE, "no test ran in both")
        costs = token_change(old.tools.values(), new.tools.values(), max_tokens)
        result = _result("runs", run_changes(old, new), costs if old.tools and new.tools else None, settings)
        if result.verdict is Verdict.PASSED and (lacks_answers(old) or lacks_answers(new)):
            reason = "no verdict is worse, but a report carries no evidence, so its answers are not known"
            return _not_compared("runs", Verdict.INCONCLUSIVE, reason)
        return result
    catalogs = []
    for side in (old, new):
        catalog = await list_whole(side, settings, listener, stop) if isinstance(side, Server) else side
        if isinstance(catalog, DiffResult):
            return catalog
        assert isinstance(catalog, Inspection)
        catalogs.append(catalog)
    return compare_catalogs(catalogs[0], catalogs[1], settings, max_tokens)


async def list_whole(
    server: Server, settings: RunSettings, listener: Listener, stop: asyncio.Event | None = None
) -> Inspection | DiffResult:
    """The server's catalog, or the result that says why there is none."""
    catalog = await inspect(server, settings, listener, stop, try_revisions=not settings.protocol)
    if catalog.server and not (catalog.incomplete or catalog.interrupted):
        return catalog
    verdict = Verdict.ERROR if catalog.verdict is Verdict.PASSED else catalog.verdict
    result = _not_compared("catalogs", verdict, "the server could not be listed whole")
    result.findings, result.interrupted = catalog.findings, catalog.interrupted
    return result


def compare_catalogs(
    old: Inspection, new: Inspection, settings: RunSettings, max_tokens: int | None
) -> DiffResult:
    old, new = without_keys(old), without_keys(new)
    costs = token_change(old.tools, new.tools, max_tokens)
    return _result("catalogs", catalog_changes(old, new), costs, settings)


def without_keys(catalog: Inspection) -> Inspection:
    """A key in a definition would otherwise reach the repository, or a pull request's diff."""
    introduction = {"instructions": catalog.server and catalog.server.instructions}
    lists = (catalog.tools, catalog.resources, catalog.resource_templates, catalog.prompts)
    keys = redactor_of_keys([introduction, *(item for items in lists for item in items)])
    return redacted(catalog, keys) if keys else catalog


def as_report(difference: DiffResult, file: str | None = None) -> Report:
    """One trial with a finding for each break, which every reporter can write. `file` has the old side."""
    name, changes = f"compare the {difference.compared}", ChangeList(difference.changes, difference.tokens)
    result = TrialResult(
        id=f"diff::{name}",
        case=f"diff::{name}",
        name=name,
        verdict=difference.verdict,
        reason=difference.reason or change_counts(changes),
        changes=None if difference.reason else changes,
    )
    return Report(
        run=new_run_id(),
        command="diff",
        verdict=difference.verdict,
        summary=Summary.of([result]),
        results=[result],
        findings=[structs.replace(finding, trials=[result.id], file=file) for finding in difference.findings],
        suppressed=sum(finding.suppressed for finding in difference.findings),
        coverage=Coverage.empty(),
        interrupted=difference.interrupted,
        notes=difference.notes,
    )


def token_change(old: Iterable[JsonObject], new: Iterable[JsonObject], limit: int | None) -> TokenChange:
    return TokenChange(sum(map(tool_tokens, old)), sum(map(tool_tokens, new)), limit)


def _not_compared(compared: str, verdict: Verdict, reason: str) -> DiffResult:
    return DiffResult(compared=compared, verdict=verdict, reason=reason, breaking=0, changes=[])


def _result(
    compared: str, found: Iterable[Change], tokens: TokenChange | None, settings: RunSettings
) -> DiffResult:
    changes, findings = judge_changes(found, tokens, settings)
    return DiffResult(
        compared=compared,
        verdict=decide(findings, settings).verdict,
        breaking=sum(change.breaking and not change.accepted for change in changes),
        changes=changes,
        tokens=tokens,
        findings=findings,
        notes=unused_ignores(settings.ignore, findings),
    )
