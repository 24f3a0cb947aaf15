"""One turn of an eval: a prompt, what the agent does about it, and whether that is what was expected.

A spec's `ask:` step and the Python API's `Evaluator` both run their turns here.
"""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial

from msgspec import structs

from mcprig.agents.builtin import ReplyTruncated
from mcprig.agents.toolbox import Toolbox
from mcprig.core.catalog import is_read_only, no_such_tool
from mcprig.core.errors import did_you_mean
from mcprig.core.finding import Blame, Finding
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.registry import CORRECT_THE_SERVER
from mcprig.core.steps import CallMatch, Expect
from mcprig.core.text import count, quote, seconds
from mcprig.core.transcript import HAD_FAILED, CallOutcome, PromptRound, ToolUse
from mcprig.engine.evals.drivers import AgentDriver, Sessions
from mcprig.engine.evals.expected_arguments import impossible_arguments, with_expected_defaults
from mcprig.engine.failures import StepFailure, StepProblem, problems_from
from mcprig.judge.outcome import blame_skipped_call
from mcprig.matchers import Observed, match
from mcprig.matchers.agent import arguments_fit, as_call_match, expected_calls, names_of, tools_named_in
from mcprig.models.chat import ModelError, ModelErrorKind
from mcprig.models.recordings import StaleAfterToolError
from mcprig.rules import steps as rules
from mcprig.rules.error_texts import is_overloaded, is_servers_failure

_RULES = {
    ModelErrorKind.SCHEMA: rules.PROVIDER_ACCEPTS_TOOLS,
    ModelErrorKind.BAD_CALL: rules.REPLY_WHOLE,
    ModelErrorKind.STALE: rules.RECORDING_FRESH,
    ModelErrorKind.BUDGET: rules.WITHIN_BUDGET,
}
_ABOUT_CALLS = ("calls", "in_order", "never", "max_calls", "requests")


async def run_prompt(
    driver: AgentDriver,
    model: str,
    prompt: str,
    sessions: Sessions,
    expect: Expect,
    timeout: float | None = None,
) -> PromptRound:
    """Raises `StepFailure` if there is nothing to check. The round has no answer if the turns ran out."""
    try:
        round = await driver.ask(prompt, sessions, timeout, partial(require_tools, expect))
    except StaleAfterToolError as error:
        failure, failed = model_failure(model, error), _last_failure(driver.transcript.rounds[-1].calls)
        if failed and failed.result == error.result:  # recording again would only hide a broken tool
            _blame_broken_tool(failure.findings[0], failed)
        raise failure from None
    except ModelError as error:
        raise model_failure(model, error) from None
    except ReplyTruncated as error:
        raise StepFailure.of(rules.REPLY_WHOLE, str(error), fix=error.fix) from None
    if round.answer is not None and not (round.answer.strip() or round.calls):
        raise StepFailure.of(rules.REPLY_WHOLE, "the model's reply is empty")
    return round


def model_failure(model: str, error: ModelError) -> StepFailure:
    names_model = error.kind not in (ModelErrorKind.STALE, ModelErrorKind.BUDGET) and model not in str(error)
    message = f"{model}: {error}" if names_model else str(error)
    return StepFailure.of(_RULES.get(error.kind, rules.MODEL_ANSWERS), message, error.tool, fix=error.fix)


