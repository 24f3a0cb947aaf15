"""Tokens that need no person: from client credentials, or refreshed from a login."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from weakref import WeakKeyDictionary

from mcprig.core.evidence import HttpReply
from mcprig.core.jsonvalue import JsonObject, as_list, as_text
from mcprig.core.target import ClientCredentials, Endpoint
from mcprig.wire.auth import AuthFailed, FixedToken, TokenProvider, challenge_of
from mcprig.wire.oauth.authority import AuthorizationServer
from mcprig.wire.oauth.vault import Grant, LoginStore

_Key = tuple[str, ClientCredentials | None]
# A refresh token may work only once, so the connections to one server share their tokens.
_shared: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[_Key, TokenProvider]] = WeakKeyDictionary()


def auth_for(endpoint: Endpoint) -> TokenProvider | None:
    if endpoint.bearer:
        return FixedToken(endpoint.bearer)
    if endpoint.is_anonymous or any(name.lower() == "authorization" for name in endpoint.headers):
        return None
    known = _shared.setdefault(asyncio.get_running_loop(), {})
    if endpoint.credentials:
        return known.setdefault(
            (endpoint.url, endpoint.credentials), _ClientCredentialsAuth(endpoint, endpoint.credentials)
        )
    store = LoginStore(endpoint.url)
    grant = store.load()
    return known.setdefault((endpoint.url, None), _StoredLoginAuth(endpoint, store, grant)) if grant else None


class _RenewingAuth(ABC):
    def __init__(self, endpoint: Endpoint, grant: Grant | None = None) -> None:
        self._auth_server = AuthorizationServer(endpoint)
        self._grant = grant
        self._renewing = asyncio.Lock()

    async def token(self) -> str | None:
        if (grant := self._grant) and grant.expires_at and grant.expires_at < time.time():
            with suppress(AuthFailed):  # the server will refuse the token, and that error reports this one
                await self.renew(None, grant.access_token)
        return self._grant.access_token if self._grant else None

    async def renew(self, refusal: HttpReply | None, used: str | None) -> bool:
        async with self._renewing:
            if used == (self._grant.access_token if self._grant else None):
                self._grant = await self._fetch_grant(refusal)
        return True

    @abstractmethod
    async def _fetch_grant(self, refusal: HttpReply | None) -> Grant: ...


class _ClientCredentialsAuth(_RenewingAuth):
    def __init__(self, endpoint: Endpoint, credentials: ClientCredentials) -> None:
        super().__init__(endpoint)
        self._credentials = credentials

    async def _fetch_grant(self, refusal: HttpReply | None) -> Grant:
        grant = self._grant or await self._discover(refusal)
        if refusal and not self._credentials.scopes:  # scopes that the user chose are never widened
            wanted = f"{grant.scope or ''} {challenge_of(refusal).get('scope', '')}"
            grant.scope = " ".join(dict.fromkeys(wanted.split()))
        form = {"grant_type": "client_credentials"} | ({"scope": grant.scope} if grant.scope else {})
        return await self._auth_server.token(grant, form)

    async def _discover(self, refusal: HttpReply | None) -> Grant:
        credentials = self._credentials
        resource = await self._auth_server.resource_metadata(refusal)
        server: JsonObject = {"token_endpoint": credentials.token_url}
        if not credentials.token_url:
            server = await self._auth_server.server_metadata(resource)
        methods = as_list(server.get("token_endpoint_auth_methods_supported"))
        only_post = "client_secret_post" in methods and "client_secret_basic" not in methods
        challenge_names_scope = refusal is not None and "scope" in challenge_of(refusal)
        offered = () if challenge_names_scope else map(as_text, as_list(resource.get("scopes_supported")))
        return Grant(
            token_endpoint=server["token_endpoint"],
            client_id=credentials.client_id,
            client_secret=credentials.client_secret,
            auth_method="client_secret_post" if only_post else "client_secret_basic",
            resource=as_text(resource.get("resource")) or None,
            scope=" ".join(credentials.scopes or offered),
        )


class _StoredLoginAuth(_RenewingAuth):
    def __init__(self, endpoint: Endpoint, store: LoginStore, grant: Grant) -> None:
        super().__init__(endpoint, grant)
        self._store = store

    async def _fetch_grant(self, refusal: HttpReply | None) -> Grant:
        hint = f"Run `mcprig login {self._store.server}"
        if refusal and refusal.status == 403:
            raise AuthFailed(f"the login lacks a scope. {hint} --scope SCOPE`")
        from filelock import AsyncFileLock

        # Other processes share the login, such as pytest-xdist's workers.
        async with AsyncFileLock(self._store.path.with_suffix(".lock"), run_in_executor=False):
            grant = self._store.load()
            if grant and self._grant and grant.access_token != self._grant.access_token:
                return grant  # another process has refreshed it
            if not (grant and grant.refresh_token):
                raise AuthFailed(f"the login has expired. {hint}`")
            form = {"grant_type": "refresh_token", "refresh_token": grant.refresh_token}
            try:
                grant = await self._auth_server.token(grant, form)
            except AuthFailed as error:
                raise AuthFailed(f"the login could not be refreshed: {error}. {hint}`") from error
            self._store.save(grant)
            return grant
