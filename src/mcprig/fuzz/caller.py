"""Makes one call, and grades it against the rules at once."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import UNSET, Struct

from mcprig.core.evidence import Exchange, NoResponseReason, ValidFuzzCall
from mcprig.core.finding import Blame, Finding
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import value_at
from mcprig.core.record import EvidenceRecord
from mcprig.fuzz.calls import FuzzCall
from mcprig.matchers import Observed
from mcprig.probes import ProbeContext
from mcprig.wire.client import McpClient
from mcprig.wire.errors import CannotOpen, NoAnswer, WireError

_MAX_HISTORY = 400


class GradedCall(Struct):
    call: FuzzCall
    exchange: Exchange
    records: list[EvidenceRecord]
    findings: list[Finding]
    text: str = ""

    @property
    def has_timed_out(self) -> bool:
        return self.exchange.failure is NoResponseReason.TIMEOUT

    @property
    def is_obstructed(self) -> bool:
        return any(finding.blame is not Blame.SERVER for finding in self.findings)


class FuzzCaller:
    def __init__(self, context: ProbeContext) -> None:
        self._context = context
        self._client: McpClient | None = None
        self._cannot_open: CannotOpen | None = None  # kept, since each new try may cost a timeout
        self.on_call: Callable[[GradedCall], None] | None = None
        self.history: list[FuzzCall] = []  # the calls made to the current or the last server process

    async def restart(self) -> None:
        await self._context.session.close(0)
        self._context.session.grade()

    async def attempt(self, call: FuzzCall, timeout: float, *, linger: float | None = None) -> GradedCall:
        """Makes the call. The calls that it borrows values from are made first, if this process is new.

        With `linger`, it also checks that the server is still alive that many seconds after its answer.
        """
        client = await self._connect()
        for seen in call.borrowed.values():
            if seen.source.connection is not client:
                await self.attempt(seen.source, self._context.settings.limits.request_seconds)
                client = await self._connect()
        await self._context.session.before_call()
        self.history.append(call)
        del self.history[:-_MAX_HISTORY]
        exchange = await self._send(client, call, timeout)
        if exchange.response is None:
            await self._context.session.recover(NoAnswer(exchange))
        elif linger is not None:
            await asyncio.sleep(linger)
            with suppress(NoAnswer):
                await self._context.confirm_alive(client.peer)
        attempt = GradedCall(call, exchange, *self._context.session.grade())
        call.connection = client
        if exchange.succeeded:
            observed = Observed(exchange.method, exchange.result)
            call.data, attempt.text = observed.data, observed.text
        if self.on_call:
            self.on_call(attempt)
        return attempt

    async def _connect(self) -> McpClient:
        if self._cannot_open:
            raise self._cannot_open
        try:
            client = await self._context.client()
        except CannotOpen as error:
            self._cannot_open = error
            raise
        if client is not self._client:
            self._client, self.history = client, []
            await self._context.prepare()
        return client

    async def _send(self, client: McpClient, call: FuzzCall, timeout: float) -> Exchange:
        params = {"name": call.tool, "arguments": call.as_sent()}
        if call.mistake:
            label = f"a call {call.mistake}"
            pending = client.start_call(params, Intent.BAD_ARGUMENTS, label)
            return await client.connection.wait(pending, timeout)
        try:
            exchange = await client.exchange("tools/call", params, timeout=timeout, asks_progress=False)
        except WireError as error:
            return error.exchange
        value = value_at(call.arguments, call.documented) if call.documented else UNSET
        record = ValidFuzzCall(
            exchange, call.origin, call.documented, value, call.rest_worked, call=exchange.call
        )
        client.connection.recorder.add(record)
        return exchange
