"""Repeats the requests that want to ask the user, as a client that lets them ask.

Only a server that has shown a sign of elicitation gets these trials, since they need new connections.
"""

from collections.abc import Iterator
from functools import partial

from mcprig.core.catalog import ListKind, is_read_only
from mcprig.core.client_script import mode_of, with_modes
from mcprig.core.evidence import Exchange, NoResponseReason
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, compact
from mcprig.core.protocol import SUBJECT_PARAM, VERBS
from mcprig.core.tasks import TaskMode
from mcprig.core.upstream import UpstreamMode
from mcprig.probes.changed_state import changed
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.ordinary import arguments_for, skip
from mcprig.probes.probe import ProbeTrial, probe_each
from mcprig.schemas.examples import example_for
from mcprig.schemas.validate import Schema
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.client import McpClient
from mcprig.wire.errors import InputUnavailable, NoAnswer

ELICITATION = "elicitation"
_MAX_REQUESTS = 10
_BOTH_MODES, _ONLY_FORMS = ("form", "url"), ("form",)
_HAS_HAD_ITS_CALL = "it may write, and has had its one call. Add --deep, or answer its question in a spec"
RequestKey = tuple[str, str]  # a method and its subject


def _mentions_it(text: str) -> bool:
    return "elicit" in text.lower()


def _wanted_to_ask(first: Exchange) -> bool:
    """The SDKs name elicitation in the error that they raise for a client without it."""
    is_cut_short = not first.succeeded or first.goes_on
    return is_cut_short and _mentions_it(compact(first.result or first.error or first.detail))


