"""Probes the Mcp-Param headers, on a tool that mirrors an argument with `x-mcp-header`."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.protocol import Era
from mcprig.core.target import TransportKind
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.ordinary import arguments_for
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.schemas.examples import plain_values
from mcprig.wire import headers
from mcprig.wire.transport import HttpOptions


class MirroredArgument(NamedTuple):
    tool: str
    header: str
    value: Any
    arguments: JsonObject  # with it
    without: JsonObject | None  # if it is optional


def _annotated_tools(context: ProbeContext) -> list[JsonObject]:
    identity = context.session.identity
    if not (identity and identity.era is Era.MODERN and identity.transport is TransportKind.HTTP):
        return []
    tools = context.catalog.named(ListKind.TOOLS).values()
    return [each for each in tools if headers.annotated(each) and not any(headers.annotation_faults(each))]


def _mirrored_argument(context: ProbeContext) -> MirroredArgument:
    """Only a read-only tool is called, whatever --tools says: a server that does not refuse would run it."""
    for tool in filter(is_read_only, _annotated_tools(context)):
        if not isinstance(least := arguments_for(context, tool), dict):
            continue
        schema = context.input_schema(tool)
        for location, node in headers.annotated(tool):
            path = list(map(str, location[1::2]))
            for value in islice(plain_values(schema, node, path[-1]), 5):
                if value is not None and schema.violation(arguments := _with(least, path, value)) is None:
                    name, is_optional = f"Mcp-Param-{node[headers.ANNOTATION]}", path[0] not in least
                    return MirroredArgument(
                        tool["name"], name, value, arguments, least if is_optional else None
                    )
    raise NotApplicable("no read-only tool that may be called has an x-mcp-header argument")


def _with(arguments: JsonObject, path: list[str], value: Any) -> JsonObject:
    name, *rest = path
    return arguments | {name: _with(as_object(arguments.get(name)), rest, value) if rest else value}


async def _call(
    context: ProbeContext, mirrored: MirroredArgument, header: str | None, intent: Intent, label: str
) -> None:
    peer = await context.prepare()
    await context.session.before_call()
    params = {"name": mirrored.tool, "arguments": mirrored.arguments}
    http = HttpOptions(headers={mirrored.header: header})
    await context.observe(peer, peer.start("tools/call", params, intent=intent, label=label, http=http))


async def _right_headers(context: ProbeContext) -> None:
    mirrored, intent = _mirrored_argument(context), Intent.PARAM_HEADER
    encoded = headers.wrapped(headers.as_written(mirrored.value))
    await _call(context, mirrored, encoded, intent, f"a call with a base64 {mirrored.header} header")
    if mirrored.without is not None:
        label = f"a call with neither {mirrored.header} nor its argument"
        await _call(context, mirrored._replace(arguments=mirrored.without), None, intent, label)


async def _wrong_headers(context: ProbeContext) -> None:
    mirrored = _mirrored_argument(context)
    value = mirrored.value
    other = not value if isinstance(value, bool) else f"{value}x" if isinstance(value, str) else value + 1
    garbled = headers.wrapped(headers.as_written(value)).replace("?base64?", "?base64?!")
    for header, which in (
        (None, "no"),
        (headers.header_value(other), "a wrong"),
        (garbled, "a garbled base64"),
    ):
        label = f"a call with {which} {mirrored.header} header"
        await _call(context, mirrored, header, Intent.PARAM_MISMATCH, label)


@probe_each("param-headers")
def param_headers(context: ProbeContext) -> Iterator[ProbeTrial]:
    if _annotated_tools(context):
        yield ProbeTrial("param-headers", partial(_right_headers, context))


@probe_each("param-mismatch")
def param_mismatch(context: ProbeContext) -> Iterator[ProbeTrial]:
    if _annotated_tools(context):
        yield ProbeTrial("param-mismatch", partial(_wrong_headers, context))
