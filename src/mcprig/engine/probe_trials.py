"""Turns a plan's cases into the trials that run."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject, as_object, compact
from mcprig.core.plan import FuzzCase, PlannedCase, ProbeCase, RequestCase
from mcprig.core.protocol import SUBJECT_PARAM, VERBS
from mcprig.core.target import TransportKind
from mcprig.core.upstream import UpstreamMode
from mcprig.engine.requests import why_no_task
from mcprig.probes import PROBES, Incomplete, NotApplicable, ProbeContext, ProbeTrial
from mcprig.probes.upstream import fault_trials
from mcprig.schemas.arguments import parse_arguments
from mcprig.wire.errors import NoAnswer


def trials_of(case: PlannedCase, context: ProbeContext) -> Iterable[ProbeTrial]:
    if isinstance(case, FuzzCase):
        from mcprig.fuzz import ServerFuzzer

        return ServerFuzzer(case, context).steps()
    if isinstance(case, ProbeCase):
        probe, identity = PROBES[case.probe], context.session.identity
        if identity is None or probe.applies_to(identity):
            return probe.steps(context)
        if identity.transport is TransportKind.IN_PROCESS and identity.protocol in probe.revisions:
            return [ProbeTrial(probe.name, _skip_in_process)]
        return ()
    assert isinstance(case, RequestCase)
    verb = VERBS[case.method]
    words = [f"{name}={text}" for name, text in case.words.items()]
    command = (verb, case.subject, *(("--args", compact(case.arguments)) if case.arguments else ()), *words)
    command += ("--task",) if case.task else ()
    return chain(
        [ProbeTrial(f"{verb} {case.subject}", partial(_request, case, context), command)], _again(context)
    )


def _again(context: ProbeContext) -> Iterator[ProbeTrial]:
    """Under `--upstream faults`, a call that has made a request is repeated under each failure."""
    stand_in = context.session.stand_in
    if stand_in and stand_in.mode is UpstreamMode.FAULTS and not context.settings.upstream.fault:
        for (_, tool), first in list(context.first_exchanges.items()):
            if tool in stand_in.first_requests:
                yield from fault_trials(context, [{"name": tool, "arguments": first.params["arguments"]}])


async def _skip_in_process() -> None:
    raise NotApplicable("no bytes pass to a server object")


async def _request(case: RequestCase, context: ProbeContext) -> None:
    client = await context.client()
    params: JsonObject = {SUBJECT_PARAM[case.method]: case.subject}
    # A definition types the arguments and checks the result. Resources have none, and can be very many.
    kind = {"tools/call": ListKind.TOOLS, "prompts/get": ListKind.PROMPTS}.get(case.method)
    if kind and client.identity.declares(kind.capability):
        page = (await client.listing(kind)).pages[-1]
        if client.connection.lost:
            raise NoAnswer(page)
    if kind is ListKind.TOOLS:
        tool = client.catalog.named(kind).get(case.subject, {})
        params["arguments"] = case.arguments | parse_arguments(case.words, as_object(tool.get("inputSchema")))
    elif kind:
        params["arguments"] = case.arguments | case.words
    if case.task and (problem := why_no_task(client, case.subject, case.task)):
        raise Incomplete(problem)
    exchange = await client.exchange(case.method, params, task=case.task)
    context.first_exchanges[case.method, case.subject] = exchange
    if (
        kind is ListKind.TOOLS
        and client.identity.transport is TransportKind.STDIO
        and client.catalog.items(kind)
    ):
        heartbeat = await context.heartbeat.send(client.peer)  # a process can answer and then die
        if heartbeat.response is None:
            raise NoAnswer(heartbeat)
