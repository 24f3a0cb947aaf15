"""Drafts a first spec from a live server."""

import asyncio
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct, convert, structs

from mcprig.actions.evals.assertions import suggest_assertions
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.new_tests import TRIED_ELSEWHERE, NewTestWriter
from mcprig.actions.run import PreparedRun
from mcprig.core.catalog import Catalog, ListKind
from mcprig.core.client_script import ClientScript
from mcprig.core.credentials import merged
from mcprig.core.documents import WrittenSpec
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.evidence import Exchange, ListEnd, Listing, stderr_in
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan, SuiteConfig, TestCase
from mcprig.core.policy import ALL_TOOLS
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.settings import RunSettings
from mcprig.core.steps import Step, request_of
from mcprig.core.target import Server, ServerFlags, command_of
from mcprig.core.text import one_line, without_colour
from mcprig.core.upstream import UpstreamMode
from mcprig.drafting.drafts import TODO, DraftTest, drafts_for
from mcprig.drafting.formats import expects_a_value, native_tests, skip_reason, workbench_tests
from mcprig.drafting.selection import (
    GROUPS,
    includes_draft,
    includes_group,
    refuse_unmatched,
    target_of,
    uncovered,
)
from mcprig.drafting.stability import StableExpectations
from mcprig.drafting.workbench_values import name_assertions, value_assertions
from mcprig.engine import RunContext, execute
from mcprig.matchers import Observed
from mcprig.planning.run_options import RunOptions
from mcprig.planning.selection import TestSelection
from mcprig.planning.servers import name_server
from mcprig.planning.spec_servers import (
    helper_secrets,
    in_place_of,
    is_server_of,
    require_variables,
    server_of,
)
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.rules.runtime_errors import (
    UNDEFINED_NAME,
    bug_in_place_of_refusal,
    logged_exception,
    plain_bug,
    refused_output,
    unset_variable,
)
from mcprig.rules.tool_results import is_sdk_rejection
from mcprig.specs.discover import read_spec
from mcprig.specs.editing import edited
from mcprig.specs.saving import change_spec
from mcprig.specs.spec import Spec
from mcprig.specs.workbench import API_VERSION
from mcprig.specs.writer import spec_text
from mcprig.store.user_files import content_of, refuse_existing, replace_file

_COMMENT = "Drafted by mcprig generate. A test with `skip` waits for you."
_FRAMING_RULES = ("stdout-clean", "envelope-valid", "response-id")
_NO_VALUE = "it expects no value, since its result has no text or data that is sure to stay the same"
_FIXTURE_STEPS = ("setup", "teardown", "before_each", "after_each")
_NO_SANDBOX_KEY = "it was tried only in the sandbox, which Workbench's format cannot ask for"


class GenerateOptions(Struct, frozen=True, kw_only=True):
    output: Path | None = None  # if None, the text is only returned
    merge: bool = False
    existing: Spec | None = None  # a spec to merge into, in place of the output file
    suggests_assertions: bool = False  # to suggest more assertions
    overwrite: bool = False
    workbench: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    deep: bool = False
    new_keys: JsonObject = {}  # for a native spec that lacks them
    settings: RunSettings = RunSettings()


