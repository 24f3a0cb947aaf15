"""Reads from a tool's definition whether its caller chooses what it does."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mcprig.core.catalog import is_read_only
from mcprig.core.credentials import words_in
from mcprig.core.jsonvalue import JsonObject, as_list, as_object, as_text
from mcprig.rules.request_kinds import is_named_as_a_read, is_named_as_a_write
from mcprig.rules.texts.patterns import pattern
from mcprig.schemas.walk import possible_types, resolve, subschemas

_SAFE, _UNSAFE = ("GET", "HEAD", "OPTIONS"), ("POST", "PUT", "PATCH", "DELETE")
_METHOD = pattern(rf"\b(?:{'|'.join(_SAFE + _UNSAFE)})\b")
_METHOD_NAMES = frozenset({"method", "verb"})
_OPERATION_NAMES = frozenset({"action", "operation", "op", "command", "method", "verb", "mode"})
_ADDRESS_NAMES = frozenset({"endpoint", "path", "url", "uri", "route"})
_PAYLOAD_NAMES = frozenset({"body", "headers", "payload"})
_SENDING_WORDS = frozenset({"call", "curl", "execute", "fetch", "invoke", "proxy", "raw", "send"})
_SAYS_IT_SENDS = pattern(
    r"(?i)(?:^|[.:] )(?:call|send|make|perform|execute|issue|invoke|forward|prox(?:y|ie))s? [^.]{0,60}?"
    r"\b(?:api|requests?|endpoints?|calls?)\b"
)
# Such a tool looks requests up or describes them, and does not send one.
_ABOUT_REQUESTS = frozenset(
    {"list", "search", "find", "filter", "count", "describe", "explain", "docs", "schema", "spec", "logs"}
    | {"create", "add", "update", "register", "mock", "generate", "validate", "wait", "details", "webhook"}
)
_MAX_READ = 4000  # characters of a description
_QUERY_LANGUAGE = pattern(r"(?i)\b(?:graphql|sql|sparql|cypher|raw|arbitrary|free-?form)\b")
_LINK = pattern(r"https?://|\b[\w-]+\.(?:com|org|io|dev|net|ai)\b")
_BEFORE_API = pattern(r"(?i)([\w.-]+)(?:'s)?(?: (?:rest|web|http|graphql|public|v\d+))* (?:api|database)\b")
_CAPITALISED = pattern(r"(?<![.!?:\n] )(?<!\n)(?<!^)\b[A-Z]\w+|\b[A-Z][a-z]+[A-Z]\w*|\b[A-Z]{2,}[a-z]{2}\w*")
_GENERIC = pattern(
    r"(?i)an?|the|any|y?our|this|its|that|to|of|or|and|raw|arbitrary|custom|generic|external|remote|backend"
    r"|underlying|upstream|target|given|configured|connected|specified|internal|public|web|rest(?:ful)?"
    r"|https?|apis?|ur[il]|json|xml|graphql|sql|id|get|head|options|post|put|patch|delete|select|insert"
    r"|update|calls?|query|queries|executes?|runs?|makes?|sends?|direct|read-only"
)


class MixedChoice(NamedTuple):
    argument: str
    reads: list[str]
    writes: list[str]


def arguments_of(tool: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """At any depth, since some SDKs wrap all of them in one object."""
    for _, node in subschemas(as_object(tool.get("inputSchema"))):
        yield from ((name, as_object(each)) for name, each in as_object(node.get("properties")).items())


def mixed_methods(tool: JsonObject) -> MixedChoice | None:
    """The argument that lets a caller choose between safe and unsafe HTTP methods."""
    if not _ABOUT_REQUESTS.isdisjoint(words_in(as_text(tool.get("name")))):
        return None
    for name, values in _choices(tool).items():
        methods = [each.upper() for each in values]
        is_http = _METHOD_NAMES.intersection(words_in(name)) or set(values) <= {*_SAFE, *_UNSAFE}
        if is_http and (mixed := _mixed_methods(name, methods)):
            return mixed
    for name, node in _texts(tool):
        is_a_method = words_in(name)[-1:] in (["method"], ["verb"])
        if is_a_method and (mixed := _mixed_methods(name, _methods_in_a_text(name, node, tool))):
            return mixed
    return None


def _methods_in_a_text(name: str, node: JsonObject, tool: JsonObject) -> list[str]:
    if "pattern" in node:
        return _METHOD.findall(as_text(node["pattern"]))
    said = f"{as_text(node.get('description'))} {as_text(tool.get('description'))}"
    if named := _METHOD.findall(said):
        return named
    is_http = (
        "HTTP" in said
        or "http" in words_in(name)
        or _METHOD.fullmatch(as_text(node.get("default")).upper())
        or _sends_requests(tool)
        or _takes(tool, _PAYLOAD_NAMES)
    )
    return [*_SAFE[:1], *_UNSAFE] if is_http and _takes(tool, _ADDRESS_NAMES) else []


def says_it_sends_requests(tool: JsonObject) -> bool:
    """A tool may take a method only to store it, or to look something up by it."""
    name, description = as_text(tool.get("name")), as_text(tool.get("description"))[:_MAX_READ]
    is_named_so = _SENDING_WORDS.intersection(words_in(name)[:1]) or _sends_requests(tool)
    return bool(_SAYS_IT_SENDS.search(description) or (is_named_so and not is_read_only(tool)))


def _mixed_methods(argument: str, methods: list[str]) -> MixedChoice | None:
    reads, writes = ([each for each in kind if each in methods] for kind in (_SAFE, _UNSAFE))
    return MixedChoice(argument, reads, writes) if reads and writes else None


def mixed_operations(tool: JsonObject) -> MixedChoice | None:
    """The argument whose listed values have both a word for reading and one for writing."""
    for name, values in _choices(tool).items():
        reads, writes = list(filter(is_named_as_a_read, values)), list(filter(is_named_as_a_write, values))
        is_a_filter = words_in(as_text(tool.get("name")))[:1] in (["list"], ["search"])
        if reads and writes and _OPERATION_NAMES.intersection(words_in(name)[-1:]) and not is_a_filter:
            return MixedChoice(name, reads, writes)
    return None


def may_choose_a_write(tool: JsonObject) -> bool:
    return bool(mixed_methods(tool) or mixed_operations(tool) or free_form_argument(tool))


def free_form_argument(tool: JsonObject) -> str | None:
    """The argument in which a caller writes an API's path or a query of their own."""
    if not _ABOUT_REQUESTS.isdisjoint(words_in(as_text(tool.get("name")))):
        return None
    for name, node in _free_texts(tool):
        words, said = words_in(name), as_text(node.get("description"))
        if words[-1:] == ["endpoint"] or (
            words[-1:] == ["path"] and ("api" in words or _sends_requests(tool))
        ):
            return name
        if name == "query" and _QUERY_LANGUAGE.search(f"{said} {as_text(tool.get('description'))}"):
            return name
        if words[:1] in (["graphql"], ["sql"]):
            return name
    return None


