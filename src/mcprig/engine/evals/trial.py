"""The part of a spec's trial that involves a model: its turns, its judge and its recording."""

from pathlib import Path

from msgspec import UNSET, structs

from mcprig.core.apps import view_uri
from mcprig.core.errors import UsageError
from mcprig.core.evals import MANUAL, RecordMode
from mcprig.core.events import TrialFinished
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_text, as_words
from mcprig.core.plan import SessionPlan, TestCase
from mcprig.core.registry import REGISTRY, RuleKind
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.steps import SUCCESS, CallMatch, Expect, Step, request_of
from mcprig.core.templates import TRIAL_ID, fill
from mcprig.core.transcript import (
    DID_NOT_RUN,
    UI_NOT_TESTED,
    CallOutcome,
    Evaluation,
    ToolUse,
    Transcript,
    Usage,
)
from mcprig.engine.context import RunContext
from mcprig.engine.evals.choose_driver import driver_for
from mcprig.engine.evals.drivers import Sessions
from mcprig.engine.evals.judging import Finalize, judge_trial
from mcprig.engine.evals.turn import (
    answer_problems,
    blame_failed_write,
    expectation_problems,
    model_failure,
    run_prompt,
    wrote_as_expected,
)
from mcprig.engine.failures import Place, StepFailure
from mcprig.engine.requests import own_requests
from mcprig.judge import question_for
from mcprig.judge.evidence import JudgeEvidence, evidence_of_conversation, evidence_of_result
from mcprig.judge.outcome import judge_usage
from mcprig.matchers import Observed
from mcprig.matchers.agent import expected_calls, observed_in, tools_named_in
from mcprig.models.chat import ChatModel
from mcprig.models.recordings import ModelRecording, RecordedModel, RecordingInfo
from mcprig.rules.agents import diagnostics
from mcprig.rules.steps import ERROR_INJECTED, STATE_CHECKABLE
from mcprig.store.named_files import named_file
from mcprig.store.snapshots import Snapshots
from mcprig.store.user_files import overwrite_file
from mcprig.wire.interception import ToolInterceptor

_WRONG_STATE_FIX = (
    "Read in the trial's conversation what the agent wrote. If that is right, the server is at fault: "
    "expect each write `with` its arguments."
)