class SpecGenerator:
    def __init__(self, server_flags: ServerFlags, server: Server | None, options: GenerateOptions) -> None:
        """If `server` is None, the server of the existing spec is used."""
        self._options = options
        self._existing = options.existing
        self._named_tools = options.settings.tools.narrowing().over(ALL_TOOLS)  # for a spec's setup
        self._replaced: bytes | None = None  # what was in the file that is overwritten
        self._warnings: list[str] = []
        self._valueless: list[DraftTest] = []  # tried, with nothing stable in their results
        if options.output and options.merge and options.output.exists():
            self._existing = read_spec(options.output)
        if existing := self._existing:
            _require_one_server(existing)
            self._options = structs.replace(options, settings=options.settings.over(existing.tools))
            if server:
                server = in_place_of(existing, server)
            elif named := next(iter(existing.servers.values()), None):
                server = named.with_protocol(server_of(existing, named, server_flags.sandbox))
        elif options.output and options.overwrite:
            with suppress(OSError):  # writing it will say what is wrong
                self._replaced = content_of(options.output)
        elif options.output:
            refuse_existing(options.output, "Add to it with --merge, or name another file with -o.")
        self.server = server or name_server(server_flags)
        self.new_tests = NewTestWriter(server_flags, self.server, options.output, options.settings)
        self._suite = SuiteConfig(file="generate", servers={DEFAULT_SERVER: DEFAULT_SERVER}, snapshots="")
        if existing:
            self._take_fixtures(existing)
        self._redactor = Redactor(self.server.secrets)
        self._sandbox = server_flags.sandbox
        self._records = options.settings.upstream.mode is UpstreamMode.RECORD
        self._new_tests: list[str] = []
        if options.workbench and options.settings.upstream.stands_in():
            raise UsageError("MCP Workbench's format has no upstream. Use the native one.")
        if self._records:
            self._require_recordable()

    def _require_recordable(self) -> None:
        options, existing = self._options, self._existing
        if not (options.deep and options.output):
            raise UsageError("--upstream record needs --depth deep, and a file to write")
        if existing and not (existing.suite.upstream and existing.suite.upstream.entry.cassette):
            message = (
                "it has no `upstream: {cassette: true}`. Add that, and record its tests with `mcprig run`."
            )
            raise UsageError(message, existing.suite.file)

    def run_options(self) -> RunOptions:
        """For a run of the spec that was written, which calls no tool that the drafts were kept from."""
        assert self._options.output is not None
        settings, variables = self._options.settings, self.new_tests.entry.references.values
        is_spec_server = is_server_of(read_spec(self._options.output), self.server, variables)
        tools = structs.replace(settings.tools.narrowing(), rate=settings.tools.rate)
        return RunOptions(
            server=None if is_spec_server else self.server,
            settings=RunSettings(limits=settings.limits, tools=tools),
            sandbox=self._sandbox,
            restricts_named_calls=True,
            variables=variables,
        )

    async def _record(self, written: WrittenSpec, listener: Listener, stop: asyncio.Event | None) -> None:
        """A cassette is known by its test's name, so the new tests run once more, now that they have one."""
        options = self.run_options()
        options = structs.replace(
            options,
            settings=structs.replace(options.settings, upstream=self._options.settings.upstream),
            selection=TestSelection(ids=self._new_tests),
        )
        report = await PreparedRun([str(self._options.output)], options).execute(listener, stop)
        written.interrupted = report.interrupted
        unpassed = (each for each in report.results if each.verdict not in (Verdict.PASSED, Verdict.SKIPPED))
        self._warnings += [
            *report.notes,
            *(f"{each.name}: while it was recorded, {each.reason}" for each in unpassed),
        ]

    def _take_fixtures(self, spec: Spec) -> None:
        """The drafts are tried as `run` will run them, or they would expect what another state gave."""
        suite, no_steps = spec.suite, dict.fromkeys(_FIXTURE_STEPS, ())
        has_steps = any(getattr(suite, key) for key in _FIXTURE_STEPS)
        if not self._options.deep:
            suite = structs.replace(suite, **no_steps)
        elif has_steps and not self.server.is_sandboxed and self.new_tests.is_other_than(spec):
            suite = structs.replace(suite, **no_steps)
            self._warnings.append("the spec's setup was not run, since it is meant for the spec's own server")
        if _has_fixtures(suite):
            secrets = (
                require_variables(spec, spec.variables, os.environ),
                helper_secrets(spec, [], os.environ),
            )
            self.server = structs.replace(self.server, secrets=merged(self.server.secrets, *secrets))
        servers = dict.fromkeys(spec.servers or [DEFAULT_SERVER], DEFAULT_SERVER)
        self._suite = structs.replace(suite, servers=servers, isolate=False)

    async def generate(self, listener: Listener, stop: asyncio.Event | None = None) -> WrittenSpec:
        options = self._options
        groups = [group for group in GROUPS if includes_group(group, options.include, options.exclude)]
        if not groups:
            raise UsageError("tools, resources and prompts are all left out, so there is nothing to draft")
        kinds = [kind for group in groups for kind in GROUPS[group]]
        steps = [_allowing_errors({"list": kind.name.lower()}) for kind in kinds]
        report, trials = await self._run_steps([steps], listener, stop)
        written = WrittenSpec(kind="generate", file=None, text="", tests=0, warnings=self._warnings)
        # A service or a setup that fails does so in the first trial.
        is_undecided = any(
            each.result.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE) for each in trials[0][:1]
        )
        if not report.servers or report.interrupted or (is_undecided and _has_fixtures(self._suite)):
            written.verdict, written.interrupted = report.verdict, report.interrupted
            written.findings = [
                # Its steps are in no file, so there is no line to point at, and no test to run again.
                structs.replace(finding, file=None, line=None, reproduce="")
                for finding in report.findings
                if finding.level is Level.ERROR
            ]
            return written
        drafts = list(drafts_for(catalog := self._catalog(kinds, trials[0]), kinds, options.settings.tools))
        self.new_tests.listed = {*catalog.named(ListKind.TOOLS), *catalog.named(ListKind.PROMPTS)}
        if not self._warnings:  # a list that failed may hold what was asked for
            refuse_unmatched(drafts, options.include)
        drafts = [
            draft
            for draft in uncovered(drafts, self._existing)
            if includes_draft(draft, options.include, options.exclude)
        ]
        if options.deep:
            # A test in Workbench's format reads only a list's first page.
            whole = {each.kind for trial in trials[0] for each in _listings(trial) if len(each.pages) == 1}
            named_on_one_page = whole & {ListKind.TOOLS, ListKind.PROMPTS}
            for draft in drafts:
                if draft.subject is None and draft.kind in named_on_one_page:
                    draft.workbench_values = name_assertions(draft.kind, catalog.named(draft.kind))
            written.calls, written.interrupted = await self._try_drafts(drafts, listener, stop)
        if options.suggests_assertions and not written.interrupted:
            self._warnings += await suggest_assertions(drafts, catalog, stop)
        if not written.interrupted:
            self._write(drafts, written)
        if self._records and written.file and self._new_tests:
            await self._record(written, listener, stop)
        return written

    async def _run_steps(
        self, rounds: list[list[Step]], listener: Listener, stop: asyncio.Event | None
    ) -> tuple[Report, list[list[TrialFinished]]]:
        """Each round has a process of its own, as a later run will."""
        trials: dict[str, list[TrialFinished]] = {str(number): [] for number in range(len(rounds))}

        collect = on_each_trial(lambda trial: trials[trial.session].append(trial), listener)
        sessions = tuple(
            SessionPlan(
                id=name,
                suite=self._suite,
                script=self._existing.script if self._existing else ClientScript(),
                revision=self._options.settings.protocol,
                cases=tuple(map(_as_case, range(len(steps)), steps)),
            )
            for name, steps in zip(trials, rounds, strict=True)
        )
        settings = self._options.settings
        plan = Plan(
            command="generate", sessions=sessions, settings=settings, jobs=1, named_tools=self._named_tools
        )
        report = await execute(RunContext(plan, {DEFAULT_SERVER: self.server}, stop), collect)
        return report, list(trials.values())

    def _catalog(self, kinds: list[ListKind], trials: list[TrialFinished]) -> Catalog:
        catalog = Catalog()
        for kind, trial in zip(kinds, trials, strict=True):
            listing = next((listing for listing in _listings(trial) if listing.kind is kind), None)
            if listing and listing.end is ListEnd.COMPLETE:
                catalog.update(kind, self._redactor.data(listing.items))
            elif listing:
                why = f"got {listing.pages[-1].outcome}" if listing.end is ListEnd.FAILED else "never ends"
                warning = f"{kind.method} {why}, so no {kind.noun} has a test"
                self._warnings.append(self._redactor.text(warning))
            self._warn_of_faults(trial)
        return catalog

    def _warn_of_faults(self, trial: TrialFinished) -> None:
        for finding in trial.findings:
            warning = f"the server breaks {finding.rule}, which will fail tests: {finding.message}"
            fails_every_test = finding.level is Level.ERROR and finding.rule in _FRAMING_RULES
            if fails_every_test and warning not in self._warnings:
                self._warnings.append(warning)

    async def _try_drafts(
        self, drafts: list[DraftTest], listener: Listener, stop: asyncio.Event | None
    ) -> tuple[int, bool]:
        """Two calls in one process reveal counters and clocks. A call in another reveals per-process values.

        Returns the number of tool calls, and whether the run was interrupted.
        """
        runnable = [draft for draft in drafts if draft.subject and not draft.skip]
        first = [draft for draft in runnable for _ in range(1 if draft.is_negative else 2)]
        second = [draft for draft in runnable if draft.is_read_only and not draft.is_negative]
        rounds = [batch for batch in (first, second) if batch]
        steps = [[_allowing_errors(draft.step) for draft in batch] for batch in rounds]
        report, trials = await self._run_steps(steps, listener, stop)
        if report.interrupted:
            return 0, True
        trials_of: dict[int, list[TrialFinished]] = {}
        for batch, finished in zip(rounds, trials, strict=True):
            for draft, trial in zip(batch, finished, strict=True):
                trials_of.setdefault(id(draft), []).append(trial)
        stability = StableExpectations.for_server(self.server)
        for draft in runnable:
            self._update_draft(draft, trials_of[id(draft)], stability)
        return sum(draft.kind is ListKind.TOOLS for batch in rounds for draft in batch), False

    def _update_draft(
        self, draft: DraftTest, trials: list[TrialFinished], stability: StableExpectations
    ) -> None:
        step = convert(draft.step, Step)
        observations, redact = [], self._redactor.data
        failures: list[tuple[str, str]] = []  # what the server answered, and what it logged
        for trial in trials:
            sent = _exchanges_of(step, trial)
            if sent and sent[-1].response:
                observed = Observed(sent[-1].method, redact(sent[-1].result), redact(sent[-1].error))
                observations.append(observed)
                if not sent[-1].succeeded or unmarked_failure(sent[-1]):
                    stderr = without_colour(stderr_in(trial.evidence))
                    failures.append((observed.text, self._redactor.text(stderr)))
        failed = next((each for each in observations if each.error or each.is_tool_error), None)
        reasons = (trial.result.reason for trial in trials if trial.result.verdict is not Verdict.PASSED)
        failure_reason = next(reasons, None)
        needs_input = any((each.result or {}).get("resultType") == "input_required" for each in observations)
        if crash := next((each for trial in trials for each in trial.findings if _is_crash(each)), None):
            draft.guessed_arguments = None  # no guess excuses a crash, and a skipped test would hide it
            self._warnings.append(f"{draft.name}: it will fail until the server is mended: {crash.message}")
        elif len(observations) < len(trials) or needs_input:
            draft.skip = f"{TODO}: {one_line(failure_reason or 'it was not answered')}"
        elif draft.is_negative:
            draft.error_kind = ("protocol" if failed.error else "tool") if failed else None
            draft.skip = None if failed else f"{TODO}: the server accepts this call, which its schema forbids"
        elif failures:
            # With no arguments, no value of ours caused the bug, and a skipped test would hide it.
            bugs = (plain_bug(*each) for each in failures if failed and "with" not in draft.step)
            certain = (_bug_whatever_was_sent(draft, *each) for each in failures if failed)
            if name := next(
                filter(None, (unset_variable(stderr, draft.step.get("with")) for _, stderr in failures)), None
            ):
                draft.skip = f"{TODO}: give the server the variable {name}, under `env` or with --env {name}"
            elif bug := next(filter(None, (*certain, *bugs)), None):
                draft.guessed_arguments = None  # no guess excuses it
                self._warnings.append(
                    f"{draft.name}: it will fail until the server is mended: {one_line(bug, 120)}"
                )
            else:
                draft.skip = _why_it_failed(draft, failures)
        else:
            draft.texts = [each.text for each in observations]
            draft.guessed_arguments, draft.expect = None, stability.expectation(observations)
            draft.workbench_values = value_assertions(observations, stability)
            types = ({str(block.get("type")) for block in each.blocks} for each in observations)
            draft.content_types = sorted(set.intersection(*types))
            if failure_reason and failure_reason not in " ".join(self._warnings):
                self._warnings.append(
                    f"{draft.name}: it will fail until the server is mended: {failure_reason}"
                )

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
        written.file = output.as_posix() if output else None
        redact = self._redactor.for_reports.text
        self._warnings += (f"{draft.name}: {_NO_VALUE}" for draft in self._valueless)
        reasons = (f"{draft.name}: {reason}" for draft in drafts if (reason := skip_reason(draft)))
        self._warnings[:] = [*map(redact, (*self._warnings, *reasons)), *self.new_tests.entry.warnings]

    def _document(self, drafts: list[DraftTest], written: WrittenSpec, spec: Spec | None) -> JsonObject:
        """`spec` is the file as it is now, which may have been edited while the server answered."""
        template = spec or self._existing
        if spec:
            _require_one_server(spec)
        drafts, taken = uncovered(drafts, spec), [case.id for case in spec.tests] if spec else []
        if template and not self.server.is_sandboxed and self.new_tests.is_other_than(template):
            for draft in drafts:
                if "call" in draft.step and not (draft.is_read_only or draft.skip):
                    draft.skip = f"{TODO}: {TRIED_ELSEWHERE}"
        if is_workbench := template.is_workbench if template else self._options.workbench:
            for draft in filter(self._needs_sandbox, drafts):
                draft.skip = draft.skip or _NO_SANDBOX_KEY
            tests = list(map(self.new_tests.workbench, workbench_tests(drafts, taken)))
        else:
            tests = [self.new_tests.native(test, template) for test in native_tests(drafts, taken)]
        self._valueless = [
            draft
            for draft in drafts
            if draft.texts and not (draft.skip or expects_a_value(draft, is_workbench))
        ]
        self._new_tests = [as_words(test.get("id", test.get("name"))) for test in tests]
        written.tests, written.skipped = len(tests), sum("skip" in test for test in tests)
        written.skipped_calls = sum(bool(skip_reason(draft)) for draft in drafts if "call" in draft.step)
        keys = {} if is_workbench else self._options.new_keys
        if spec:
            if added := [f"`{key}`" for key in keys if key not in spec.source.document]:
                self._warnings.append(
                    f"{' and '.join(added)} added to the spec, so that `run` is the whole gate"
                )
            return _before_tests(spec.with_tests(tests), keys)
        if template:
            return template.source.document | {"tests": tests}
        entry = self.new_tests.entry
        if is_workbench:
            return {"apiVersion": API_VERSION, "server": entry.workbench(), "tests": tests}
        return {"version": 1, **entry.header(self._options.settings), **keys, "tests": tests}

    def _needs_sandbox(self, draft: DraftTest) -> bool:
        """A workspace's server is always confined, so its read-only tools are trusted like any other's."""
        if "call" not in draft.step or (command := command_of(self.server.target)) is None:
            return False
        return command.sandbox or (command.is_confined and not draft.is_read_only)


