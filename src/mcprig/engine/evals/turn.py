"""One turn of an eval: a prompt, what the agent does about it, and whether that is what was expected.

A spec's `ask:` step and the Python API's `Evaluator` both run their turns here.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

from mcprig.agents.builtin import ReplyTruncated
from mcprig.agents.toolbox import Toolbox
from mcprig.core.catalog import no_such_tool
from mcprig.core.finding import Blame
from mcprig.core.steps import Expect
from mcprig.core.text import count
from mcprig.core.transcript import CallOutcome, PromptRound
from mcprig.engine.evals.drivers import AgentDriver, Sessions
from mcprig.engine.failures import StepFailure, StepProblem, problems_from
from mcprig.matchers import Observed, match
from mcprig.matchers.agent import tools_named_in
from mcprig.models.chat import ModelError, ModelErrorKind
from mcprig.rules import steps as rules

_RULES = {
    ModelErrorKind.SCHEMA: rules.PROVIDER_ACCEPTS_TOOLS,
    ModelErrorKind.STALE: rules.RECORDING_FRESH,
    ModelErrorKind.BUDGET: rules.WITHIN_BUDGET,
}
_ABOUT_CALLS = ("calls", "in_order", "never", "max_calls")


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
    for name in (*tools_named_in(expect), *overrides.stubs, *overrides.inject, *plain_names):
        if name in toolbox.hidden:
            if name not in (*(expect.never or ()), *denied):
                fix = 'Take it out of `hide`, or put "model" into its _meta.ui.visibility.'
                raise StepFailure.of(rules.TOOL_LISTED, f"{name} is hidden from the model", name, fix=fix)
        elif name not in defined:
            names = [each for each in defined if "/" not in each or each.partition("/")[2] not in defined]
            raise StepFailure.of(rules.TOOL_LISTED, no_such_tool(name, names), name, fix="Correct the name.")


def answer_problems(round: PromptRound) -> Sequence[StepProblem]:
    if round.answer is not None:
        return ()
    message = f"the agent had no answer after {count(len(round.turns), 'turn')}"
    return StepFailure.of(rules.AGENT_ANSWERS, message).problems


def expectation_problems(
    expect: Expect, observed: Observed, rounds: Sequence[PromptRound]
) -> list[StepProblem]:
    """A mismatch in the last round is the agent's, unless it needed a result that the agent never got."""
    earlier = (use for round in rounds[:-1] for use in round.calls)
    needed = (*earlier, *(use for use in rounds[-1].calls if use.is_read_only))
    unseen = next((use.name for use in needed if use.fate is CallOutcome.SKIPPED), None)
    problems = problems_from(match(expect, observed))
    for problem in problems:
        finding = problem.finding
        finding.blame = Blame.AGENT
        if unseen and problem.place[1] not in _ABOUT_CALLS:
            finding.message += f". It could not know, since {unseen} did not really run"
            finding.fix = f"Let {unseen} run, or give it a result under `stubs`."
            finding.subject, finding.blame = unseen, Blame.EVIDENCE
    return problems
