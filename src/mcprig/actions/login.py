"""Logging in to a remote server, and out again."""

import asyncio
from collections.abc import Callable

from msgspec import Struct, structs

from mcprig.core.catalog import ListKind
from mcprig.core.documents import LoginResult
from mcprig.core.errors import missing_extra
from mcprig.core.evidence import HttpReply
from mcprig.core.limits import Limits
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.target import Endpoint, Server
from mcprig.core.text import one_line
from mcprig.rules.access import is_wrong_address
from mcprig.sandbox.extras import install_if_allowed
from mcprig.wire.auth import AuthFailed, challenge_of
from mcprig.wire.errors import NoAnswer, WireError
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
    server: Server, options: LoginOptions, open_page: Callable[[str], None], stop: asyncio.Event
) -> LoginResult:
    """`open_page` takes the user to the authorization server's page."""
    assert isinstance(server.target, Endpoint)
    store = LoginStore(server.target.url)
    store.in_keyring = options.keyring
    if options.keyring:
        store.try_keyring()  # fails now, rather than after the user has logged in
    result = LoginResult(verdict=Verdict.ERROR, server=store.server)
    work = asyncio.create_task(_login(server.target, options, open_page, store, result))
    stopped = asyncio.create_task(stop.wait())
    stopped.add_done_callback(lambda _: work.cancel())
    try:
        await work
    except (AuthFailed, WireError) as error:
        result.reason = Redactor(server.secrets).text(str(error))
    except asyncio.CancelledError:
        result.interrupted, result.reason = True, "it was interrupted"
    finally:
        stopped.cancel()
    return result


async def _login(
    endpoint: Endpoint,
    options: LoginOptions,
    open_page: Callable[[str], None],
    store: LoginStore,
    result: LoginResult,
) -> None:
    install_if_allowed("login", "oauth")
    try:
        from mcprig.wire.oauth.login import ClientRegistration, InteractiveLogin
    except ImportError:
        raise missing_extra("login", "oauth") from None
    async with LoginCallback(options.port, open_page, options.wait) as callback:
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
                page = (await client.listing(ListKind.TOOLS)).pages[0]
                if page.http and page.http.was_authorized and page.http.status == 401:
                    raise NoAnswer(page)  # a server may let anyone connect, and look at the token only here
        except WireError as error:
            raise auth.failure or _explained(error, has_token=auth.grant is not None) from None
        if auth.grant is None:  # some servers refuse only a call
            if not (auth.failure or await AuthorizationServer(endpoint).resource_metadata(None)):
                raise AuthFailed("the server asks for no login, and has no OAuth metadata")
            await auth.renew(HttpReply("POST", endpoint.url, 401, {}), None)
    assert auth.grant is not None
    store.save(auth.grant)
    result.verdict, result.scopes = Verdict.PASSED, (auth.grant.scope or "").split()
    result.kept_in = "the system keyring" if store.in_keyring else str(store.path)
    result.can_refresh = auth.grant.refresh_token is not None


def _explained(error: WireError, has_token: bool) -> Exception:
    """Says which side failed, and in what words."""
    reply = error.exchange.http
    if reply is None or reply.ok:
        return error
    if not has_token:
        hint = (
            ". Check the URL's path: most servers listen on /mcp" if is_wrong_address(error.exchange) else ""
        )
        return AuthFailed(f"{error}{hint}")
    challenge = challenge_of(reply)
    said = (
        challenge.get("error_description")
        or (reply.body and reply.body.excerpt(200))
        or challenge.get("error")
    )
    fix = {
        401: "Compare the token's audience, issuer and expiry with what the MCP server accepts",
        403: "Ask for more with --scope, or log in as a user who has access",
    }.get(reply.status, "Read the MCP server's log")
    detail = f" ({one_line(said, 200)})" if said else ""
    return AuthFailed(f"the authorization server gave a token, but with it {error}{detail}. {fix}")


def logout(url: str) -> LoginResult:
    store = LoginStore(url)
    result = LoginResult(kind="logout", verdict=Verdict.PASSED, server=store.server)
    return result if store.forget() else structs.replace(result, reason="there was no login")
