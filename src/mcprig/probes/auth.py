"""Probes a server that asks for a token, with the user's own credentials and with made-up ones."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from mcprig.core.auth_evidence import MadeUpTokenTried
from mcprig.core.evidence import Opened
from mcprig.core.intents import Intent
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import ProbeCase
from mcprig.core.protocol import REVISIONS, Era, era_of
from mcprig.core.target import Endpoint, TransportKind, command_of
from mcprig.core.text import count
from mcprig.core.upstream_evidence import OutboundRecord
from mcprig.probes.access import AccessClients, GuardedRequest, has_credentials, is_same_user, own_token
from mcprig.probes.context import NotApplicable, ProbeContext
from mcprig.probes.probe import PROBES, Probe, ProbeTrial
from mcprig.probes.session_access import SessionReuser
from mcprig.rules.access import AccessRefusals
from mcprig.rules.auth import is_denied
from mcprig.rules.auth_metadata import why_not_followed
from mcprig.wire.credentials import (
    as_other_user,
    made_up_tokens,
    with_token,
    without_credentials,
)
from mcprig.wire.errors import CannotOpen

AUTHORIZATION = "authorization"
OTHER_TOKEN_TRIAL = "session with the other token"
_METADATA_TIMEOUT = 10.0
_ASKS_FOR_NO_TOKEN = "the server refused nothing to a client with no token"


class _AuthorizationProbe:
    """It needs no opening of its own, so it works when that is refused."""

    _clients: AccessClients

    def __init__(self, context: ProbeContext) -> None:
        assert isinstance(context.session.target, Endpoint)
        self._context, self._named = context, context.session.target
        self._record = context.session.recorder.add
        self._guarded: list[GuardedRequest] = []
        self._claims: JsonObject = {}
        self._takes_made_up_token = False

    def trials(self) -> Iterator[ProbeTrial]:
        yield ProbeTrial(AUTHORIZATION, self._discover, is_repeatable=False)
        works: dict[str, Callable[[], Awaitable[str | None]]] = {}
        if self._guarded:
            works = {"made-up token": self._made_up_tokens, "session without its token": self._without_token}
        if self._named.other_user:
            works[OTHER_TOKEN_TRIAL] = self._with_other_token
        for name, work in works.items():
            yield ProbeTrial(name, partial(self._keeping_traffic, work), is_repeatable=False)

    async def _keeping_traffic(self, work: Callable[[], Awaitable[str | None]]) -> str | None:
        if not self._guarded:
            raise NotApplicable(_ASKS_FOR_NO_TOKEN)
        try:
            return await work()
        finally:
            self._clients.keep_traffic()

    # Discovery

    async def _discover(self) -> None:
        """Follows a refusal as a host with no token would."""
        context, session = self._context, self._context.session
        await self._find_guarded_requests()
        refusals = [each.refusal for each in self._guarded if each.refusal.status in (401, 403)]
        if not refusals:
            raise NotApplicable("the server does not answer 401")
        revision = context.settings.protocol or REVISIONS[-1]
        if self._named.transport is TransportKind.SSE or revision < "2025-06-18":
            raise NotApplicable("resource metadata came with Streamable HTTP of 2025-06-18")
        command = command_of(self._named)
        is_confined = bool(session.stand_in or (command and (command.sandbox or command.is_confined)))
        timeout = min(_METADATA_TIMEOUT, context.settings.limits.request_seconds)
        endpoint = without_credentials(self._clients.endpoint)
        from mcprig.wire.oauth.discovery import MetadataReader  # it imports aiohttp, which is slow

        reader = MetadataReader(endpoint, timeout, session.recorder.now, is_confined)
        self._record(discovery := await reader.discover(refusals[0]))
        resource = discovery.resource.document or {}
        self._claims = {"iss": next(iter(discovery.issuers), "mcprig"), "aud": resource.get("resource")}
        if reason := why_not_followed(discovery):
            raise NotApplicable(reason)

    async def _find_guarded_requests(self) -> None:
        context = self._context
        probes = (
            case for each in context.plan.sessions for case in each.cases if isinstance(case, ProbeCase)
        )
        has_been_used = any(case.probe == "tools" for case in probes)
        if has_been_used and not (
            has_credentials(self._named) or context.server.state(AccessRefusals).were_met
        ):
            return  # the other sessions had no token either
        try:
            endpoint = await context.session.running_target()
        except CannotOpen:
            context.session.recorder.take()  # the first session has reported it
            raise NotApplicable("the server did not start") from None
        assert isinstance(endpoint, Endpoint)
        self._clients = AccessClients(context, endpoint)
        self._guarded = await self._clients.guarded_requests()
        self._clients.keep_traffic()

    # Made-up tokens

    async def _made_up_tokens(self) -> str:
        claims = self._claims | {
            "aud": self._claims.get("aud") or without_credentials(self._clients.endpoint).url
        }
        tokens = made_up_tokens(await own_token(self._clients.endpoint), claims)
        attempts: list[MadeUpTokenTried] = []
        for guarded in self._guarded:
            for words, token in tokens.items():
                attempts.append(await self._attempt(guarded, words, token))
                if attempts[-1].exchange.succeeded or attempts[-1].exchange.status in (None, 429):
                    break
        self._takes_made_up_token = any(each.exchange.succeeded for each in attempts)
        if self._takes_made_up_token and self._has_asked_the_stand_in:
            raise NotApplicable("the server may have asked its API about the token, and mcprig answered")
        for attempt in attempts:
            self._record(attempt)
        unclear = next((each.exchange for each in attempts if not is_denied(each.exchange)), None)
        if unclear and not self._takes_made_up_token:
            raise NotApplicable(f"it could not be told: with a made-up token, {unclear.summary}")
        return f"{count(len(attempts), 'made-up token')} tried"

    @property
    def _has_asked_the_stand_in(self) -> bool:
        return any(isinstance(each, OutboundRecord) for each in self._context.session.recorder.records)

    async def _attempt(self, guarded: GuardedRequest, words: str, token: str) -> MadeUpTokenTried:
        clients, intent, later_call = self._clients, Intent.MADE_UP_TOKEN, None
        try:
            async with clients.connected(with_token(clients.endpoint, token), guarded.era) as client:
                exchange = [each for each in clients.recorder.records if isinstance(each, Opened)][
                    -1
                ].exchange
                if guarded.request:
                    exchange = await clients.send(client.peer, guarded.request, intent)
                if (
                    exchange.succeeded
                    and not exchange.subject
                    and (use := await clients.first_use(client, intent))
                ):
                    later_call = await clients.send(client.peer, use, intent)
        except CannotOpen as error:
            exchange = error.exchange
        return MadeUpTokenTried(words, guarded.refusal, exchange, later_call)

    # Sessions

    def _guarded_in_a_session(self) -> GuardedRequest:
        revision = self._context.settings.protocol
        guarded = next((each for each in self._guarded if each.era is not Era.MODERN), None)
        if guarded is None or (revision and era_of(revision) is Era.MODERN):
            raise NotApplicable("there are no sessions from 2026-07-28 on")
        if not has_credentials(self._named):
            raise NotApplicable("no token was given to open a session with")
        return guarded

    async def _without_token(self) -> None:
        guarded, clients, intent = self._guarded_in_a_session(), self._clients, Intent.SESSION_WITHOUT_TOKEN
        anonymous = SessionReuser(clients, without_credentials(clients.endpoint), "no token", intent)
        if not (await anonymous.try_session(guarded) or self._takes_made_up_token):
            words, token = next(iter(made_up_tokens(None, {}).items()))
            await SessionReuser(clients, with_token(clients.endpoint, token), words, intent).try_session(
                guarded
            )

    async def _with_other_token(self) -> None:
        guarded, clients, other = self._guarded_in_a_session(), self._clients, self._named.other_user
        assert other is not None
        words, intent = f"the token of {other.variable}", Intent.SESSION_WITH_OTHER_TOKEN
        if await is_same_user(clients.endpoint, other.token):
            raise NotApplicable(f"{words} is of the same user as yours")
        endpoint = as_other_user(clients.endpoint, other.token)
        try:
            async with clients.connected(endpoint, Era.LEGACY) as client:
                request = guarded.request
                if request and is_denied(exchange := await clients.send(client.peer, request, intent)):
                    raise NotApplicable(f"the server refuses {words} in its own session: {exchange.summary}")
        except CannotOpen as error:
            raise NotApplicable(f"{words} opens no session of its own: {error}") from None
        await SessionReuser(clients, endpoint, words, intent).try_session(guarded)


PROBES[AUTHORIZATION] = Probe(
    AUTHORIZATION,
    lambda context: _AuthorizationProbe(context).trials(),
    REVISIONS,
    tuple(TransportKind),
    False,
)
