"""The authorization code flow, by the official SDK: discovery, registration, PKCE and the token."""

import asyncio
import logging
import warnings
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.exceptions import OAuthFlowError, OAuthRegistrationError
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from msgspec import Struct

from mcprig.core.evidence import HttpReply
from mcprig.core.jsonvalue import as_list, as_text
from mcprig.core.protocol import LEGACY
from mcprig.core.secrets import learn_secret
from mcprig.core.target import Endpoint
from mcprig.core.text import one_line
from mcprig.wire import headers
from mcprig.wire.auth import AuthFailed, challenge_of
from mcprig.wire.oauth.authority import AuthorizationServer, expiry
from mcprig.wire.oauth.vault import Grant

# Takes the user to an authorization URL, and gives the query that they came back with.
Consent = Callable[[str], Awaitable[Mapping[str, str]]]


class ClientRegistration(Struct, frozen=True, kw_only=True):
    """Who we are to the authorization server. With no id and no document, mcprig registers itself."""

    redirect_uri: str
    client_id: str | None = None
    client_secret: str | None = None
    metadata_url: str | None = None
    scopes: tuple[str, ...] = ()


class _MemoryTokenStorage:
    def __init__(self, client: OAuthClientInformationFull | None) -> None:
        self._client = client
        self._tokens: OAuthToken | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self._tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self._client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        learn_secret(client_info.client_secret, "the client secret")
        self._client = client_info