class _ElicitationProbe:
    def __init__(self, context: ProbeContext) -> None:
        self._context, self._usual = context, context.session.answers
        self._modes: tuple[str, ...] = ()
        self._action = "decline"
        self._asked: list[str] = []  # the modes of the questions during the latest request
        self._asks_with_a_url: dict[RequestKey, JsonObject] = {}

    def trials(self) -> Iterator[ProbeTrial]:
        context, identity = self._context, self._context.session.identity
        if identity is None or identity.protocol < "2025-06-18":
            return
        for (method, subject), first in list(context.first_exchanges.items()):
            if "requestState" in first.params and self._may_repeat(method, subject):
                work = partial(self._change_state, first)
                yield ProbeTrial(f"changed state for {subject}", work, is_repeatable=False)
        known = set(context.catalog.named(ListKind.TOOLS))
        if not (any(self._requests(known)) or _mentions_it(identity.instructions or "")):
            return
        yield ProbeTrial(ELICITATION, self._list_tools)
        requests = sorted(self._requests(known), key=lambda each: not self._may_send(each[0]))
        for key, params in requests[:_MAX_REQUESTS]:
            name = f"decline {VERBS[key[0]]} {key[1]}"
            if self._may_send(key):
                yield ProbeTrial(name, partial(self._refuse, key, params), is_repeatable=False)
            else:
                yield ProbeTrial(name, partial(skip, _HAS_HAD_ITS_CALL))
        for key, params in self._asks_with_a_url.items() if identity.protocol >= "2025-11-25" else ():
            name = f"{VERBS[key[0]]} {key[1]} with only forms"
            yield ProbeTrial(name, partial(self._with_only_forms, key, params), is_repeatable=False)

    def _requests(self, known: set[str]) -> Iterator[tuple[RequestKey, JsonObject]]:
        """Those that may ask. A tool that is not `known` is listed only for a client with elicitation."""
        context = self._context
        for name, tool in context.catalog.named(ListKind.TOOLS).items():
            first = context.first_exchanges.get(key := ("tools/call", name))
            may_run = first is None or (first.response is not None and context.may_repeat(tool))
            has_sign = name not in known or _mentions_it(compact(tool))
            is_due = (first and _wanted_to_ask(first)) or (has_sign and may_run)
            if is_due and isinstance(arguments := arguments_for(context, tool), dict):
                yield key, {"name": name, "arguments": arguments}
        for key, first in context.first_exchanges.items():
            if key[0] != "tools/call" and _wanted_to_ask(first):
                yield (
                    key,
                    {
                        name: first.params[name]
                        for name in (SUBJECT_PARAM[key[0]], "arguments")
                        if name in first.params
                    },
                )

    def _may_repeat(self, method: str, subject: str) -> bool:
        tool = self._context.catalog.named(ListKind.TOOLS).get(subject, {})
        return method != "tools/call" or self._context.may_repeat(tool)

    def _may_ask_again(self, key: RequestKey) -> bool:
        """A tool may write before it asks, or go on after a no. Under --deep that reaches nothing real."""
        session = self._context.session
        is_sandboxed = bool(session.current and session.current.connection.transport.write_watch)
        has_no_real_api = session.stand_in is not None and session.stand_in.mode is UpstreamMode.FAULTS
        return self._may_repeat(*key) or (is_sandboxed and has_no_real_api)

    def _may_send(self, key: RequestKey) -> bool:
        """Even a call that got -32021 counts, since an SDK may give that after the handler has run."""
        return key not in self._context.first_exchanges or self._may_ask_again(key)

    async def _client(self, modes: tuple[str, ...]) -> McpClient:
        session = self._context.session
        if modes != self._modes:
            await session.disconnect(0)
            declared = self._usual.declared | with_modes(modes)
            session.answers = ClientAnswers(
                elicitation=self._answer, declared=declared, info=self._usual.info
            )
            self._modes = modes
        return await session.client()

    def _answer(self, params: JsonObject) -> JsonObject:
        self._asked.append(mode_of(params))
        if self._action != "accept" or mode_of(params) == "url":
            return {"action": self._action}
        return {
            "action": "accept",
            "content": example_for(Schema(as_object(params.get("requestedSchema")))) or {},
        }

    async def _list_tools(self, modes: tuple[str, ...] = _BOTH_MODES) -> None:
        """A server may add its tools just after the opening, so a first request comes before the list."""
        await self._context.heartbeat.send((await self._client(modes)).peer)
        await self._context.session.ensure_listed(ListKind.TOOLS, refresh=True)

    async def _send(self, modes: tuple[str, ...], key: RequestKey, params: JsonObject) -> Exchange:
        context, client = self._context, await self._client(modes)
        if key[0] == "tools/call":
            await context.session.before_call()
        first = context.first_exchanges.get(key)
        self._asked.clear()
        try:
            exchange = await client.exchange(
                key[0], params, task=TaskMode.RUN if first and first.task else None
            )
        except InputUnavailable as error:
            return error.exchange  # the rules judge what it asked for
        except NoAnswer as error:
            if error.exchange.failure is NoResponseReason.STILL_WORKING:
                raise NotApplicable(error.exchange.detail) from None
            raise
        await context.confirm_alive(client.peer)
        return exchange

    async def _refuse(self, key: RequestKey, params: JsonObject) -> str | None:
        self._action = "decline"
        exchange = await self._send(_BOTH_MODES, key, params)
        if not self._asked:
            raise NotApplicable(f"it asked the user nothing, and got {exchange.outcome}")
        if not self._may_ask_again(key):
            return "it may write, so it was declined once, and not also cancelled"
        if "url" in self._asked:
            self._asks_with_a_url[key] = params
        self._action = "cancel"
        exchange = await self._send(_BOTH_MODES, key, params)
        if "requestState" not in exchange.params or exchange.task:
            return None
        if key[0] != "tools/call" or is_read_only(
            self._context.catalog.named(ListKind.TOOLS).get(key[1], {})
        ):
            self._action = "accept"  # after a refusal, a server may have no need to read its state
            exchange = await self._send(_BOTH_MODES, key, params)
        if "requestState" in exchange.params and exchange.task is None:
            await self._change_state(exchange)
        return None

    async def _with_only_forms(self, key: RequestKey, params: JsonObject) -> str | None:
        await self._list_tools(_ONLY_FORMS)
        if key[0] == "tools/call" and key[1] not in self._context.catalog.named(ListKind.TOOLS):
            return "it is not listed for such a client"
        await self._send(_ONLY_FORMS, key, params)
        return None

    async def _change_state(self, retry: Exchange) -> None:
        peer = await self._context.prepare()
        params = {name: value for name, value in retry.params.items() if name != "_meta"}
        params["requestState"] = changed(as_text(params["requestState"]))
        if retry.method == "tools/call":
            await self._context.session.before_call()
        label = "a retry with a changed requestState"
        await self._context.observe(
            peer, peer.start(retry.method, params, intent=Intent.CHANGED_STATE, label=label)
        )


@probe_each(ELICITATION)
def elicitation(context: ProbeContext) -> Iterator[ProbeTrial]:
    return _ElicitationProbe(context).trials()
