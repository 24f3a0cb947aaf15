"""Estimates a run's tokens and cost. It lists the servers' tools, and calls neither a tool nor a model."""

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

# These are guesses, in tokens.
_REPLY, _RESULT, _JUDGE_INPUT, _JUDGE_OUTPUT = 150, 300, 1500, 400
_CLI_OVERHEAD = 15_000  # an agent CLI's own system prompt and tools


async def estimate(prepared: PreparedRun, listener: Listener, stop: asyncio.Event | None = None) -> Estimate:
    plan, notes = prepared.plan, list(prepared.notes)
    catalog_tokens: dict[str, int] = {}
    accesses = prepared.models.accesses if prepared.models else {}
    by_model = {label: ModelEstimate(model=label, usage=Usage(estimated=True)) for label in accesses}
    settings, trials = RunSettings(limits=plan.settings.limits), 0
    for session in plan.sessions:
        suite, variant = session.suite, session.variant
        assert suite is not None
        for name in suite.servers.values():
            if variant and name not in catalog_tokens:
                server = prepared.servers[name]
                inspection = await inspect(server, settings, listener, stop)
                catalog_tokens[name] = inspection.tokens.total + inspection.tokens.instructions
                if not inspection.server:
                    notes.append(f"{server.label} could not be listed, so its tools are not counted")
        for case in (case for case in session.tests if not case.skip):
            trials += 1
            tools = sum(catalog_tokens[name] for name in suite.servers.values()) if variant else 0
            if variant and variant.model in by_model:
                by_model[variant.model].trials += 1
                overhead = 0 if variant.agent in IN_PROCESS else _CLI_OVERHEAD
                for input_tokens in _inputs(case, tools + overhead):
                    _add_request(by_model[variant.model], input_tokens, _REPLY)
            judge = suite.evals.judge or (variant.model if variant else "")
            for step in case.steps:
                if step.expect and step.expect.needs_a_judge:
                    _add_request(by_model[judge], _JUDGE_INPUT + (tools if step.ask else 0), _JUDGE_OUTPUT)
    for label, model in by_model.items():
        model.usage.cost = cost_of(model.usage, accesses[label])
        if problem := accesses[label].setup_problem:
            notes.append(f"{label}: {problem}")
    usage = Usage.of(model.usage for model in by_model.values())
    return Estimate(trials=trials, models=list(by_model.values()), usage=usage, notes=notes)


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


def _add_request(model: ModelEstimate, input_tokens: int, output_tokens: int) -> None:
    model.requests += 1
    model.usage.input_tokens += input_tokens
    model.usage.output_tokens += output_tokens
