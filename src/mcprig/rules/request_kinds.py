"""Tells what a request to an API is for: a read, a write, a login or telemetry."""

import re

from mcprig.core.credentials import words_in
from mcprig.core.http_messages import ApiRequest
from mcprig.core.jsonvalue import JsonObject, as_object, as_text

# Only where events are sent to, since other servers wrap these same companies' APIs.
_TELEMETRY = re.compile(
    r"(?i)telemetry|//(?:stats|metrics|analytics|tracking|beacon|api\.segment|api2?\.amplitude|api\.mixpanel)\."
    r"|\bingest\.|statsig|posthog\.com/(?:batch|capture|e|i)\b|/(?:track|collect|beacon|envelope|v1/traces)/?$"
)
LOGIN = re.compile(r"(?i)/(?:o?auth(?:2|n|enticate|orize)?|token|access_token|login)(?:[/.]|$)")
# Only a path's end tells, since an API may keep its users and their keys under /auth/ too.
_OF_A_SESSION = re.compile(
    r"(?i)/(?:o?auth(?:2|n|enticate|orize)?|(?:access_|refresh_)?token|log_?(?:in|out))(?:\.\w+)?/?$"
    r"|/(?:o?auth2?|token|login)/(?:[^/]+/)*(?:(?:refresh|renew)[\w-]*|sessions?|sign-?in|tokens)/?$"
)
_CURSOR = re.compile(r"(?i)/(?:_search/scroll|_pit|_async_search|point_in_time|cursors?)(?:/[^/]*)?$")
_READING_WORDS = frozenset(
    {"get", "list", "search", "find", "read", "query", "fetch", "lookup", "retrieve", "describe", "count"}
    | {
        "view",
        "show",
        "ask",
        "scrape",
        "extract",
        "translate",
        "completions",
        "embeddings",
        "check",
        "validate",
    }
)
_WRITING_WORDS = frozenset(
    {"add", "create", "insert", "append", "update", "edit", "set", "save", "send", "mark", "delete", "remove"}
)
_IDEMPOTENCY_KEY = re.compile(
    r"(?i)idempoten|repeatability|client.?(?:token|msg|request)|dedup|nonce|if-match"
)
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "QUERY")
_FIRST_FIELD = re.compile(r"\bmutation\b[^{]*\{\s*(?:\w+\s*:\s*)?(\w+)")
_MUTATION = re.compile(r"(?:^|\})\s*(?:#.*\n\s*)*mutation\b\s*[\w({@]")


def is_telemetry(request: ApiRequest) -> bool:
    return request.method != "DELETE" and _TELEMETRY.search(request.url_without_query) is not None


def _queries_in(request: ApiRequest) -> list[str]:
    body = request.json
    return [as_text(as_object(each).get("query")) for each in (body if isinstance(body, list) else [body])]


def graphql_kind(request: ApiRequest) -> str | None:
    queries = _queries_in(request)
    if any("{" in query and _MUTATION.search(query) for query in queries):
        return "mutation"
    return "query" if any(re.match(r"\s*(?:query\b[^{]*)?\{", query) for query in queries) else None


def is_named_as_a_read(name: str) -> bool:
    words = words_in(name)
    return not _READING_WORDS.isdisjoint(words) and _WRITING_WORDS.isdisjoint(words)


def is_named_as_a_write(name: str) -> bool:
    words = words_in(name)
    return not _WRITING_WORDS.isdisjoint(words) and _READING_WORDS.isdisjoint(words[:1])


def is_bookkeeping(request: ApiRequest) -> bool:
    """A cloud's credentials are fetched with a PUT. A DELETE ends an MCP session, or a search's cursor."""
    if request.method == "DELETE" and ("mcp-session-id" in request.headers or _CURSOR.search(request.path)):
        return True
    is_an_event = request.method not in ("PUT", "PATCH") and is_telemetry(request)
    return is_an_event or bool(_OF_A_SESSION.search(request.path))


def is_a_read(request: ApiRequest) -> bool:
    return request.method in _SAFE_METHODS or graphql_kind(request) == "query"


def is_a_proven_write(request: ApiRequest) -> bool:
    """Many APIs read with POST, so that alone proves nothing."""
    changes = request.method in ("PUT", "PATCH", "DELETE") or graphql_kind(request) == "mutation"
    return changes and not is_bookkeeping(request)


def is_a_deletion(request: ApiRequest) -> bool:
    if graphql_kind(request) != "mutation":
        return request.method == "DELETE" and not is_bookkeeping(request)
    fields = (_FIRST_FIELD.search(query) for query in _queries_in(request))
    return any(field and {"delete", "destroy", "purge"} & set(words_in(field[1])) for field in fields)


def is_a_write(request: ApiRequest) -> bool:
    if request.method in _SAFE_METHODS or is_telemetry(request):
        return False
    if kind := graphql_kind(request):
        return kind == "mutation"
    return not (LOGIN.search(request.path) or is_named_as_a_read(request.path.rpartition("/")[2]))


def idempotency_keys(request: ApiRequest) -> JsonObject:
    fields = {**request.headers, **dict(request.query), **as_object(request.json), **dict(request.form or ())}
    return {name: value for name, value in fields.items() if _IDEMPOTENCY_KEY.search(name)}
