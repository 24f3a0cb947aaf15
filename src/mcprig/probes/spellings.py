"""Sends a request that the server takes once more, in each other form that a correct host may give it."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice

from msgspec import Struct

from mcprig.core.catalog import USED_BY, ListKind, is_read_only, is_task_only
from mcprig.core.evidence import Exchange, SpellingsCompared
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, leaves_of, replaced
from mcprig.core.limits import MEGABYTE
from mcprig.core.protocol import ErrorCode
from mcprig.core.target import WITH_BYTES
from mcprig.probes.context import SHORT_GRACE, ProbeContext
from mcprig.probes.ordinary import arguments_for, prompt_arguments, send_ordinary
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.schemas.examples import PLACEHOLDER, plain_values
from mcprig.schemas.validate import Schema
from mcprig.schemas.walk import possible_types
from mcprig.wire.errors import NoAnswer
from mcprig.wire.transport import HttpOptions

MAX_TOOLS = 25
_SLOW = 1.0  # seconds
_OTHER_SCRIPTS = "ex\u00e4mple\u65e5\u672c\U0001f600"
_REPEATS = (False, True, False, True, True, False)  # uneven, since a server may fail every other call
_tokens = count(1)
_REFUSED_UNRUN = (ErrorCode.INVALID_PARAMS, ErrorCode.INVALID_REQUEST)
_HEADERS = {
    "with a charset in Content-Type": {"Content-Type": "application/json; charset=utf-8"},
    "with Accept in the other order": {"Accept": "text/event-stream, application/json"},
}


class Spelling(Struct, frozen=True):
    words: str
    params: JsonObject | None
    headers: dict[str, str] = {}
    encode: Callable[[JsonObject], bytes] | None = None
    has_meta: bool = False  # a numeric progress token and a key of the host's own, as Claude Code sends


@probe_each("spellings")
def spellings(context: ProbeContext) -> Iterator[ProbeTrial]:
    catalog = context.catalog
    if kind := next((kind for kind in ListKind if catalog.items(kind)), None):
        yield ProbeTrial(f"spellings of {kind.method}", partial(_respell_list, context, kind.method))
    for kind in (ListKind.RESOURCES, ListKind.PROMPTS):
        method = USED_BY[kind]
        name, item = next(iter(catalog.named(kind).items()), ("", None))  # one handler serves them all
        if item and _may_repeat(context, method, name):
            yield ProbeTrial(f"spellings of {method}", partial(_respell_fetch, context, kind, item))
    yield from islice(_tool_trials(context), MAX_TOOLS)


def _tool_trials(context: ProbeContext) -> Iterator[ProbeTrial]:
    for name, tool in context.catalog.named(ListKind.TOOLS).items():
        first = context.first_exchanges.get(("tools/call", name))
        if is_task_only(tool) or (first and first.task) or not _may_repeat(context, "tools/call", name):
            continue
        if is_read_only(tool) and isinstance(arguments := arguments_for(context, tool), dict):
            work = partial(_respell_call, context, name, arguments, context.input_schema(tool))
            yield ProbeTrial(f"spellings for {name}", work)
        elif first and first.code in _REFUSED_UNRUN:
            work = partial(_call_without_meta, context, first)
            yield ProbeTrial(f"spellings for {name}", work, is_repeatable=False)


def _may_repeat(context: ProbeContext, method: str, name: str) -> bool:
    first = context.first_exchanges.get((method, name))
    return first is None or _is_cheap(first)


def _is_cheap(exchange: Exchange) -> bool:
    """What is slow or large is not asked for several times over."""
    return (
        exchange.response is not None and exchange.duration < _SLOW and len(exchange.response.raw) < MEGABYTE
    )


async def _respell_list(context: ProbeContext, method: str) -> None:
    peer = await context.prepare()
    others = [Spelling("with _meta", None, has_meta=True), Spelling("with empty params", {})]
    if peer.connection.transport.kind in WITH_BYTES:
        others.append(Spelling("with other spacing, order and escapes in its JSON", None, encode=_other_json))
    if peer.is_http:
        others += [Spelling(words, None, headers) for words, headers in _HEADERS.items()]
    await _compare(context, method, Spelling("without params", None), others)


def _other_json(message: JsonObject) -> bytes:
    return json.dumps(dict(reversed(message.items()))).replace("/", "\\/").encode()


async def _respell_fetch(context: ProbeContext, kind: ListKind, item: JsonObject) -> None:
    named: JsonObject = {kind.key: kind.name_of(item)}
    params = named | ({"arguments": prompt_arguments(item)} if kind is ListKind.PROMPTS else {})
    others = [Spelling("with _meta", params, has_meta=True)]
    if params.get("arguments") == {}:
        others.append(Spelling("without arguments", named))
    await _compare(context, USED_BY[kind], Spelling("without _meta", params), others)


async def _respell_call(context: ProbeContext, name: str, arguments: JsonObject, schema: Schema) -> None:
    params = {"name": name, "arguments": arguments}
    others = [Spelling("with _meta", params, has_meta=True)]
    if not arguments:
        others.append(Spelling("without arguments", {"name": name}))
    await _compare(context, "tools/call", Spelling("without _meta", params), others)
    whole = _with_optional_integers(arguments, schema)
    if integers := {
        path: value for path, value in leaves_of(whole) if type(value) is int and abs(value) < 2**53
    }:
        fractions = whole
        for path, value in integers.items():
            fractions = replaced(fractions, path, float(value))
        other = Spelling("with .0 after its whole numbers", params | {"arguments": fractions})
        await _compare(context, "tools/call", Spelling("", params | {"arguments": whole}), [other])
    for path, value in leaves_of(arguments):
        if value == PLACEHOLDER and not schema.violation(
            foreign := replaced(arguments, path, _OTHER_SCRIPTS)
        ):
            await send_ordinary(context, "tools/call", params | {"arguments": foreign})
            break


def _with_optional_integers(arguments: JsonObject, schema: Schema) -> JsonObject:
    for name, node in as_object(schema.source.get("properties")).items():
        if name not in arguments and "integer" in possible_types(node, schema.source):
            fuller = arguments | {name: next(plain_values(schema, as_object(node), name), None)}
            arguments = arguments if schema.violation(fuller) else fuller
    return arguments


async def _call_without_meta(context: ProbeContext, refused: Exchange) -> None:
    """A tool that may write is called again only because the first call was turned away."""
    params = {key: value for key, value in refused.params.items() if key != "_meta"}
    plain = await _send(context, "tools/call", Spelling("without _meta", params), Intent.PLAIN)
    context.session.recorder.add(SpellingsCompared([plain], [refused], "with _meta", is_everyday=True))


async def _compare(context: ProbeContext, method: str, plain: Spelling, others: list[Spelling]) -> None:
    """Where two forms fare differently, both are sent again."""
    first = await _send(context, method, plain, Intent.PLAIN)
    for other in others if _is_cheap(first) else ():
        second = await _send(context, method, other, Intent.RESPELLED)
        is_about_meta = method == "tools/call" and other.has_meta
        if second.standing == first.standing or (second.standing > first.standing and not is_about_meta):
            continue
        plains, respelled = [first], [second]
        for is_plain in _REPEATS:
            if is_plain:
                plains.append(await _send(context, method, plain, Intent.PLAIN))
            else:
                respelled.append(await _send(context, method, other, Intent.RESPELLED))
        if second.standing < first.standing:
            compared = SpellingsCompared(plains, respelled, other.words, is_about_meta)
        else:
            compared = SpellingsCompared(respelled, plains, plain.words, is_about_meta)
        context.session.recorder.add(compared)


async def _send(context: ProbeContext, method: str, form: Spelling, intent: Intent) -> Exchange:
    peer = await context.prepare()
    if method == "tools/call":
        await context.session.before_call()
    label, http = f"{method} {form.words}".strip(), HttpOptions(headers=form.headers)
    meta = {"progressToken": next(_tokens), "com.example/call-id": "call_1"}
    params = (form.params or {}) | {"_meta": meta} if form.has_meta else form.params
    context.session.recorder.unprompted = 0  # --max-notifications is for one request
    pending = peer.start(method, params, intent=intent, label=label, http=http, encode=form.encode)
    if intent is Intent.RESPELLED:
        return await context.observe(peer, pending, SHORT_GRACE)
    if (exchange := await peer.connection.wait(pending)).response is None:
        raise NoAnswer(exchange)
    return exchange