def require_tools(expect: Expect, toolbox: Toolbox) -> None:
    """Otherwise `never` and `deny` would hold for a misspelt name, or on a server with no tools at all."""
    defined, overrides = toolbox.definitions(), toolbox.overrides
    if not defined:
        raise StepFailure.of(
            rules.TOOL_LISTED, "the server lists no tools", fix="Name a server that has tools."
        )
    denied = [glob for glob in overrides.policy.deny if not any(fnmatchcase(name, glob) for name in defined)]
    plain_names = (glob for glob in denied if not set(glob) & set("*?["))
    changed = (name for name in overrides.must_exist if name not in toolbox.hidden)
    for name in (*tools_named_in(expect), *overrides.stubs, *overrides.inject, *plain_names, *changed):
        if name in toolbox.hidden:
            if name not in (*(expect.never or ()), *denied):
                fix = 'Take it out of `hide`, or put "model" into its _meta.ui.visibility.'
                raise StepFailure.of(rules.TOOL_LISTED, f"{name} is hidden from the model", name, fix=fix)
        elif name not in defined:
            names = [each for each in defined if "/" not in each or each.partition("/")[2] not in defined]
            raise StepFailure.of(rules.TOOL_LISTED, no_such_tool(name, names), name, fix="Correct the name.")
    for name, described in overrides.must_exist.items():
        known = as_object(as_object(defined.get(name, {}).get("inputSchema")).get("properties"))
        if name in defined and (unknown := next((each for each in described if each not in known), None)):
            message = f"{name} has no argument {unknown!r} to describe.{did_you_mean(unknown, known)}"
            raise StepFailure.of(rules.TOOL_LISTED, message, name, fix="Correct the name.")


def answer_problems(round: PromptRound) -> Sequence[StepProblem]:
    if round.answer is not None:
        return ()
    message = f"the agent had no answer after {count(len(round.turns), 'turn')}"
    failure = StepFailure.of(rules.AGENT_ANSWERS, message)
    if failed := _last_failure(round.calls):
        _blame_failed_call(failure.findings[0], failed)
    return failure.problems


def expectation_problems(
    expect: Expect, observed: Observed, rounds: Sequence[PromptRound], tools: Mapping[str, JsonObject]
) -> list[StepProblem]:
    """A mismatch in the last round is the agent's, unless the agent had no way to avoid it."""
    calls = [use for round in rounds for use in round.calls]
    only_named = next((use.name for use in calls if use.is_only_named), None)
    unseen = next((use.name for use in calls if use.fate is CallOutcome.SKIPPED), None)
    failed = _last_failure(rounds[-1].calls)
    expected = expected_calls(expect)
    uses = [_as_meant(use, expected, tools) for use in observed.uses]
    problems = problems_from(match(expect, structs.replace(observed, uses=uses)))
    for problem in problems:
        finding, key = problem.finding, problem.place[1]
        finding.blame = Blame.AGENT
        if finding.fix == CORRECT_THE_SERVER:
            finding.fix = "Read the trial's conversation. If the agent did well, correct the test."
        is_about_the_answer = key not in _ABOUT_CALLS
        if key in ("calls", "in_order") and problem.place[2:]:
            *earlier, wanted = map(as_call_match, getattr(expect, str(key))[: int(problem.place[2]) + 1])
            if mistake := next(impossible_arguments(wanted, tools.get(wanted.tool, {})), None):
                finding.message += f". {mistake.message}"
                finding.blame, finding.fix = Blame.TEST, mistake.fix
            else:
                _blame_earlier_call(finding, wanted, earlier, rounds[-1].calls)
        elif key == "max_seconds":
            _blame_slow_call(finding, expect.max_seconds or 0, rounds[-1].calls)
        elif unseen and is_about_the_answer:
            blame_skipped_call(finding, unseen)
        elif failed and is_about_the_answer:
            finding.fix = f"Read the error of {failed.name}: the model may have had nothing to answer from."
            _blame_failed_call(finding, failed)
        elif only_named and is_about_the_answer:
            finding.message += f". It could not know, since mcprig only names what {only_named} returned"
            finding.fix = "Check an image or a sound with a `call` step, or have the tool add a text."
            finding.subject, finding.blame = only_named, Blame.EVIDENCE
    return problems


def _as_meant(use: ToolUse, expected: Sequence[CallMatch], tools: Mapping[str, JsonObject]) -> ToolUse:
    for wanted in expected:
        if wanted.tool in names_of(use):
            arguments = with_expected_defaults(use.arguments, wanted, tools.get(wanted.tool, {}))
            use = structs.replace(use, arguments=arguments)
    return use


