"""Can a host find out how to get a token?"""

from mcprig.core.evidence import Exchange, Intent
from mcprig.core.jsonvalue import as_list, as_object
from mcprig.core.protocol import since
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, HTTP_ONLY, WARNING, ProtocolRule, Violation, Violations
from mcprig.wire import codec
from mcprig.wire.auth import challenge_of

HTTP_AUTH_DISCOVERY = ProtocolRule(
    "http-auth-discovery",
    "A 401 leads to resource metadata that names authorization_servers.",
    ERROR,
    'Serve {"resource", "authorization_servers"} at /.well-known/oauth-protected-resource, and name that URL '
    "as resource_metadata in WWW-Authenticate.",
    spec="basic/authorization/authorization-server-discovery",
    legacy_spec="basic/authorization#authorization-server-discovery",
    revisions=since("2025-06-18"),
    transports=HTTP_ONLY,
    exceptions="A warning if the 401 names no metadata, since the server may want a fixed key.",
)


@HTTP_AUTH_DISCOVERY.on(topics.reaction_to(Intent.AUTH_METADATA))
def _http_auth_discovery(exchange: Exchange, context: RuleContext) -> Violations:
    exchanges = context.exchanges()
    lookups = [other for other in exchanges if other.intent is Intent.AUTH_METADATA]
    if exchange is not lookups[-1] or (reply := exchange.http) is None:
        return
    document, _ = codec.decode(reply.body.raw, context.server.limits.depth) if reply.body else (None, None)
    if reply.ok and as_list(as_object(document).get("authorization_servers")):
        return
    fault = "names no authorization_servers" if reply.ok else f"gives HTTP {reply.status}"
    if any(other.http and "resource_metadata" in challenge_of(other.http) for other in exchanges):
        yield Violation(f"the 401 points to {reply.url}, which {fault}", exchange)
    else:
        message = f"the 401 names no resource_metadata, and the well-known address {fault}"
        yield Violation(message, exchange, cause="unnamed", level=WARNING)
