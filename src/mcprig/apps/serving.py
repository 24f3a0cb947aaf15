"""Connects an app to its MCP server: reads the app's view, and forwards its requests."""

from collections.abc import Callable

from mcprig.apps.host import AppHost, ForwardedRequest
from mcprig.core.app_evidence import IncidentKind
from mcprig.core.apps import Profile, UnusableView, View, view_in, view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.policy import ToolPolicy
from mcprig.wire.errors import WireError
from mcprig.wire.session import SessionProtocol

_DEFAULT_TIMEOUT = 10.0
Intercept = Callable[[AppHost, ForwardedRequest], bool]  # returns whether it handled the tool call


def app_timeout(limits: Limits) -> float:
    return limits.timeout or _DEFAULT_TIMEOUT


def refuse_if_forbidden(
    policy: ToolPolicy, host: AppHost, request: ForwardedRequest, server: str | None = None
) -> bool:
    """Refuses the call if the tool policy forbids it, and returns whether it did."""
    name = request.params["name"]
    if refusal := policy.refusal((host.tools or {})[name], server):
        host.add_incident(IncidentKind.WITHHELD, f"it called {name}, which is {refusal}")
        host.unusual_event = "a call that was not allowed to run"
        host.refuse(request, f"{name} may not run in this test")
    return refusal is not None


class AppBackend:
    def __init__(self, session: SessionProtocol, intercept: Intercept = lambda host, request: False) -> None:
        self._session, self._intercept = session, intercept
        self.redact: Callable[[JsonObject], JsonObject] = lambda result: result
        self._failure: WireError | None = None

    def raise_if_server_failed(self) -> None:
        if self._failure:
            raise self._failure

    async def host_for(self, tool: JsonObject, profile: Profile, context: JsonObject) -> AppHost:
        """Raises `UnusableView` for a faulty view. The rules report that fault too."""
        view = await self._view(tool, profile)
        return AppHost(view, tool, self._session.catalog.named(ListKind.TOOLS), profile, context)

    async def _view(self, tool: JsonObject, profile: Profile) -> View:
        client, catalog = await self._session.client(), self._session.catalog
        if (uri := view_uri(tool, profile)) is None:
            for_host = f" for the host {profile}" if view_uri(tool) else ""
            raise UnusableView(f"the tool names no view{for_host}")
        await self._session.ensure_listed(ListKind.RESOURCES)
        exchange = await client.exchange("resources/read", {"uri": uri})
        if exchange.result is None:
            raise UnusableView(f"reading {uri} got {exchange.outcome}")
        return view_in(uri, exchange.result, catalog.named(ListKind.RESOURCES).get(uri, {}), profile)

    async def serve(self, host: AppHost, request: ForwardedRequest) -> None:
        if request.call and self._intercept(host, request):
            return
        try:
            self.raise_if_server_failed()  # a server that has crashed is not started again for each poll
            if request.call:
                await self._session.before_call(request.call.name)
            params = {key: value for key, value in request.params.items() if key != "_meta"}
            exchange = await (await self._session.client()).exchange(request.method, params)
        except WireError as error:
            self._failure, host.unusual_event = error, "a request that the server did not answer"
            host.refuse(request, str(error))
        else:
            host.answer(request, exchange.result and self.redact(exchange.result), exchange.error)