def wrote_as_expected(
    calls: Sequence[ToolUse], expected: Sequence[CallMatch], tools: Mapping[str, JsonObject]
) -> bool:
    """Whether the agent made a write that is expected `with` its arguments, and none beyond those expected.

    Where a server marks no tool, a call of another tool may well be a read, and is let be.
    """
    checked = {each.tool for each in expected if each.arguments}
    writes = [use for use in calls if use.fate is CallOutcome.RAN and use.success and not use.is_read_only]
    if not any(map(is_read_only, tools.values())):
        writes = [use for use in writes if checked & names_of(use)]
    unused = sorted(expected, key=lambda each: -len(each.arguments))
    for use in writes:
        meant = _as_meant(use, expected, tools).arguments
        same_tool = (each for each in unused if each.tool in names_of(use))
        wanted = next(
            (each for each in same_tool if arguments_fit(meant, each.arguments, each.lenient)), None
        )
        if wanted is None or (meant and not wanted.arguments and checked & names_of(use)):
            return False
        unused.remove(wanted)
    return any(checked & names_of(use) for use in writes)


def blame_failed_write(finding: Finding, calls: Sequence[ToolUse]) -> None:
    """For a wrong state, after a write that fitted its schema and got an error."""
    if failed := _last_failure([use for use in calls if not use.is_read_only]):
        _blame_failed_call(finding, failed)


def _blame_earlier_call(
    finding: Finding, missed: CallMatch, earlier: Sequence[CallMatch], calls: Sequence[ToolUse]
) -> None:
    """A missed call may have needed the result of one that is expected before it.

    A call that is not expected excuses nothing: the agent chose wrongly, whatever came of it.
    """
    names = {each.tool for each in earlier} - {missed.tool}
    made = [use for use in calls if names & names_of(use)]
    if failed := _last_failure(made):
        _blame_failed_call(finding, failed)
    elif skipped := next((use.name for use in made if use.fate is CallOutcome.SKIPPED), None):
        advice = f"{skipped} did not really run: if this call needs its result, let it run or give it a stub."
        finding.fix = f"{advice} {finding.fix}"


def _blame_slow_call(finding: Finding, limit: float, calls: Sequence[ToolUse]) -> None:
    """Only if one call is over the limit by itself. Many quick calls are the agent's choice."""
    ran = (use for use in calls if use.fate is CallOutcome.RAN)
    if slow := next((use for use in ran if use.duration_ms > limit * 1000), None):
        finding.message += f". One call of {slow.name} took {seconds(slow.duration_ms / 1000)}"
        finding.fix = f"Make {slow.name} quicker, or raise `max_seconds`."
        finding.subject, finding.blame = slow.name, Blame.SERVER


def _blame_failed_call(finding: Finding, failed: ToolUse) -> None:
    finding.message += f". {failed.name}{HAD_FAILED}{quote(failed.result, 200)}"
    _blame_broken_tool(finding, failed)


def _blame_broken_tool(finding: Finding, failed: ToolUse) -> None:
    if is_servers_failure(failed.result, failed.arguments):
        finding.fix = f"Mend {failed.name}, or start what it needs. Its arguments fit its schema."
        finding.subject, finding.blame = failed.name, Blame.SERVER
    elif is_overloaded(failed.result, failed.arguments):
        finding.fix = f"Run it again when the service behind {failed.name} answers, or slow down with --rate."
        finding.subject, finding.blame = failed.name, Blame.ENVIRONMENT


def _last_failure(calls: Sequence[ToolUse]) -> ToolUse | None:
    """A valid call that the server failed, where no later call of that tool made up for it."""
    latest = {(use.server, use.name): use for use in calls if use.fate is CallOutcome.RAN}
    failed = (use for use in reversed(latest.values()) if use.is_error or use.is_unmarked_failure)
    return next((use for use in failed if not use.violation), None)
