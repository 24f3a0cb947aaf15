"""Probes for the tools that make requests to an API."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from mcprig.core.catalog import ListKind
from mcprig.core.credentials import words_in
from mcprig.core.http_messages import Fault
from mcprig.core.jsonvalue import JsonObject, as_object, compact
from mcprig.core.text import count
from mcprig.core.upstream import UpstreamMode
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.faults import FaultInjector
from mcprig.probes.ordinary import arguments_for, send_ordinary
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.rules.result_meaning import unmarked_failure
from mcprig.rules.tool_results import error_text_of
from mcprig.rules.upstream import PATH_ESCAPE, QUERY_ESCAPE
from mcprig.schemas.examples import plain_values

_MAX_OTHER_CALLS = 3
_URL = re.compile(r"https://[\w./?=&%-]+\w")
_URL_WORDS = frozenset({"url", "urls", "uri", "endpoint", "href", "link", "route", "querystring", "params"})


class _FaultsTried:
    """In one of a server's sessions. The API is the same in every revision."""

    is_done = False


def _calls(context: ProbeContext) -> Iterator[JsonObject]:
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        if context.selects(name) and not isinstance(arguments := arguments_for(context, tool), str):
            yield {"name": name, "arguments": arguments}


def _command(params: JsonObject, fault: Fault | None = None, after: int = 0) -> tuple[str, ...]:
    return (
        "call",
        params["name"],
        "--args",
        compact(params["arguments"]),
        *(("--fault", fault) if fault else ()),
        *(("--fault-after", str(after)) if after else ()),
    )


@probe_each("upstream")
def upstream(context: ProbeContext) -> Iterator[ProbeTrial]:
    stand_in, tried = context.session.stand_in, context.server.state(_FaultsTried)
    if stand_in is None or stand_in.mode is not UpstreamMode.FAULTS or tried.is_done:
        return
    tried.is_done = True
    asking = []
    for params in _calls(context):
        name = params["name"]
        if ("tools/call", name) not in context.first_exchanges:
            yield _plain_call(context, params, f"call {name}")
        for number, other in enumerate(islice(_other_arguments(context, params), _MAX_OTHER_CALLS), 2):
            if name in stand_in.first_requests:
                break
            yield _plain_call(context, params := other, f"call {name} [{number}]")
        asking += [params] * (name in stand_in.first_requests)
    yield from fault_trials(context, asking)


def _plain_call(context: ProbeContext, params: JsonObject, name: str) -> ProbeTrial:
    return ProbeTrial(
        name, partial(send_ordinary, context, "tools/call", params), _command(params), is_repeatable=False
    )


def _other_arguments(context: ProbeContext, params: JsonObject) -> Iterator[JsonObject]:
    """For a tool that refused ours before any request: a URL that it shows, or an argument that it names."""
    first = context.first_exchanges.get(("tools/call", params["name"]))
    if first is None or not (said := error_text_of(first) or unmarked_failure(first)):
        return
    tool, given = context.catalog.named(ListKind.TOOLS)[params["name"]], params["arguments"]
    schema = context.input_schema(tool)
    for name, node in as_object(schema.source.get("properties")).items():
        values: Iterable[object] = ()
        if name in given and not _URL_WORDS.isdisjoint(words_in(name)):
            values = _URL.findall(f"{as_object(node).get('description')} {tool.get('description')}")[:2]
        elif name not in given and re.search(rf"(?i)\b{re.escape(name)}\b", said):
            values = islice(plain_values(schema, as_object(node), name), 1)
        candidates = (given | {name: value} for value in values)
        yield from (params | {"arguments": each} for each in candidates if not schema.violation(each))


def fault_trials(context: ProbeContext, calls: list[JsonObject]) -> Iterator[ProbeTrial]:
    assert context.session.stand_in is not None
    injector = FaultInjector(context.session, context.session.stand_in, len(calls))
    injector.known_to_wait = {
        name for (_, name), first in context.first_exchanges.items() if not first.succeeded
    }

    async def call_under(fault: Fault, params: JsonObject, after: int) -> None:
        await context.prepare()
        if reason := await injector.call_under(fault, params, after):
            raise NotApplicable(reason)

    for fault in Fault if calls else ():
        commands = {params["name"]: _command(params, fault) for params in calls}
        if fault is Fault.HANG:
            yield ProbeTrial(
                "calls under hang", partial(injector.hang, calls), is_repeatable=False, commands=commands
            )
            continue
        for params in injector.in_order(fault, calls):
            for after in injector.points_of_failure(fault, params["name"]):
                name = f"call {params['name']} under {fault}" + f" after {count(after, 'request')}" * bool(
                    after
                )
                work = partial(call_under, fault, params, after)
                yield ProbeTrial(name, work, _command(params, fault, after), is_repeatable=False)


@probe_each("upstream-urls")
def upstream_urls(context: ProbeContext) -> Iterator[ProbeTrial]:
    """Gives each text argument a value that changes a URL, unless it is encoded."""
    for params in _calls(context) if context.session.stand_in else ():
        tool = context.catalog.named(ListKind.TOOLS)[params["name"]]
        schema, names = (
            context.input_schema(tool),
            as_object(as_object(tool["inputSchema"]).get("properties")),
        )
        takes_any_request = "method" in names
        for name in names:
            if not _URL_WORDS.isdisjoint(words_in(name)) or (takes_any_request and name in ("path", "query")):
                continue
            for kind, text in (("path", PATH_ESCAPE), ("query", QUERY_ESCAPE)):
                candidates = (params["arguments"] | {name: value} for value in (text, [text]))
                if arguments := next((each for each in candidates if not schema.violation(each)), None):
                    odd = params | {"arguments": arguments}
                    work = partial(_send_if_it_makes_requests, context, odd)
                    yield ProbeTrial(
                        f"call {params['name']} with a {kind} in {name}", work, _command(odd), False
                    )


async def _send_if_it_makes_requests(context: ProbeContext, params: JsonObject) -> None:
    assert context.session.stand_in is not None
    if params["name"] not in context.session.stand_in.first_requests:
        raise NotApplicable("the tool has made no request")
    await context.session.before_call()
    await (await context.client()).exchange("tools/call", params)
