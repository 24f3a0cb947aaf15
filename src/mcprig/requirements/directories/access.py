"""Can the directory's host reach the server, and log a user in?"""

from ipaddress import ip_address
from urllib.parse import urlsplit

from mcprig.core.auth_evidence import AuthDiscovery, MadeUpTokenTried
from mcprig.core.evidence import Exchange
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_list, as_text
from mcprig.core.target import Endpoint
from mcprig.core.text import clip, quote
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.profile import ForAPerson, NotChecked, Unmet, Unmets
from mcprig.rules.auth_metadata import AUTH_METADATA, HTTP_AUTH_DISCOVERY, issuer_faults, why_not_followed
from mcprig.wire.auth import challenge_of
from mcprig.wire.credentials import keys_of
from mcprig.wire.oauth.addresses import is_resource_of, origin_of, web_address

_PRIVATE_SUFFIXES = (".local", ".internal", ".lan", ".home.arpa")
_PKCE, _REGISTRATION = "pkce", "registration"  # causes of `issuer_faults`


def is_public_https(candidate: Candidate) -> Unmets:
    if (url := candidate.deployed_url) is None:
        where = "on this machine" if candidate.endpoint else "on stdio"
        raise ForAPerson(f"It ran {where}. Deploy it at a public HTTPS address, and check that URL too.")
    if urlsplit(url).scheme != "https":
        yield Unmet("its URL is not https")
    if _is_private(host := urlsplit(url).hostname or ""):
        yield Unmet(f"{host} cannot be reached from the internet", cause="private")
    replies = (each.http for each in candidate.checked.records(Exchange) if each.http and not each.intent)
    for reply in replies:
        if 300 <= reply.status < 400 and (location := reply.headers.get("location")):
            fix = "Answer at the URL itself. Behind a proxy that ends TLS, have the server trust its headers."
            if urlsplit(url).scheme == "https" and location.lower().startswith("http:"):
                yield Unmet(f"it redirects to {clip(location)}, which is not https", cause="plain", fix=fix)
            elif reply.status in (307, 308) and _stays_in_the_origin(url, location):
                yield Unmet("its redirects do not end", cause="loop", fix=fix)  # others were followed
            break
    if candidate.endpoint and candidate.endpoint.ca_file:
        raise NotChecked("its certificate was held against --ca-cert, which a directory's host does not have")
    if candidate.checked.findings_of("server-reachable") and candidate.checked.identity is None:
        raise NotChecked("the server did not open")


def _stays_in_the_origin(url: str, location: str) -> bool:
    return origin_of(location) == origin_of(url) or (location.startswith("/") and location[1:2] != "/")


def _is_private(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)


def has_oauth_or_no_login(candidate: Candidate) -> Unmets:
    if (discovery := _discovery(candidate)) is None:
        refusal = next((each.without for each in candidate.checked.records(MadeUpTokenTried)), None)
        if refusal:
            yield Unmet(f"with no token, {refusal.summary}, and a host begins a login only on HTTP 401")
        elif candidate.endpoint and keys_of(candidate.endpoint):  # its refusal may be an error of any kind
            raise NotChecked("it was given a key, and did not ask for one. Run this with no key")
    elif discovery.refusal.status != 401:
        message = "a request with no token gets HTTP 403, and a host begins a login only on a 401"
        yield Unmet(message, cause="status", replaces=candidate.caused_by(AUTH_METADATA, "status"))
    elif not discovery.issuers:
        if reason := why_not_followed(discovery):
            raise NotChecked(reason)
        found = candidate.checked.findings_of(HTTP_AUTH_DISCOVERY.id)
        why = f": {found[0].message}" if found else ""
        yield Unmet(f"it wants a token, and offers no OAuth login to get one{why}", replaces=found)


def points_at_its_metadata(candidate: Candidate) -> Unmets:
    reply = _oauth(candidate).refusal.http
    if reply and "resource_metadata" not in challenge_of(reply):
        yield Unmet("its refusal names no resource_metadata, so a host must guess the address")