class InteractiveLogin:
    """An `Auth` that answers a refusal by asking for the user's consent."""

    def __init__(self, endpoint: Endpoint, registration: ClientRegistration, consent: Consent) -> None:
        self.grant: Grant | None = None
        self.failure: AuthFailed | None = None
        self._url = endpoint.url
        self._registration = registration
        self._consent = consent
        self._auth_server = AuthorizationServer(endpoint)
        self._lock = asyncio.Lock()
        self._query: Mapping[str, str] = {}
        metadata = {
            "client_name": "mcprig",
            "redirect_uris": [registration.redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
        }
        client = {
            "client_id": registration.client_id,
            "client_secret": registration.client_secret,
            "token_endpoint_auth_method": "client_secret_basic" if registration.client_secret else "none",
        }
        self._provider = OAuthClientProvider(
            endpoint.url,
            OAuthClientMetadata.model_validate(metadata),
            _MemoryTokenStorage(
                OAuthClientInformationFull.model_validate(metadata | client)
                if registration.client_id
                else None
            ),
            self._on_redirect,
            self._on_callback,
            registration.metadata_url,
            select_scopes=self._select_scopes,
        )
        logging.getLogger("mcp.client.auth").setLevel(logging.CRITICAL)  # it logs a traceback for each error

    async def token(self) -> str | None:
        return self.grant.access_token if self.grant else None

    async def renew(self, refusal: HttpReply, used: str | None) -> bool:
        if used and used == await self.token() and not await self._needs_another_token(refusal):
            return False  # the token is new, so asking the user again would only hide the refusal
        async with self._lock:
            if self.failure is None and used == await self.token():  # a user who refused is not asked again
                try:
                    with warnings.catch_warnings(action="ignore"):
                        await self._run_flow(refusal)
                except AuthFailed as error:
                    self.failure = error
                except OAuthRegistrationError as error:
                    self.failure = self._not_registered(error)
                except (OAuthFlowError, ValueError, httpx2.HTTPError, httpx2.InvalidURL) as error:
                    self.failure = AuthFailed(one_line(str(error), 400))
        if self.failure:
            raise self.failure
        return True

    async def _needs_another_token(self, refusal: HttpReply) -> bool:
        """For more scope, or because the server has moved to another authorization server."""
        if refusal.status != 401 or challenge_of(refusal).get("error") == "insufficient_scope":
            return True
        issuers = as_list((await self._auth_server.resource_metadata(refusal)).get("authorization_servers"))
        known = (self._provider.context.auth_server_url or "").rstrip("/")
        return bool(issuers) and known not in (as_text(issuer).rstrip("/") for issuer in issuers)

    def _not_registered(self, error: OAuthRegistrationError) -> AuthFailed:
        server = self._provider.context.oauth_metadata
        reason = one_line(str(error), 300)
        if server is None:  # the SDK only guessed the address
            return AuthFailed(f"no metadata of an authorization server was found. {reason}")
        if not server.registration_endpoint:
            reason = "the authorization server does not let clients register themselves"
        return AuthFailed(
            f"{reason}. Register a client with the redirect http://127.0.0.1:PORT/callback, "
            "and give --client-id and --port"
        )

    async def _run_flow(self, refusal: HttpReply) -> None:
        """The SDK expects to send the MCP request, so we replay our refusal to it and stop at its retry."""
        mcp_request = httpx2.Request("POST", self._url, headers={headers.VERSION: LEGACY[-1]})
        has_replayed = False
        async with aclosing(self._provider.async_auth_flow(mcp_request)) as flow:
            request = await anext(flow)
            while not (request is mcp_request and has_replayed):
                if request is mcp_request:
                    challenge = {"www-authenticate": refusal.headers.get("www-authenticate", "")}
                    response, has_replayed = (
                        httpx2.Response(refusal.status, headers=challenge, request=mcp_request),
                        True,
                    )
                else:
                    response = await self._send(request)
                try:
                    request = await flow.asend(response)
                except StopAsyncIteration:
                    break
        self._save_grant()

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        sent = {
            name: value for name, value in request.headers.items() if name not in ("host", "content-length")
        }
        status, received, body = await self._auth_server.fetch(
            request.method, str(request.url), headers=sent, data=request.content or None
        )
        kept = {
            name: value for name, value in received.items() if name.lower() in ("content-type", "location")
        }
        return httpx2.Response(status, headers=kept, content=body, request=request)

    def _save_grant(self) -> None:
        context = self._provider.context
        tokens, client, server = context.current_tokens, context.client_info, context.oauth_metadata
        if not (tokens and client):
            raise AuthFailed("the authorization server gave no token")
        self.grant = Grant(
            access_token=tokens.access_token,
            refresh_token=tokens.refresh_token,
            expires_at=expiry(tokens.expires_in),
            token_endpoint=str(server.token_endpoint if server else httpx2.URL(self._url).join("/token")),
            client_id=client.client_id,
            client_secret=client.client_secret,
            auth_method=client.token_endpoint_auth_method or "none",
            resource=context.get_resource_url(),
            scope=tokens.scope,
        )
        self.grant.register_secrets()

    async def _select_scopes(self, offered: list[str]) -> list[str]:
        chosen = self._registration.scopes
        return [*chosen, *(scope for scope in offered if scope == "offline_access")] if chosen else offered

    async def _on_redirect(self, url: str) -> None:
        self._require_pkce()
        self._choose_auth_method()
        self._query = await self._consent(url)

    def _choose_auth_method(self) -> None:
        """A registration may give a secret and not say how to send it, as the TypeScript SDK's does."""
        client, server = self._provider.context.client_info, self._provider.context.oauth_metadata
        if not (client and client.client_secret):
            return
        if self._registration.client_secret or client.token_endpoint_auth_method is None:
            methods = server and server.token_endpoint_auth_methods_supported
            takes_basic = not methods or "client_secret_basic" in methods  # the default of RFC 8414
            client.token_endpoint_auth_method = "client_secret_basic" if takes_basic else "client_secret_post"

    def _require_pkce(self) -> None:
        """MCP has clients refuse here, and this provider of the SDK does not."""
        context = self._provider.context
        if not (context.oauth_metadata or context.protected_resource_metadata):
            return  # revision 2025-03-26 needs no metadata, and always has PKCE
        if "S256" not in (
            (context.oauth_metadata and context.oauth_metadata.code_challenge_methods_supported) or ()
        ):
            raise AuthFailed(
                "the authorization server does not declare PKCE, so a conforming host must refuse to log in. "
                'Have its metadata list "S256" under code_challenge_methods_supported'
            )

    async def _on_callback(self) -> AuthorizationCodeResult:
        query = self._query
        if "error" in query:
            raise AuthFailed(
                one_line(f"access was refused: {query['error']} {query.get('error_description', '')}")
            )
        return AuthorizationCodeResult(
            code=query.get("code", ""), state=query.get("state"), iss=query.get("iss")
        )