def names_an_api(description: str) -> bool:
    description = description[:_MAX_READ]
    names = [*_BEFORE_API.findall(description), *_CAPITALISED.findall(description.strip())]
    return bool(_LINK.search(description)) or not all(map(_GENERIC.fullmatch, names))


def _sends_requests(tool: JsonObject) -> bool:
    words = set(words_in(as_text(tool.get("name"))))
    return bool(words & {"api", "http", "rest", "request"}) and not words & {"pull", "merge"}


def _takes(tool: JsonObject, words: frozenset[str]) -> bool:
    return any(words.intersection(words_in(name)) for name, _ in arguments_of(tool))


def _choices(tool: JsonObject) -> dict[str, list[str]]:
    """The listed values of each argument, over all the branches of the schema."""
    root, choices = as_object(tool.get("inputSchema")), dict[str, list[str]]()
    for name, node in arguments_of(tool):
        if values := _listed(node, root):
            choices.setdefault(name, []).extend(values)
    return choices


def _free_texts(tool: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    return ((name, node) for name, node in _texts(tool) if "pattern" not in node)


def _texts(tool: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    root = as_object(tool.get("inputSchema"))
    for name, node in arguments_of(tool):
        if "string" in possible_types(node, root) and not _listed(node, root):
            yield name, node


def _listed(schema: Any, root: JsonObject, depth: int = 4) -> list[str]:
    node = as_object(schema)
    values = [each for each in (*as_list(node.get("enum")), node.get("const")) if isinstance(each, str)]
    branches = [each for key in ("anyOf", "oneOf", "allOf") for each in as_list(node.get(key))]
    branches += [resolve(root, node["$ref"])] if "$ref" in node else []
    return values + [each for branch in branches if depth for each in _listed(branch, root, depth - 1)]
