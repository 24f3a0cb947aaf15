"""Does the server survive inputs that its author did not think of?"""

import asyncio
import random
from pathlib import Path

from msgspec import Struct, structs

from mcprig.actions.new_tests import NewTestWriter
from mcprig.actions.stored_run import execute_and_store
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import DEFAULT_SERVER, FuzzCase, Plan, ProbeCase, SessionPlan
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import Report, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.core.templates import escaped
from mcprig.core.text import count
from mcprig.engine import RunContext
from mcprig.planning.spec_servers import in_place_of
from mcprig.specs.discover import read_spec
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec


class FuzzOptions(Struct, frozen=True, kw_only=True):
    only: tuple[str, ...] = ()  # globs on the tools' names
    examples: int = 200
    seed: int | None = None
    max_time: float | None = None
    save: Path | None = None
    settings: RunSettings = RunSettings()


async def fuzz(
    naming: ServerFlags,
    server: Server,
    options: FuzzOptions,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> Report:
    if options.save and options.save.exists():
        _refuse_unsuitable(spec := read_spec(options.save))  # before the run, not after it
        server = in_place_of(spec, server)
        options = structs.replace(options, settings=options.settings.over(ToolPolicy(deny=spec.tools.deny)))
    seed = random.randrange(10**6) if options.seed is None else options.seed
    case = FuzzCase(options.only, options.examples, seed, options.max_time)
    session = SessionPlan(
        id="fuzz", cases=(ProbeCase("open"), ProbeCase("lists"), case), revision=options.settings.protocol
    )
    plan = Plan(command="fuzz", sessions=(session,), settings=options.settings)
    found: list[Finding] = []

    def collect(event: Event) -> None:
        if isinstance(event, TrialFinished):
            found.extend(event.findings)  # the report's are merged, and each tool has a case of its own
        listener(event)

    report = await execute_and_store(RunContext(plan, {DEFAULT_SERVER: server}, stop), server.label, collect)
    listed = [result.name.removeprefix("fuzz ") for result in report.results] + report.coverage.tools.unused
    for glob in options.only if report.servers and not report.interrupted else ():
        if not any(map(FuzzCase((glob,)).takes, listed)):
            raise UsageError(f"--tool: the server lists no tool {glob!r}.{did_you_mean(glob, listed)}")
    if options.save:
        report.notes += _save(
            found, options.save, NewTestWriter(naming, server, options.save), report, options
        )
    return report


def _refuse_unsuitable(spec: Spec) -> None:
    if spec.is_workbench or len(spec.servers) > 1:
        raise UsageError("--save adds only to a native spec with one server", spec.suite.file)


def _save(
    found: list[Finding], path: Path, new: NewTestWriter, report: Report, options: FuzzOptions
) -> list[str]:
    """Returns what the user should know."""
    tests: dict[str, JsonObject] = {}
    for finding in found:
        is_worth_it = (
            finding.level is not Level.INFO and finding.blame is Blame.SERVER and not finding.suppressed
        )
        name = f"{finding.subject or 'the server'}: {finding.rule} {finding.fingerprint[:6]}"
        if is_worth_it and finding.steps:
            steps = finding.steps[0] if len(finding.steps) == 1 else {"steps": finding.steps}
            tests[name] = escaped({"name": name, "description": finding.message, "tags": ["fuzz"]}) | steps
    added: list[JsonObject] = []
    may_write = options.settings.tools.mode is ToolMode.RUN or bool(options.settings.tools.allow)

    def document(spec: Spec | None) -> JsonObject:
        added[:] = (new.native(test, spec, may_write) for test in tests.values())
        if spec is None:
            return {"version": 1, "server": new.entry.native(options.settings.protocol), "tests": added}
        _refuse_unsuitable(spec)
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
    return new.entry.warnings