class EvalTrial:
    """A trial with a rubric and no `ask:` step has a judge, but no driver."""

    def __init__(self, run: RunContext, plan: SessionPlan, case: TestCase) -> None:
        assert run.models is not None
        assert plan.suite is not None
        self._run, self._models, self._case, self._suite = run, run.models.models, case, plan.suite
        settings, variant = plan.suite.evals, plan.variant
        self._model_name = variant.model if variant else None
        repeat = variant.repeat if variant else 1
        name = f"{case.id}-{variant.model}-{repeat}" if variant else case.id
        self._recording = ModelRecording(
            named_file(settings.recordings, name, ".json"),
            RecordingInfo(self._model_name, settings.judge, repeat),
        )
        self._evaluation = Evaluation(judge=settings.judge or self._model_name)
        self._overrides = case.overrides or settings.overrides
        self._expected_calls: list[CallMatch] = []
        # Every model meets the same injected errors, so that they can be compared.
        self._interceptor = ToolInterceptor(
            self._overrides, f"{run.plan.seed} {case.id} {variant and repeat}"
        )
        self._driver = (
            driver_for(run, variant, case.agent or settings.agent, self._interceptor, self._model)
            if variant
            else None
        )

    async def close(self) -> None:
        if self._driver:
            await self._driver.close()

    def unusable_model(self) -> StepFailure | None:
        """Checked first, so that no server is started for a model that has no key or no budget."""
        model = self._models.get(self._model_name or "")
        if model and self._run.plan.record_mode is not RecordMode.REPLAY and (error := model.blocking_error):
            return model_failure(model.label, error)
        return None

    async def ask(
        self, step: Step, sessions: Sessions, snapshots: Snapshots, place: Place, trial_id: str
    ) -> Observed:
        driver, expect = self._driver, step.expect or SUCCESS
        assert driver is not None
        stubs = fill(self._overrides.stubs, lambda name: trial_id if name == TRIAL_ID else UNSET)
        self._interceptor.overrides = structs.replace(self._overrides, stubs=stubs)
        self._evaluation.transcript = transcript = driver.transcript
        self._evaluation.expected_tools += tools_named_in(expect)
        with own_requests(sessions.values(), of_any_call=True) as made:
            round = await run_prompt(
                driver, self._model_name or "", as_words(step.ask), sessions, expect, step.timeout
            )
        self._expected_calls += expected_calls(expect)
        observed = observed_in(round)
        observed.baselines, observed.requests = snapshots, made
        if round.answer is not None and expect.needs_a_judge:
            evidence = evidence_of_conversation(transcript.rounds, transcript.system, driver.definitions)
            self._add_question(expect, evidence, place, None)
        mismatches = expectation_problems(expect, observed, transcript.rounds, driver.definitions)
        if problems := [*answer_problems(round), *mismatches]:
            raise StepFailure(problems)
        if expect.max_seconds and transcript.harness and transcript.harness.name == MANUAL:
            message = "a client that is run by hand is not timed, so `max_seconds` was not checked"
            fix = "Run this test with another agent, or take `max_seconds` out."
            raise StepFailure.of(REGISTRY.rules["expect-max-seconds"], message, fix=fix, blame=Blame.EVIDENCE)
        if len(transcript.rounds) == sum(each.ask is not None for each in self._case.steps):
            self._require_an_injected_error()
        return observed

    def _require_an_injected_error(self) -> None:
        """A test of how an agent meets an error shows nothing if there was none.

        The file's errors are for whichever test meets them, and one on a forbidden tool is only a guard.
        """
        forbidden = {name for step in self._case.steps if step.expect for name in step.expect.never or ()}
        certain = [
            name
            for name, injection in self._overrides.inject.items()
            if injection.probability == 1
            and injection != self._suite.evals.overrides.inject.get(name)
            and name not in forbidden
        ]
        if certain and not any(use.fate is CallOutcome.INJECTED for use in self._calls):
            message = f"the agent never called {certain[0]}, so it never met the error under `inject`"
            raise StepFailure.of(ERROR_INJECTED, message, certain[0])

    def require_real_writes(self) -> None:
        """Runs before a step that checks the server's state."""
        for use in self._calls:
            if use.fate in (CallOutcome.SKIPPED, CallOutcome.STUBBED) and not use.is_read_only:
                message = f"{use.name} did not really run, so the server's state cannot show "
                message += "whether the agent did well"
                fix = f"Let it run, with --allow-tool {use.name} or under `tools`, on data that you can lose."
                raise StepFailure.of(STATE_CHECKABLE, message, use.name, fix=fix)

    def assign_blame(self, failure: StepFailure) -> None:
        """A wrong state is the agent's fault, unless it is known to have made just the right writes.

        A broken tool and a mistake in the step say nothing of the agent, and keep their blame.
        """
        if not self._evaluation.transcript or failure.shows_a_broken_server:
            return
        if self._driver and wrote_as_expected(self._calls, self._expected_calls, self._driver.definitions):
            return
        # What is saved from an answer can make a later step's arguments wrong.
        uses_an_answer = any(step.ask is not None and step.save for step in self._case.steps)
        for finding in failure.findings:
            is_expectation = REGISTRY.rules[finding.rule].kind is RuleKind.EXPECTATION
            keeps_blame = finding.blame is Blame.ENVIRONMENT or (
                finding.blame is Blame.TEST and not uses_an_answer
            )
            if is_expectation and not keeps_blame:
                finding.blame, finding.fix = Blame.AGENT, _WRONG_STATE_FIX
                blame_failed_write(finding, self._calls)

    def add_question_on_result(
        self, step: Step, observed: Observed, place: Place, tool: JsonObject | None
    ) -> None:
        """For a rubric on a step that has no agent."""
        method, params = request_of(step) if step.exec is None else ("exec", {"command": step.exec})
        request = {"method": method} | (params or {})
        evidence = evidence_of_result(request, observed.text, observed.result, observed.error, tool)
        self._add_question(step.expect or SUCCESS, evidence, place, step.call or "")

    def diagnostics(self) -> list[Finding]:
        transcript = self._evaluation.transcript
        return diagnostics(transcript, self._evaluation.expected_tools) if transcript else []

    async def finish(self, finished: TrialFinished, finalize: Finalize) -> None:
        """Adds the judge's verdict, the agent's time and its cost."""
        run, result, evaluation = self._run, finished.result, self._evaluation
        finished.evaluation = evaluation
        evaluation.unjudged_verdict, evaluation.unjudged_reason = result.verdict, result.reason
        if evaluation.questions and result.verdict is not Verdict.ERROR:
            # An expected failure and a recording are settled here, with the judge's part in them.
            if run.defers_judging and not self._case.xfail and run.plan.record_mode is RecordMode.OFF:
                evaluation.awaits_the_judge = True
            else:
                judge = self._model(evaluation.judge or "")
                finished.findings += await judge_trial(result, evaluation, judge, run.settings, finalize)
        if evaluation.transcript:
            self._describe(result, evaluation.transcript)
        if run.plan.record_mode is RecordMode.RECORD and result.verdict is not Verdict.ERROR:
            try:
                overwrite_file(self._recording.path, self._recording.text(run.redactor))
            except UsageError as error:
                result.verdict, result.reason = Verdict.ERROR, f"its recording {error}"

    def add_evidence(self, unfinished: TrialFinished) -> None:
        """Gives a trial that has not got to its end the conversation and the cost so far."""
        result, evaluation = unfinished.result, self._evaluation
        verdict, reason, duration_ms = result.verdict, result.reason, result.duration_ms
        unfinished.evaluation = structs.replace(evaluation, unjudged_verdict=verdict, unjudged_reason=reason)
        if self._driver and evaluation.transcript:
            self._driver.update_transcript()
            self._describe(result, evaluation.transcript)
        result.judge_usage, result.duration_ms = judge_usage(evaluation.questions), duration_ms

    def _describe(self, result: TrialResult, transcript: Transcript) -> None:
        assert self._driver is not None
        for name in (*self._evaluation.expected_tools, *(use.name for use in transcript.calls)):
            if tool := self._driver.definitions.get(name):
                transcript.descriptions[name] = self._run.redactor.text(as_text(tool.get("description")))
        if transcript.turns:  # the agent's time, with no start of a server in it
            result.duration_ms = round(
                sum(observed_in(round).duration for round in transcript.rounds) * 1000, 3
            )
        if (harness := transcript.harness) and harness.version:
            result.agent_version, result.sandboxed = harness.version, harness.is_sandboxed
            result.duration_ms = result.sandbox_ms = harness.sandbox_ms
        result.usage = Usage.of(turn.usage for turn in transcript.turns)
        if result.verdict is Verdict.PASSED and not result.reason:
            was_shown = any(round.screenshot for round in transcript.rounds) and not self._driver.hidden_app
            skipped = (use.name + DID_NOT_RUN for use in transcript.calls if use.fate is CallOutcome.SKIPPED)
            result.reason = (
                UI_NOT_TESTED if self._has_called_an_app() and not was_shown else next(skipped, None)
            )

    def _model(self, label: str) -> ChatModel:
        model, mode = self._models[label], self._run.plan.record_mode
        if mode is RecordMode.OFF:
            return model
        live = model if mode is RecordMode.RECORD else None
        return RecordedModel(label, Path(model.access.model).name, self._recording, live)

    def _add_question(
        self, expect: Expect, evidence: JudgeEvidence, place: Place, subject: str | None
    ) -> None:
        question = question_for(expect, evidence.redacted(self._run.redactor), self._suite.evals.threshold)
        locate, driver = self._run.locate, self._driver
        key = "rubric" if expect.rubric else "ui" if expect.ui else "criteria"
        line = locate(self._suite.file, (*place, "expect", key)) if locate and self._case.steps[1:] else None
        if driver and driver.hidden_app:
            question.no_picture_because = f"{driver.hidden_app} did not really run, so its app was not shown"
        elif driver:
            pictures = [round.screenshot for round in driver.transcript.rounds if round.screenshot]
            # A screenshot with a code shows the whole conversation.
            question.pictures, question.code = pictures[-1 if driver.code else -3 :], driver.code
        question.has_app = self._has_called_an_app()
        question.is_about_a_result, question.subject = subject is not None, subject or None
        question.line = line or self._case.line
        self._evaluation.questions.append(question)

    @property
    def _calls(self) -> list[ToolUse]:
        return self._driver.transcript.calls if self._driver else []

    def _has_called_an_app(self) -> bool:
        definitions = self._driver.definitions if self._driver else {}
        return any(view_uri(definitions.get(use.name, {})) for use in self._calls)
