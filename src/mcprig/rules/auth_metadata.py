"""Can a host find out how to get a token?"""

from msgspec import structs

from mcprig.core.auth_evidence import AuthDiscovery, MetadataLookup, MetadataSearch
from mcprig.core.jsonvalue import JsonObject, as_list, as_text
from mcprig.core.protocol import since
from mcprig.core.target import Endpoint
from mcprig.core.text import clip, quote
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, INFO, WARNING, ProtocolRule, Violation, Violations
from mcprig.wire.auth import challenge_of
from mcprig.wire.oauth.addresses import is_path_above, is_resource_of, origin_of, web_address

# On another origin these may come from a proxy, a firewall or a passing outage.
_OBSTACLES = (403, 407, 408, 429)

HTTP_AUTH_DISCOVERY = ProtocolRule(
    "http-auth-discovery",
    "A 401 leads to resource metadata that names authorization_servers.",
    ERROR,
    'Serve {"resource", "authorization_servers"} at /.well-known/oauth-protected-resource, and name that URL '
    "as resource_metadata in WWW-Authenticate.",
    spec="basic/authorization/authorization-server-discovery",
    legacy_spec="basic/authorization#authorization-server-discovery",
    revisions=since("2025-06-18"),
    exceptions="A warning if the 401 names no metadata, since the server may want a fixed key.",
)
AUTH_METADATA = ProtocolRule(
    "auth-metadata",
    "OAuth discovery leads a conforming client to a login.",
    ERROR,
    "Correct the metadata. A conforming client stops here, and its user cannot log in.",
    spec="basic/authorization/authorization-server-discovery",
    legacy_spec="basic/authorization#authorization-server-discovery",
    revisions=since("2025-06-18"),
    exceptions="A warning for what stops only some clients, for any authorization server but the first, and "
    "for what may be right where the server is deployed. Info for what the official clients forgive.",
)


def why_not_followed(discovery: AuthDiscovery) -> str | None:
    """Why discovery could not be followed to its end, where that is no fault that a rule reports."""
    if discovery.refusal.status != 401 and not discovery.issuers:
        return "the server does not answer 401"
    searches = (discovery.resource, *discovery.issuers.values())
    obstacle = next(filter(None, (_obstacle_in(search, discovery.url) for search in searches)), None)
    return f"discovery was not followed to its end: {_outcome(obstacle)}" if obstacle else None


def _obstacle_in(search: MetadataSearch, url: str) -> MetadataLookup | None:
    def is_obstacle(lookup: MetadataLookup) -> bool:
        is_elsewhere = origin_of(lookup.url) != origin_of(url)
        return lookup.status is None or (
            is_elsewhere and (lookup.status in _OBSTACLES or lookup.status >= 500)
        )

    return None if search.document else next(filter(is_obstacle, search.lookups), None)


def _outcome(lookup: MetadataLookup) -> str:
    return clip(lookup.problem, 400) or f"{clip(lookup.url)} {_answer(lookup)}"


def _answer(lookup: MetadataLookup) -> str:
    return "gives no JSON object" if lookup.status == 200 else f"gives HTTP {lookup.status}"


@HTTP_AUTH_DISCOVERY.on(AuthDiscovery)
def _has_resource_metadata(discovery: AuthDiscovery, context: RuleContext) -> Violations:
    refusal, lookup = discovery.refusal, discovery.resource.lookups[-1]
    if discovery.issuers or not refusal.http or refusal.status != 401:
        return
    if web_address(lookup.url) is None:
        yield Violation(f"the 401 points to {quote(lookup.url, 200)}, which is no absolute URL", refusal)
    elif not _obstacle_in(discovery.resource, discovery.url):
        fault = "names no authorization_servers" if lookup.document else _answer(lookup)
        if "resource_metadata" in challenge_of(refusal.http):
            yield Violation(f"the 401 points to {clip(lookup.url)}, which {fault}", refusal)
        else:
            message = f"the 401 names no resource_metadata, and the well-known address {fault}"
            yield Violation(message, refusal, cause="unnamed", level=WARNING)


@AUTH_METADATA.on(AuthDiscovery)
def _leads_to_a_login(discovery: AuthDiscovery, context: RuleContext) -> Violations:
    if web_address(address := discovery.resource.lookups[-1].url):
        yield from _is_reachable(address, discovery.resource, discovery.url)
    if not (discovery.issuers and discovery.resource.document):
        return
    if discovery.refusal.status != 401:
        message = "a request with no token gets HTTP 403, and clients begin to log in only on a 401"
        fix = "Answer 401 to a missing or invalid token. Keep 403 for one that lacks a scope."
        yield Violation(message, discovery.refusal, cause="status", level=WARNING, fix=fix)
    yield from _names_this_server(as_text(discovery.resource.document.get("resource")), discovery.url)
    for index, (issuer, search) in enumerate(discovery.issuers.items()):
        for violation in issuer_faults(issuer, search, discovery.url):
            is_spare = index and violation.level is None  # clients take the first
            yield structs.replace(violation, level=WARNING) if is_spare else violation


