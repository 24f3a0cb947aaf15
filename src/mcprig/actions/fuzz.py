"""Does the server survive inputs that its author did not think of?"""

import asyncio
import random
from pathlib import Path

from msgspec import Struct, structs

from mcprig.actions.failing_tools import FailingTools
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.new_tests import NewTestWriter, require_single_server_native
from mcprig.actions.stored_run import execute_and_store
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.events import Listener
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import DEFAULT_SERVER, FuzzCase, Plan, ProbeCase, SessionPlan
from mcprig.core.policy import ToolPolicy
from mcprig.core.results import Report, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.text import count
from mcprig.engine import RunContext
from mcprig.planning.spec_servers import in_place_of
from mcprig.planning.upstreams import deepened
from mcprig.specs.discover import read_spec
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec

_UNAVAILABLE = {"request": "*", "reply": {"status": 503}}
_CANNOT_SAVE = "--save adds only to a native spec with one server"


class FuzzOptions(Struct, frozen=True, kw_only=True):
    only: tuple[str, ...] = ()  # globs on the tools' names
    examples: int = 200
    seed: int | None = None
    max_time: float | None = None
    save: Path | None = None
    deep: bool = False
    settings: RunSettings = RunSettings()


async def fuzz(
    server_flags: ServerFlags,
    server: Server,
    options: FuzzOptions,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> Report:
    notes: list[str] = []
    if options.deep:
        server, settings, notes = deepened(server, options.settings)
        options = structs.replace(options, settings=settings)
    if options.save and options.save.exists():
        spec = read_spec(options.save)
        require_single_server_native(spec, _CANNOT_SAVE)  # before the run, not after it
        server = in_place_of(spec, server)
        options = structs.replace(options, settings=options.settings.over(ToolPolicy(deny=spec.tools.deny)))
    seed = random.randrange(10**6) if options.seed is None else options.seed
    case = FuzzCase(options.only, options.examples, seed, options.max_time)
    cases = (ProbeCase("open"), ProbeCase("lists"), case, ProbeCase("upstream-urls"), ProbeCase("upstream"))
    session = SessionPlan(id="fuzz", cases=cases, revision=options.settings.protocol)
    plan = Plan(command="fuzz", sessions=(session,), settings=options.settings)
    findings: list[Finding] = []  # the report merges its findings, but each tool needs a test of its own
    run = RunContext(plan, {DEFAULT_SERVER: server}, stop)
    failing = FailingTools(run.redactor)
    collect = on_each_trial(
        lambda trial: findings.extend(trial.findings), on_each_trial(failing.add, listener)
    )
    report = await execute_and_store(
        run, server.label, collect, amend=lambda report: report.notes.extend([*notes, *failing.warnings()])
    )
    fuzzed = (result.name for result in report.results if result.name.startswith("fuzz "))
    listed = [name.removeprefix("fuzz ") for name in fuzzed] + report.coverage.tools.unused
    unmatched = [glob for glob in options.only if not any(map(FuzzCase((glob,)).selects, listed))]
    if unmatched and report.servers and not report.interrupted:
        glob = unmatched[0]
        raise UsageError(f"--tool: the server lists no tool {glob!r}.{did_you_mean(glob, listed)}")
    if options.save:
        writer = NewTestWriter(server_flags, server, options.save, options.settings)
        report.notes += _save(findings, options.save, writer, report, options)
    return report


def _save(
    findings: list[Finding], path: Path, writer: NewTestWriter, report: Report, options: FuzzOptions
) -> list[str]:
    """Adds a test for each finding to the spec. Returns warnings for the user."""
    tests: dict[str, JsonObject] = {}
    for finding in findings:
        is_server_fault = finding.blame is Blame.SERVER and finding.level is not Level.INFO
        name = f"{finding.subject or 'the server'}: {finding.rule} {finding.fingerprint[:6]}"
        if is_server_fault and finding.steps and not finding.suppressed:
            steps = finding.steps[0] if len(finding.steps) == 1 else {"steps": finding.steps}
            tests[name] = escaped({"name": name, "description": finding.message, "tags": ["fuzz"]}) | steps
            tests[name] |= {"upstream": [_UNAVAILABLE]} if finding.upstream else {}
    added: list[JsonObject] = []
    may_write = options.settings.tools.allows_writing

    def document(spec: Spec | None) -> JsonObject:
        added[:] = (writer.native(test, spec, may_write) for test in tests.values())
        if spec is None:
            return {"version": 1, **writer.entry.header(options.settings), "tests": added}
        require_single_server_native(spec, _CANNOT_SAVE)
        taken = {case.id for case in spec.tests}
        added[:] = (test for test in added if test["name"] not in taken)
        return spec.with_tests(added)

    try:
        if tests:
            change_spec(path, document, "Found by mcprig fuzz.")
    except UsageError as error:
        report.verdict = Verdict.ERROR if report.verdict is Verdict.PASSED else report.verdict
        return [str(error)]
    if added and report.fuzzing:
        report.fuzzing.saved = f"{count(len(added), 'test')} saved in {path}"
    return writer.entry.warnings
