"""The part of one trial that involves a model: its prompts, its judge and its recording."""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import UNSET, structs

from mcprig.agents.builtin import ReplyTruncated
from mcprig.agents.toolbox import Toolbox
from mcprig.core.apps import view_uri
from mcprig.core.catalog import no_such_tool
from mcprig.core.errors import UsageError
from mcprig.core.evals import RecordMode
from mcprig.core.events import TrialFinished
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject, as_text, as_words
from mcprig.core.plan import SessionPlan, SuiteConfig, TestCase
from mcprig.core.results import Verdict
from mcprig.core.steps import SUCCESS, Expect, Step, request_of
from mcprig.core.templates import TRIAL_ID, Lookup, fill
from mcprig.core.text import count
from mcprig.core.transcript import DID_NOT_RUN, UI_NOT_TESTED, CallOutcome, Evaluation, Round, Usage
from mcprig.engine.context import RunContext
from mcprig.engine.evals.drivers import driver_for
from mcprig.engine.failures import Place, StepFailure, StepProblem
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.results import ResultBuilder
from mcprig.judge import question_for
from mcprig.judge.criteria import record_of_conversation, record_of_result
from mcprig.judge.outcome import judge_all, note_scores, with_judgements
from mcprig.matchers import Observed, match
from mcprig.matchers.agent import observed_in, tools_named_in
from mcprig.models.chat import ChatModel, ModelError, ModelErrorKind
from mcprig.models.recordings import ModelRecording, RecordedModel, RecordingInfo
from mcprig.rules.agents import diagnostics
from mcprig.store.snapshots import Snapshots, file_name
from mcprig.store.user_files import overwrite_file
from mcprig.wire.interception import ToolInterceptor

_RULES = {
    ModelErrorKind.SCHEMA: ("provider-accepts-tools", Blame.SERVER),
    ModelErrorKind.STALE: ("recording-fresh", Blame.EVIDENCE),
    ModelErrorKind.BUDGET: ("within-budget", Blame.ENVIRONMENT),
}

_ABOUT_CALLS = ("expect-calls", "expect-in-order", "expect-never", "expect-max-calls")
_WRONG_STATE = (
    "See with `mcprig show` what the agent wrote. If that is right, the server is at fault: expect the "
    "call `with` its arguments."
)