def _before_tests(document: JsonObject, keys: JsonObject) -> JsonObject:
    """Adds the keys that the document lacks."""
    pairs, at = list(document.items()), list(document).index("tests")
    return dict([*pairs[:at], *(pair for pair in keys.items() if pair[0] not in document), *pairs[at:]])


def _require_one_server(spec: Spec) -> None:
    if len(spec.servers) > 1:
        raise UsageError("it has several servers, so new tests cannot be merged into it", spec.suite.file)


def _bug_whatever_was_sent(draft: DraftTest, text: str, stderr: str) -> str | None:
    if misfit := refused_output(text, stderr):
        return f"its result breaks its outputSchema: {misfit}"
    if is_sdk_rejection(text):
        return text
    bug = bug_in_place_of_refusal(text, stderr, draft.step.get("with"))
    return bug if bug and re.search(UNDEFINED_NAME, bug) else None


def _why_it_failed(draft: DraftTest, failures: list[tuple[str, str]]) -> str:
    """An SDK may keep an exception's words from the client, and only log them."""
    text = one_line(failures[0][0], 120)
    raised = next(filter(None, (logged_exception(stderr) for _, stderr in failures)), None)
    advice = f"give a real value for {draft.guessed_arguments}" if draft.guessed_arguments else None
    if raised and (logged := one_line(raised.line, 120)).partition(": ")[2] not in text:
        text += f". Its stderr says: {logged}"
        advice = advice and f"see to what its stderr says, or {advice}"
    return f"{TODO}: {advice or 'make it succeed'}. It failed with: {text}"


def _is_crash(finding: Finding) -> bool:
    return (
        finding.rule == "server-stays-up" and finding.level is Level.ERROR and finding.blame is Blame.SERVER
    )


def _has_fixtures(suite: SuiteConfig) -> bool:
    return any(getattr(suite, key) for key in ("services", *_FIXTURE_STEPS))


def _listings(trial: TrialFinished) -> list[Listing]:
    return [record for record in trial.evidence if isinstance(record, Listing)]


def _exchanges_of(step: Step, trial: TrialFinished) -> list[Exchange]:
    """Leaves out what the spec's setup and teardown sent."""
    method, params = request_of(step)
    return [
        each
        for each in trial.evidence
        if isinstance(each, Exchange)
        and each.method == method
        and all(each.params.get(key) == value for key, value in (params or {}).items())
    ]


def _allowing_errors(step: JsonObject) -> Step:
    return convert(step | {"expect": {"error": {"optional": True}}}, Step)


def _as_case(number: int, step: Step) -> TestCase:
    method, subject = target_of(step)
    return TestCase(id=str(number), name=f"{method} {subject}", line=0, index=number, steps=(step,))
