"""What a run would take. It lists the servers' tools, and calls neither a tool nor a model."""

import asyncio
from collections.abc import Iterator

from mcprig.actions.inspect import inspect
from mcprig.actions.run import PreparedRun
from mcprig.core.eval_documents import Estimate, ModelEstimate
from mcprig.core.evals import IN_PROCESS
from mcprig.core.events import Listener
from mcprig.core.plan import TestCase
from mcprig.core.settings import RunSettings
from mcprig.core.steps import SUCCESS
from mcprig.core.transcript import Usage
from mcprig.models.prices import cost_of
from mcprig.schemas.tokens import estimate_tokens

# Tokens, by guess.
_REPLY, _RESULT, _JUDGE_READS, _JUDGE_WRITES = 150, 300, 1500, 400
_A_CLIS_OWN = 15_000  # its system prompt and its tools


async def estimate(prepared: PreparedRun, listener: Listener, stop: asyncio.Event | None = None) -> Estimate:
    plan, notes = prepared.plan, list(prepared.notes)
    catalogs: dict[str, int] = {}
    accesses = prepared.models.accesses if prepared.models else {}
    by_model = {label: ModelEstimate(model=label, usage=Usage(estimated=True)) for label in accesses}
    for session in plan.sessions:
        assert session.suite is not None
        for name in session.suite.servers.values() if session.variant else ():
            if name not in catalogs:
                listed = await inspect(
                    prepared.servers[name], RunSettings(limits=plan.settings.limits), listener, stop
                )
                catalogs[name] = listed.tokens.total + listed.tokens.instructions
                notes += (
                    []
                    if listed.server
                    else [f"{prepared.servers[name].label} could not be listed, so its tools are not counted"]
                )
        for case in (case for case in session.cases if isinstance(case, TestCase) and not case.skip):
            if session.variant and session.variant.model in by_model:
                by_model[session.variant.model].trials += 1
                tools = sum(catalogs[name] for name in session.suite.servers.values())
                tools += 0 if session.variant.agent in IN_PROCESS else _A_CLIS_OWN
                for given in _inputs(case, tools):
                    _add(by_model[session.variant.model], given, _REPLY)
            judge = session.suite.evals.judge or (session.variant.model if session.variant else "")
            for _ in (step for step in case.steps if step.expect and step.expect.needs_a_judge):
                _add(by_model[judge], _JUDGE_READS, _JUDGE_WRITES)
    for label, each in by_model.items():
        each.usage.cost = cost_of(each.usage, accesses[label])
        notes += [f"{label}: {accesses[label].setup_problem}"] if accesses[label].setup_problem else []
    return Estimate(
        trials=sum(
            isinstance(case, TestCase) and not case.skip
            for session in plan.sessions
            for case in session.cases
        ),
        models=list(by_model.values()),
        usage=Usage.of(each.usage for each in by_model.values()),
        notes=notes,
    )


def _inputs(case: TestCase, tools: int) -> Iterator[int]:
    """The size of each request, if the agent makes just the calls that are expected."""
    context = tools + estimate_tokens((case.agent and case.agent.system) or "")
    for step in (step for step in case.steps if step.ask):
        expect = step.expect or SUCCESS
        calls = len(expect.calls or expect.in_order or ()) or int(not expect.never)
        context += estimate_tokens(step.ask or "")
        for _ in range(calls + 1):
            yield context
            context += _REPLY + _RESULT


def _add(model: ModelEstimate, given: int, made: int) -> None:
    model.requests += 1
    model.usage.input_tokens += given
    model.usage.output_tokens += made
