"""Logging in to a remote server, and out again."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, structs

from mcprig.core.catalog import ListKind
from mcprig.core.documents import LoginResult
from mcprig.core.errors import missing_extra
from mcprig.core.evidence import HttpReply
from mcprig.core.limits import Limits
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.target import Endpoint, Server
from mcprig.wire.auth import AuthFailed
from mcprig.wire.errors import WireError
from mcprig.wire.oauth.authority import AuthorizationServer
from mcprig.wire.oauth.callback import LoginCallback
from mcprig.wire.oauth.vault import LoginStore
from mcprig.wire.opening import connect


class LoginOptions(Struct, frozen=True, kw_only=True):
    client_id: str | None = None
    client_secret: str | None = None
    metadata_url: str | None = None
    scopes: tuple[str, ...] = ()
    port: int = 0
    keyring: bool = False
    wait: float = 300.0


async def login(
    server: Server, options: LoginOptions, show: Callable[[str], None], stop: asyncio.Event
) -> LoginResult:
    """`show` takes the user to the authorization server's page."""
    assert isinstance(server.target, Endpoint)
    vault = LoginStore(server.target.url)
    vault.in_keyring = options.keyring
    if options.keyring:
        vault.try_keyring()  # before the user has gone to the trouble
    outcome = LoginResult(verdict=Verdict.ERROR, server=vault.server)
    work = asyncio.create_task(_login(server.target, options, show, vault, outcome))
    stopped = asyncio.create_task(stop.wait())
    stopped.add_done_callback(lambda _: work.cancel())
    try:
        await work
    except (AuthFailed, WireError) as error:
        outcome.reason = Redactor(server.secrets).text(str(error))
    except asyncio.CancelledError:
        outcome.interrupted, outcome.reason = True, "it was interrupted"
    finally:
        stopped.cancel()
    return outcome


async def _login(
    endpoint: Endpoint,
    options: LoginOptions,
    show: Callable[[str], None],
    vault: LoginStore,
    outcome: LoginResult,
) -> None:
    try:
        from mcprig.wire.oauth.login import ClientRegistration, InteractiveLogin
    except ImportError:
        raise missing_extra("login", "oauth") from None
    async with LoginCallback(options.port, show, options.wait) as callback:
        registration = ClientRegistration(
            redirect_uri=callback.uri,
            client_id=options.client_id,
            client_secret=options.client_secret,
            metadata_url=options.metadata_url,
            scopes=options.scopes,
        )
        auth = InteractiveLogin(endpoint, registration, callback.consent)
        limits = Limits(timeout=options.wait + 60)  # a request waits for the user
        try:
            async with await connect(endpoint, limits=limits, auth=auth) as client:
                with suppress(WireError):
                    await client.listing(ListKind.TOOLS)
        except WireError as error:
            raise auth.failure or error from None
        if auth.grant is None:  # some servers refuse only a call
            if not (auth.failure or await AuthorizationServer(endpoint).resource_metadata(None)):
                raise AuthFailed("the server asks for no login, and has no OAuth metadata")
            await auth.renew(HttpReply("POST", endpoint.url, 401, {}), None)
    assert auth.grant is not None
    vault.save(auth.grant)
    outcome.verdict, outcome.scopes = Verdict.PASSED, (auth.grant.scope or "").split()
    outcome.kept_in = "the system keyring" if vault.in_keyring else str(vault.path)
    outcome.can_refresh = auth.grant.refresh_token is not None


def logout(url: str) -> LoginResult:
    vault = LoginStore(url)
    outcome = LoginResult(kind="logout", verdict=Verdict.PASSED, server=vault.server)
    return outcome if vault.forget() else structs.replace(outcome, reason="there was no login")
