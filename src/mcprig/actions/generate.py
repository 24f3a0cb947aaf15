"""A first spec, from a live server."""

import asyncio
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from msgspec import Struct, convert, structs

from mcprig.actions.evals.assertions import suggest_assertions
from mcprig.actions.new_tests import TRIED_ELSEWHERE, NewTestWriter
from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.documents import WrittenSpec
from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.evidence import Exchange, ListEnd, Listing
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan, SuiteConfig, TestCase
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Step, request_of
from mcprig.core.target import Command, Server, ServerFlags
from mcprig.core.text import one_line
from mcprig.drafting.drafts import TODO, DraftTest, drafts_for
from mcprig.drafting.formats import native_tests, skip_reason, workbench_tests
from mcprig.drafting.stability import StableExpectations
from mcprig.engine import RunContext, execute
from mcprig.matchers import Observed
from mcprig.planning.servers import name_server
from mcprig.planning.spec_servers import in_place_of, server_of
from mcprig.specs.discover import read_spec
from mcprig.specs.editing import edited
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec
from mcprig.specs.workbench import API_VERSION
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import content_of, refuse_existing, replace_file

GROUPS = {
    "tools": (ListKind.TOOLS,),
    "resources": (ListKind.RESOURCES, ListKind.TEMPLATES),
    "prompts": (ListKind.PROMPTS,),
}
_COMMENT = "Drafted by mcprig generate. A test with `skip` waits for you."
_NO_SANDBOX_KEY = "it was tried only in the sandbox, which Workbench's format cannot ask for"


class GenerateOptions(Struct, frozen=True, kw_only=True):
    output: Path | None = None  # with none, the text is only returned
    merge: bool = False
    existing: Spec | None = None  # to merge into, in place of the output
    asks_a_model: bool = False  # for more assertions
    overwrite: bool = False
    workbench: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    deep: bool = False
    settings: RunSettings = RunSettings()