def _names_this_server(resource: str, url: str) -> Violations:
    if is_resource_of(resource, url):
        return
    fix = (
        "Set `resource` in the resource metadata to the URL that clients are given, with its scheme and path."
    )
    message = f"the resource metadata is for {quote(resource, 200)}, so a client of {clip(url)} refuses it"
    given, own = web_address(resource), web_address(url)
    level = ERROR
    if not resource:
        message = "the resource metadata has no `resource`, so clients refuse it"
    elif given and own and _is_loopback(url) and origin_of(resource) != origin_of(url):
        is_alias = _is_loopback(resource) and given.port == own.port and is_path_above(resource, url)
        level = INFO if is_alias else WARNING
        fix += " If they are given that one, and this is only a local copy, nothing is wrong."
    yield Violation(message, cause="resource", level=level, fix=fix)


def _is_reachable(address: str, search: MetadataSearch, url: str) -> Violations:
    """What can be told of an address that gave no answer. A failure of the network tells nothing."""
    last = search.lookups[-1]
    if last.status is not None or origin_of(address) == origin_of(url):
        return
    if _is_loopback(address) and not _is_loopback(url):
        message = f"its metadata leads to {clip(address)}, which for a client is that client's own machine"
        yield Violation(message, cause="loopback", level=WARNING, fix="Name the public address there.")
    elif _is_loopback(address) and not last.is_withheld:
        fix = "Start the authorization server, or correct its address."
        yield Violation(f"its metadata leads nowhere: {_outcome(last)}", cause="down", level=WARNING, fix=fix)
    else:
        yield from _is_secure("the metadata's address", address, url)


def _is_secure(what: str, address: str, url: str) -> Violations:
    if not (address.lower().startswith("https:") or _is_loopback(address)):
        fix = "Serve it over HTTPS. Behind a proxy that ends TLS, set the public URL in the configuration."
        level = None if url.startswith("https:") or _is_loopback(url) else WARNING  # it is not deployed yet
        yield Violation(f"{what} is not https: {clip(address)}", cause="https", level=level, fix=fix)


def issuer_faults(issuer: str, search: MetadataSearch, url: str) -> Violations:
    if not search.lookups:
        fix = "List each authorization server by its issuer, as in https://login.example.com."
        yield Violation(
            f"authorization_servers has {quote(issuer)}, which is no URL", cause="issuer", fix=fix
        )
    elif search.document:
        yield from _names_its_issuer(issuer, as_text(search.document.get("issuer")))
        yield from _offers_a_login(clip(issuer), search.document, url)
    elif _obstacle_in(search, url):
        yield from _is_reachable(issuer, search, url)
    else:
        fix = (
            "List the issuer itself in authorization_servers, and not an endpoint or a metadata URL. It must "
            "serve its metadata at one of these addresses, with no token."
        )
        tried = "; ".join(map(_outcome, search.lookups))
        yield Violation(
            f"the authorization server {clip(issuer)} has no metadata: {tried}", cause="none", fix=fix
        )


def _names_its_issuer(issuer: str, named: str) -> Violations:
    if named == issuer:
        return
    level = None
    if named.rstrip("/") == issuer.rstrip("/"):  # the Python SDK adds a slash to a bare origin by itself
        level = INFO if issuer.rstrip("/") == origin_of(issuer) else WARNING
    fix = "Make the entry in authorization_servers and the metadata's `issuer` the same, to the letter."
    message = f"the metadata of {quote(issuer, 200)} names the issuer {quote(named, 200)}, and a client must "
    yield Violation(message + "refuse any difference", cause="mismatch", level=level, fix=fix)


def _offers_a_login(issuer: str, metadata: JsonObject, url: str) -> Violations:
    grants = as_list(metadata.get("grant_types_supported"))
    has_users = not grants or "authorization_code" in grants
    required = ("authorization_endpoint", "token_endpoint") if has_users else ("token_endpoint",)
    for name in ("authorization_endpoint", "token_endpoint", "registration_endpoint"):
        if web_address(address := as_text(metadata.get(name))):
            yield from _is_secure(f"the {name} of {issuer}", address, url)
        elif address or name in required:
            fix = "Give each endpoint as an absolute URL in the authorization server's metadata."
            yield Violation(f"the metadata of {issuer} has no URL as {name}", cause="endpoint", fix=fix)
    fix = (
        "Switch on the authorization code flow, unless only programs with client credentials are to connect."
    )
    if not has_users:
        message = f"{issuer} offers no authorization_code grant, so no person can log in"
        yield Violation(
            message, cause="grant", level=INFO if "client_credentials" in grants else None, fix=fix
        )
        return
    if (types := as_list(metadata.get("response_types_supported"))) and "code" not in types:
        yield Violation(f'{issuer} lacks "code" in response_types_supported', cause="grant", fix=fix)
    if "S256" not in as_list(metadata.get("code_challenge_methods_supported")):
        fix = "Switch on PKCE at the authorization server, and list S256 in its metadata."
        message = (
            f"{issuer} lacks S256 in code_challenge_methods_supported, so a client must refuse to log in"
        )
        yield Violation(message, cause="pkce", fix=fix)
    if not (metadata.get("registration_endpoint") or metadata.get("client_id_metadata_document_supported")):
        fix = "Offer client ID metadata documents or dynamic registration, or tell users how to get an id."
        message = f"{issuer} offers no way to register, so only a client with an id of its own can log in"
        yield Violation(message, cause="registration", level=WARNING, fix=fix)


def _is_loopback(url: str) -> bool:
    return Endpoint(url=url).is_loopback