class EvalTrial:
    def __init__(self, run: RunContext, session: SessionPlan, suite: SuiteConfig, case: TestCase) -> None:
        assert run.roster is not None
        self._run, self._roster, self._case, self._suite = run, run.roster, case, suite
        self._entrant = entrant = session.entrant
        settings = suite.evals
        name = f"{case.id}-{entrant.model}-{entrant.repeat}" if entrant else case.id
        self._recording = ModelRecording(
            Path(settings.recordings, f"{file_name(name)}.json"),
            RecordingInfo(
                entrant.model if entrant else None, settings.judge, entrant.repeat if entrant else 1
            ),
        )
        self._evaluation = Evaluation(judge=settings.judge or (entrant.model if entrant else None))
        self._agent_settings = case.agent or settings.agent
        self._stand = case.stand or settings.stand
        self._has_checked_arguments = False
        # Every model meets the same injected errors, so that they can be compared.
        self._stand_in = ToolInterceptor(
            self._stand, f"{run.plan.seed} {case.id} {entrant and entrant.repeat}"
        )
        self._defined: dict[str, JsonObject] = {}
        self._agent = (
            driver_for(run, entrant, self._agent_settings, self._stand_in, lambda: self._model(entrant.model))
            if entrant
            else None
        )

    async def close(self) -> None:
        if self._agent:
            await self._agent.close()

    def refuse_if_hopeless(self) -> None:
        """Before a server is started for it."""
        model = self._roster.models.get(self._entrant.model) if self._entrant else None
        if model and self._run.plan.tape is not RecordMode.REPLAY and (obstacle := model.obstacle):
            raise _setback(model.label, obstacle, None)

    def refuse_after_a_skipped_write(self) -> None:
        calls = self._agent.transcript.calls if self._agent else []
        unmade = [
            use.name
            for use in calls
            if use.fate in (CallOutcome.SKIPPED, CallOutcome.STUBBED) and not use.is_read_only
        ]
        if unmade:
            message = (
                f"{unmade[0]} did not really run, so the server's state cannot show whether the agent did "
                "well"
            )
            fix = f"Let it run, with --allow-tool {unmade[0]} or under `tools`, on data that you can lose."
            raise StepFailure.one("state-checkable", message, fix, Blame.EVIDENCE, unmade[0])

    def with_its_blame(self, setback: StepFailure) -> StepFailure:
        """A wrong state is the server's only if the agent is known to have made the right write."""
        calls = self._agent.transcript.calls if self._agent else []
        has_written = any(
            use.fate is CallOutcome.RAN and use.success and not use.is_read_only for use in calls
        )
        if self._evaluation.transcript and not (has_written and self._has_checked_arguments):
            for problem in (each for each in setback.problems if each.rule.startswith("expect-")):
                problem.blame, problem.mismatch.fix = Blame.AGENT, _WRONG_STATE
        return setback

    async def ask(
        self,
        step: Step,
        links: Mapping[str, ServerSession],
        snapshots: Snapshots,
        place: Place,
        lookup: Lookup,
    ) -> Observed:
        assert self._agent is not None
        self._stand_in.stand = structs.replace(
            self._stand, stubs=fill(self._stand.stubs, partial(_if_saved, lookup))
        )
        expect = step.expect or SUCCESS
        self._evaluation.transcript = self._agent.transcript
        try:
            this = await self._agent.ask(
                as_words(step.ask), links, step.timeout, partial(self._require_tools, expect)
            )
        except ModelError as failure:
            raise _setback(self._entrant.model if self._entrant else "", failure, failure.tool) from None
        except ReplyTruncated:
            message, fix = (
                "the model's reply was cut by the limit on its output, or by a filter",
                "Raise --max-output-tokens.",
            )
            raise StepFailure.one("reply-whole", message, fix, Blame.EVIDENCE) from None
        if this.answer is not None and not (this.answer.strip() or this.calls):
            fix = "Run it again. If it recurs, the provider may be filtering this prompt."
            raise StepFailure.one("reply-whole", "the model's reply is empty", fix, Blame.EVIDENCE)
        self._has_checked_arguments |= any(
            not isinstance(each, str) and each.arguments
            for each in (*(expect.calls or ()), *(expect.in_order or ()))
        )
        observed = observed_in(this)
        observed.baselines = snapshots
        if this.answer is not None and expect.needs_a_judge:
            self._note_question(expect, record_of_conversation(self._agent.transcript.rounds), place, None)
        if problems := list(self._problems(expect, observed, this)):
            raise StepFailure(problems)
        return observed

    def note_result(self, step: Step, observed: Observed, place: Place) -> None:
        """A rubric on a step that has no agent."""
        method, params = request_of(step) if step.exec is None else ("exec", None)
        is_error = observed.is_tool_error or observed.error is not None
        record = record_of_result({"method": method} | (params or {}), observed.text, observed.data, is_error)
        self._note_question(step.expect or SUCCESS, record, place, step.call or "")

    async def conclude(self, finished: TrialFinished, own: Callable[[Finding], Finding]) -> None:
        """Adds the judge's verdict, what the agent got wrong on its way, and the cost."""
        result, evaluation = finished.result, self._evaluation
        if transcript := evaluation.transcript:
            seen = list(map(own, diagnostics(transcript, evaluation.expected_tools)))
            finished.findings += seen
            grave = next((each for each in seen if each.level is Level.ERROR and not each.suppressed), None)
            if grave and result.verdict is Verdict.PASSED:
                result.verdict, result.reason = Verdict.FAILED, grave.message
        evaluation.unjudged_verdict, evaluation.unjudged_reason = result.verdict, result.reason
        judged: list[Finding] = []
        is_due = bool(evaluation.questions) and result.verdict is not Verdict.ERROR
        # An expected failure and a recording are settled here, with the judge's part in them.
        can_wait = self._run.defers_judging and not self._case.xfail and self._run.plan.tape is RecordMode.OFF
        evaluation.awaits_the_judge = is_due and can_wait
        if is_due and not can_wait:
            judged += map(
                own, await judge_all(evaluation.questions, self._model(evaluation.judge or ""), result.case)
            )
        result.verdict, result.reason = with_judgements(result.verdict, result.reason, judged)
        finished.findings += judged
        if transcript:
            for name in (*evaluation.expected_tools, *(use.name for use in transcript.calls)):
                if name in self._defined:
                    transcript.descriptions[name] = self._run.redactor.text(
                        as_text(self._defined[name].get("description"))
                    )
            if transcript.turns:  # the agent's time, with no start of a server in it
                result.duration_ms = round(
                    sum(observed_in(each).duration for each in transcript.rounds) * 1000, 3
                )
            if (harness := transcript.harness) and harness.version:
                result.agent_version, result.sandboxed = harness.version, harness.is_sandboxed
                result.duration_ms = result.sandbox_ms = harness.sandbox_ms
            result.usage = Usage.of(turn.usage for turn in transcript.turns)
        if self._agent and result.verdict is Verdict.PASSED and self._has_called_an_app():
            was_shown = (
                any(each.screenshot for each in self._agent.transcript.rounds) and not self._agent.unshown
            )
            result.reason = result.reason or (None if was_shown else UI_NOT_TESTED)
        if transcript and result.verdict is Verdict.PASSED and not result.reason:
            unmade = next((use.name for use in transcript.calls if use.fate is CallOutcome.SKIPPED), None)
            result.reason = unmade and f"{unmade}{DID_NOT_RUN}"
        note_scores(result, evaluation.questions)
        finished.evaluation = evaluation
        if self._run.plan.tape is RecordMode.RECORD and result.verdict is not Verdict.ERROR:
            self._save_recording(finished)

    def _save_recording(self, finished: TrialFinished) -> None:
        try:
            overwrite_file(self._recording.path, self._recording.text(self._run.redactor))
        except UsageError as error:
            finished.result.verdict, finished.result.reason = Verdict.ERROR, f"its recording {error}"

    def _model(self, label: str) -> ChatModel:
        model, tape = self._roster.models[label], self._run.plan.tape
        if tape is RecordMode.OFF:
            return model
        return RecordedModel(
            label,
            Path(model.access.model).name,
            self._recording,
            model if tape is RecordMode.RECORD else None,
        )

    def _require_tools(self, expect: Expect, toolbox: Toolbox) -> None:
        """Otherwise `never` would hold for a misspelt name, or on a server with no tools at all."""
        defined = toolbox.definitions()
        self._defined |= defined
        wanted = tools_named_in(expect)
        self._evaluation.expected_tools += wanted
        stand = self._stand_in.stand
        names = [name for name in defined if "/" not in name or name.partition("/")[2] not in defined]
        if not defined:
            raise StepFailure.one(
                "tool-listed", "the server lists no tools", "Name a server that has tools.", Blame.TEST
            )
        denied = (glob for glob in stand.policy.deny if not any(fnmatchcase(name, glob) for name in defined))
        for name in (
            *wanted,
            *stand.stubs,
            *stand.inject,
            *(glob for glob in denied if not set(glob) & set("*?[")),
        ):
            if name in toolbox.hidden and name in (*(expect.never or ()), *stand.policy.deny):
                continue
            if name in toolbox.hidden:
                raise StepFailure.one(
                    "tool-listed",
                    f"{name} is hidden from the model",
                    'Take it out of `hide`, or put "model" into its _meta.ui.visibility.',
                    Blame.TEST,
                    name,
                )
            if name not in defined:
                raise StepFailure.one(
                    "tool-listed", no_such_tool(name, names), "Correct the name.", Blame.TEST, name
                )

    def _problems(self, expect: Expect, observed: Observed, this: Round) -> Iterator[StepProblem]:
        if this.answer is None:
            message = f"the agent had no answer after {count(len(this.turns), 'turn')}"
            fix = "Look for a loop with `mcprig show`. If the task takes longer, raise --max-turns."
            yield from StepFailure.one("agent-answers", message, fix, Blame.AGENT).problems
        calls = self._agent.transcript.calls if self._agent else []
        earlier = len(calls) - len(this.calls)
        skipped = (
            use.name
            for at, use in enumerate(calls)
            if use.fate is CallOutcome.SKIPPED and (use.is_read_only or at < earlier)
        )
        unseen = next(skipped, None)
        for mismatch in match(expect, observed):
            rule = f"expect-{str(mismatch.place[0]).replace('_', '-')}"
            mismatch.place = ("expect", *mismatch.place)
            if unseen and rule not in _ABOUT_CALLS:
                mismatch.message += f". It could not know, since {unseen} did not really run"
                mismatch.fix = f"Let {unseen} run, or give it a result under `stubs`."
                yield StepProblem(rule, mismatch, unseen, Blame.EVIDENCE)
            else:
                yield StepProblem(rule, mismatch, mismatch.subject, Blame.AGENT)

    def _note_question(self, expect: Expect, record: JsonObject, place: Place, subject: str | None) -> None:
        question = question_for(expect, self._run.redactor.data(record), self._suite.evals.threshold)
        locate = self._run.locate
        key = "rubric" if expect.rubric else "ui" if expect.ui else "criteria"
        line = locate(self._suite.file, (*place, "expect", key)) if locate and self._case.steps[1:] else None
        if (agent := self._agent) and agent.unshown:
            question.no_picture_because = f"{agent.unshown} did not really run, so its app was not shown"
        elif agent:
            question.pictures = [each.screenshot for each in agent.transcript.rounds if each.screenshot]
            # One with a code shows the whole conversation.
            question.pictures, question.code = question.pictures[-1 if agent.code else -3 :], agent.code
        question.has_app = self._has_called_an_app()
        question.is_about_a_result, question.subject = subject is not None, subject or None
        question.line = line or self._case.line
        self._evaluation.questions.append(question)

    def _has_called_an_app(self) -> bool:
        calls = self._agent.transcript.calls if self._agent else []
        return any(view_uri(self._defined.get(use.name, {})) for use in calls)