class SpecGenerator:
    def __init__(self, naming: ServerFlags, server: Server | None, options: GenerateOptions) -> None:
        """With no `server`, that of the spec which is added to."""
        self._options = options
        self._existing = options.existing
        self._replaced: bytes | None = None  # what was in the file that is overwritten
        self._warnings: list[str] = []
        if options.output and options.merge and options.output.exists():
            self._existing = read_spec(options.output)
        if existing := self._existing:
            _refuse_several_servers(existing)
            self._options = structs.replace(options, settings=options.settings.over(existing.tools))
            server = server and in_place_of(existing, server)
            for named in () if server else existing.servers.values():
                server = named.with_protocol(server_of(existing, named, naming.sandbox))
        elif options.output and options.overwrite:
            with suppress(OSError):  # writing it will say what is wrong
                self._replaced = content_of(options.output)
        elif options.output:
            refuse_existing(options.output, "Add to it with --merge, or name another file with -o.")
        self.server = server or name_server(naming)
        self.new_tests = NewTestWriter(naming, self.server, options.output)
        self._redactor = Redactor(self.server.secrets)

    async def generate(self, listener: Listener, stop: asyncio.Event | None = None) -> WrittenSpec:
        options = self._options
        groups = [group for group in GROUPS if _is_wanted(group, options)]
        kinds = [kind for group in groups for kind in GROUPS[group]]
        report, trials = await self._play(
            [[_trying({"list": kind.name.lower()}) for kind in kinds]], listener, stop
        )
        written = WrittenSpec(
            kind="generate",
            file=None,
            text="",
            tests=0,
            warnings=self._warnings,
            interrupted=report.interrupted,
        )
        if not report.servers or report.interrupted:
            written.verdict, written.findings = (
                report.verdict,
                [finding for finding in report.findings if finding.level is Level.ERROR],
            )
            return written
        drafts = list(drafts_for(catalog := self._catalog(kinds, trials[0]), kinds, options.settings.tools))
        self.new_tests.listed = {*catalog.named(ListKind.TOOLS), *catalog.named(ListKind.PROMPTS)}
        drafts = [draft for draft in _uncovered(drafts, self._existing) if _is_named(draft, options)]
        if options.deep:
            written.calls, written.interrupted = await self._deepen(drafts, listener, stop)
        if options.asks_a_model and not written.interrupted:
            self._warnings += await suggest_assertions(drafts, catalog, stop)
        if not written.interrupted:
            self._write(drafts, written)
        return written

    async def _play(
        self, rounds: list[list[Step]], listener: Listener, stop: asyncio.Event | None
    ) -> tuple[Report, list[list[TrialFinished]]]:
        """Each round has a process of its own, as a later run will."""
        trials: dict[str, list[TrialFinished]] = {str(number): [] for number in range(len(rounds))}

        def keep(event: Event) -> None:
            if isinstance(event, TrialFinished):
                trials[event.session].append(event)
            listener(event)

        suite = SuiteConfig(file="generate", servers={DEFAULT_SERVER: DEFAULT_SERVER}, snapshots="")
        sessions = tuple(
            SessionPlan(
                id=name,
                suite=suite,
                revision=self._options.settings.protocol,
                cases=tuple(map(_as_case, range(len(steps)), steps)),
            )
            for name, steps in zip(trials, rounds, strict=True)
        )
        plan = Plan(sessions=sessions, settings=self._options.settings, jobs=1)
        return await execute(RunContext(plan, {DEFAULT_SERVER: self.server}, stop), keep), list(
            trials.values()
        )

    def _catalog(self, kinds: list[ListKind], trials: list[TrialFinished]) -> Catalog:
        catalog = Catalog()
        for kind, trial in zip(kinds, trials, strict=True):
            listing = next(
                (record for record in trial.evidence if isinstance(record, Listing) and record.kind is kind),
                None,
            )
            if listing and listing.end is ListEnd.COMPLETE:
                catalog.update(kind, self._redactor.data(listing.items))
            elif listing:
                why = f"got {listing.pages[-1].outcome}" if listing.end is ListEnd.FAILED else "never ends"
                self._warnings.append(
                    self._redactor.text(f"{kind.method} {why}, so no {kind.noun} has a test")
                )
            self._note_faults(trial)
        return catalog

    def _note_faults(self, trial: TrialFinished) -> None:
        for finding in trial.findings:
            warning = f"the server breaks {finding.rule}, which will fail tests: {finding.message}"
            if (
                finding.level is Level.ERROR
                and finding.rule in ("stdout-clean", "envelope-valid", "response-id")
                and warning not in self._warnings
            ):
                self._warnings.append(warning)

    async def _deepen(
        self, drafts: list[DraftTest], listener: Listener, stop: asyncio.Event | None
    ) -> tuple[int, bool]:
        """Twice in one process shows counters and clocks. Once in another shows what starts anew."""
        live = [draft for draft in drafts if draft.subject and not draft.skip]
        first = [draft for draft in live for _ in range(1 if draft.is_negative else 2)]
        second = [draft for draft in live if draft.is_read_only and not draft.is_negative]
        rounds = [order for order in (first, second) if order]
        steps = [[_trying(draft.step) for draft in order] for order in rounds]
        report, trials = await self._play(steps, listener, stop)
        if report.interrupted:
            return 0, True
        tries: dict[int, list[TrialFinished]] = {}
        for order, finished in zip(rounds, trials, strict=True):
            for draft, trial in zip(order, finished, strict=True):
                tries.setdefault(id(draft), []).append(trial)
        stability = StableExpectations.for_server(self.server)
        for draft in live:
            self._settle(draft, tries[id(draft)], stability)
        return sum(draft.kind is ListKind.TOOLS for order in rounds for draft in order), False

    def _settle(self, draft: DraftTest, trials: list[TrialFinished], stability: StableExpectations) -> None:
        method, _ = request_of(convert(draft.step, Step))
        exchanges = [
            next(
                (
                    record
                    for record in reversed(trial.evidence)
                    if isinstance(record, Exchange) and record.method == method
                ),
                None,
            )
            for trial in trials
        ]
        tries = [
            Observed(method, self._redactor.data(each.result), self._redactor.data(each.error))
            for each in exchanges
            if each and each.response
        ]
        failed = next((each for each in tries if each.error or each.is_tool_error), None)
        trouble = next(
            (trial.result.reason for trial in trials if trial.result.verdict is not Verdict.PASSED), None
        )
        if len(tries) < len(trials) or any(
            (each.result or {}).get("resultType") == "input_required" for each in tries
        ):
            draft.skip = f"{TODO}: {one_line(trouble or 'it was not answered')}"
        elif draft.is_negative:
            draft.error_kind = ("protocol" if failed.error else "tool") if failed else None
            draft.skip = None if failed else f"{TODO}: the server accepts this call, which its schema forbids"
        elif failed:
            advice = (
                f"give a real value for {draft.guessed_arguments}"
                if draft.guessed_arguments
                else "make it succeed"
            )
            draft.skip = f"{TODO}: {advice}. It failed with: {one_line(failed.text, 120)}"
        else:
            draft.texts = [each.text for each in tries]
            draft.guessed_arguments, draft.expect = None, stability.expectation(tries)
            draft.content_types = sorted(
                set.intersection(*({str(block.get("type")) for block in each.blocks} for each in tries))
            )
            if trouble and trouble not in " ".join(self._warnings):
                self._warnings.append(f"{draft.name}: it will fail until the server is mended: {trouble}")

    def _write(self, drafts: list[DraftTest], written: WrittenSpec) -> None:
        options, existing, output = self._options, self._existing, self._options.output
        if not (drafts or existing):
            written.verdict = Verdict.INCONCLUSIVE
            self._warnings.append("the server lists nothing to test, so no spec was written")
            return
        document = partial(self._document, drafts, written)
        if output and options.merge:
            written.text = change_spec(output, document, _COMMENT)
        elif existing:
            written.text = edited(existing.source, document(existing))
        else:
            written.text = spec_text(document(None), _COMMENT, bool(output and output.suffix == ".json"))
            if output:
                replace_file(output, written.text.encode(), self._replaced)
        written.file = str(output) if output else None
        redact = self._redactor.for_reports.text
        reasons = (f"{draft.name}: {reason}" for draft in drafts if (reason := skip_reason(draft)))
        self._warnings[:] = [*map(redact, (*self._warnings, *reasons)), *self.new_tests.entry.warnings]

    def _document(self, drafts: list[DraftTest], written: WrittenSpec, spec: Spec | None) -> JsonObject:
        """`spec` is the file as it is now, which may have been edited while the server answered."""
        like = spec or self._existing
        if spec:
            _refuse_several_servers(spec)
        drafts, taken = _uncovered(drafts, spec), [case.id for case in spec.tests] if spec else []
        if like and not self.server.is_sandboxed and self.new_tests.is_other_than(like):
            for draft in (draft for draft in drafts if "call" in draft.step and not draft.is_read_only):
                draft.skip = draft.skip or f"{TODO}: {TRIED_ELSEWHERE}"
        if is_workbench := like.is_workbench if like else self._options.workbench:
            for draft in filter(self._needs_the_sandbox, drafts):
                draft.skip = draft.skip or _NO_SANDBOX_KEY
            tests = list(map(self.new_tests.workbench, workbench_tests(drafts, taken)))
        else:
            tests = [self.new_tests.native(test, like) for test in native_tests(drafts, taken)]
        written.tests, written.skipped = len(tests), sum("skip" in test for test in tests)
        written.skipped_calls = sum(bool(skip_reason(draft)) for draft in drafts if "call" in draft.step)
        if spec:
            return spec.with_tests(tests)
        if like:
            return like.source.document | {"tests": tests}
        entry = self.new_tests.entry
        if is_workbench:
            return {"apiVersion": API_VERSION, "server": entry.workbench(), "tests": tests}
        return {"version": 1, "server": entry.native(self._options.settings.protocol), "tests": tests}

    def _needs_the_sandbox(self, draft: DraftTest) -> bool:
        """A workspace's server is confined unasked, so there a read-only mark is trusted as anywhere else."""
        target = self.server.target
        if "call" not in draft.step or not isinstance(target, Command):
            return False
        return target.sandbox or (target.is_confined and not draft.is_read_only)