def names_its_url(candidate: Candidate, may_be_above: bool) -> Unmets:
    """A resource that `may_be_above` the URL's path is only a warning."""
    discovery = _oauth(candidate)
    resource, url = as_text((discovery.resource.document or {}).get("resource")), discovery.url
    if resource == url:
        return
    given, own, level = web_address(resource), urlsplit(url), Level.ERROR
    is_bare = given is not None and {given.path, own.path} <= {"", "/"}
    if given and (given.path == own.path or is_bare) and not candidate.deployed_url:
        if not Endpoint(url=resource).is_loopback:
            level = Level.WARNING  # it may be right where the server is deployed
        elif given.port == own.port and given.hostname != own.hostname:
            raise ForAPerson(
                f"Here it is {clip(resource)}. See that it becomes the public URL, to the letter."
            )
    if is_resource_of(resource, url) and (may_be_above or is_bare):
        level = Level.WARNING
    message = f"its `resource` is {quote(resource, 200)}, and its URL is {quote(url, 200)}"
    yield Unmet(message, level=level, replaces=candidate.caused_by(AUTH_METADATA, "resource"))


def has_usable_issuers(candidate: Candidate, every: bool) -> Unmets:
    return _faults(candidate, every, None)


def offers_pkce(candidate: Candidate, every: bool) -> Unmets:
    return _faults(candidate, every, _PKCE)


def lets_a_host_register(candidate: Candidate, every: bool) -> Unmets:
    return _faults(candidate, every, _REGISTRATION)


def lets_claude_register(candidate: Candidate) -> Unmets:
    yield from lets_a_host_register(candidate, every=False)
    for issuer, metadata in _metadata(candidate, every=False).items():
        is_public = "none" in as_list(metadata.get("token_endpoint_auth_methods_supported"))
        has_documents = metadata.get("client_id_metadata_document_supported")
        if has_documents and not (is_public or metadata.get("registration_endpoint")):
            yield Unmet(
                f'{clip(issuer)} takes client metadata documents, and lacks "none" in '
                "token_endpoint_auth_methods_supported, without which Claude does not use one",
                cause="public",
                fix='Accept public clients at the token endpoint and list "none", or offer registration.',
            )


def identifies_its_issuer(candidate: Candidate) -> Unmets:
    """Only among several can a host mistake one for another."""
    issuers, key = _metadata(candidate, every=True), "authorization_response_iss_parameter_supported"
    level = None if len(issuers) > 1 else Level.WARNING
    for issuer, metadata in issuers.items():
        if metadata.get(key) is not True:
            yield Unmet(f"{clip(issuer)} does not declare {key}", level=level)


def _faults(candidate: Candidate, every: bool, cause: str | None) -> Unmets:
    """What `auth-metadata` finds with this cause, or with any other, in each issuer that the host may use."""
    discovery = _oauth(candidate)
    for issuer, search in list(discovery.issuers.items())[: None if every else 1]:
        for fault in issuer_faults(issuer, search, discovery.url):
            if (fault.cause if fault.cause in (_PKCE, _REGISTRATION) else None) == cause:
                level = Level.ERROR if fault.cause in (_REGISTRATION, "grant") else fault.level
                replaced = candidate.caused_by(AUTH_METADATA, fault.cause)
                fix = None if cause else fault.fix
                yield Unmet(fault.message, None, fault.cause, level, fix, replaces=replaced)
    _metadata(candidate, every)


def _metadata(candidate: Candidate, every: bool) -> dict[str, JsonObject]:
    """Raises `NotChecked` unless that of each issuer that the host may use was read."""
    discovery = _oauth(candidate)
    searches = dict(list(discovery.issuers.items())[: None if every else 1])
    if not all(each.document for each in searches.values()):
        raise NotChecked(why_not_followed(discovery) or "an authorization server has no metadata")
    listed = as_list((discovery.resource.document or {}).get("authorization_servers"))
    if every and any(each not in searches for each in map(as_text, listed)):
        raise NotChecked(f"only the first {len(searches)} authorization servers were read")
    return {issuer: each.document or {} for issuer, each in searches.items()}


def _oauth(candidate: Candidate) -> AuthDiscovery:
    discovery = _discovery(candidate)
    if discovery is None or not discovery.issuers:
        raise NotChecked("it has no OAuth login")
    return discovery


def _discovery(candidate: Candidate) -> AuthDiscovery | None:
    """None if the server answers no request with 401 or 403."""
    checked = candidate.checked
    if candidate.endpoint is None:
        raise NotChecked("a server on stdio has no login")
    if discovery := next(checked.records(AuthDiscovery), None):
        return discovery
    refusals = (each.without for each in checked.records(MadeUpTokenTried))
    if checked.findings_of("access-granted") or any(each.status in (401, 403) for each in refusals):
        raise NotChecked("its login is followed only over Streamable HTTP, from 2025-06-18 on")
    if checked.identity is None:
        raise NotChecked("the server did not open")
    return None