async def judge_later(run: RunContext, session: SessionPlan, finished: TrialFinished) -> None:
    """The rest of `conclude`, for a trial that awaits the judge."""
    result, evaluation = finished.result, finished.evaluation
    if not (evaluation and evaluation.awaits_the_judge and session.suite and run.roster):
        return
    marker, file = ResultBuilder(run, session, session.suite, ()), session.suite.file
    cases = (case for case in session.cases if isinstance(case, TestCase))
    case = next(each for each in cases if run.redactor.text(f"{file}::{each.id}") == result.case)
    found = await judge_all(evaluation.questions, run.roster.models[evaluation.judge or ""], result.case)
    finished.findings += (judged := [marker.owned(finding, case, None) for finding in found])
    result.verdict, result.reason = with_judgements(result.verdict, result.reason, judged)
    note_scores(result, evaluation.questions)
    evaluation.awaits_the_judge = False


def _if_saved(lookup: Lookup, name: str) -> Any:
    """Any other reference in a stub stays as it is."""
    return lookup(name) if name == TRIAL_ID else UNSET


def _setback(label: str, failure: ModelError, tool: str | None) -> StepFailure:
    rule, blame = _RULES.get(failure.trouble, ("model-answers", Blame.ENVIRONMENT))
    is_about_one = failure.trouble not in (ModelErrorKind.STALE, ModelErrorKind.BUDGET) and label not in str(
        failure
    )
    return StepFailure.one(
        rule, f"{label}: {failure}" if is_about_one else str(failure), failure.fix, blame, tool
    )