def _refuse_several_servers(spec: Spec) -> None:
    if len(spec.servers) > 1:
        raise UsageError("it has several servers, so new tests cannot be merged into it", spec.suite.file)


def _uncovered(drafts: list[DraftTest], spec: Spec | None) -> list[DraftTest]:
    """Those that no test of the spec touches, however it has been edited."""
    steps = (step for case in spec.tests for step in case.steps) if spec else ()
    covered = {_touches(step) for step in steps if step.is_request}

    def is_covered(draft: DraftTest) -> bool:
        method, subject = _touches(convert(draft.step, Step))
        if draft.kind is ListKind.TEMPLATES and draft.subject:
            start = draft.subject.partition("{")[0]
            return any(other == method and name.startswith(start) for other, name in covered)
        return (method, subject) in covered

    return [draft for draft in drafts if not is_covered(draft)]


def _trying(step: JsonObject) -> Step:
    return convert(step | {"expect": {"error": {"optional": True}}}, Step)


def _as_case(number: int, step: Step) -> TestCase:
    method, subject = _touches(step)
    return TestCase(id=str(number), name=f"{method} {subject}", line=0, index=number, steps=(step,))


def _touches(step: Step) -> tuple[str, str]:
    method, params = request_of(step)
    return method, str((params or {}).get(SUBJECT_PARAM.get(method, ""), ""))


def _is_wanted(group: str, options: GenerateOptions) -> bool:
    """`include` and `exclude` take the three groups, and globs on names."""
    return group not in options.exclude and (
        group in options.include or not options.include or not GROUPS.keys() >= set(options.include)
    )


def _is_named(draft: DraftTest, options: GenerateOptions) -> bool:
    group = next(group for group, kinds in GROUPS.items() if draft.kind in kinds)

    def hits(globs: tuple[str, ...]) -> bool:
        return group in globs or any(
            fnmatchcase(draft.subject or "", glob) for glob in globs if draft.subject
        )

    return (not options.include or hits(options.include)) and not hits(options.exclude)
