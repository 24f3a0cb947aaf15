"""What the directories ask of an app, as far as its tool and its resource show it."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from hashlib import sha256
from html.parser import HTMLParser
from typing import NamedTuple

from mcprig.core.apps import Profile, UnusableView, View, is_for_the_model, meta_of, ui_of, view_in, view_uri
from mcprig.core.catalog import ListKind
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, compact, objects_in
from mcprig.core.text import clip, quote, some_of
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.profile import ForAPerson, NotChecked, Unmet, Unmets
from mcprig.rules.apps import FALLBACK, METADATA, RESOURCE
from mcprig.rules.texts.patterns import pattern
from mcprig.rules.tool_results import texts_of
from mcprig.wire.oauth.addresses import origin_of, web_address

_CLAUDE_SUFFIX = ".claudemcpcontent.com"
_NOT_ITS_OWN = (_CLAUDE_SUFFIX, ".web-sandbox.oaiusercontent.com", ".chatgpt.com")
_ANY_ORIGIN = pattern(r"(?:\w+://)?\*(?:\.\w+)?(?::\S+)?/?|(?:http|ws)s?:(?://)?")
_POINTS_AT_THE_UI = pattern(
    r"(?i)\b(?:widget|rendered|(?:see|shown|displayed)\w* (?:in )?(?:the )?(?:ui|app|view|above|below))\b"
)
_SHORT_TEXT = 80


class _ViewResource(NamedTuple):
    view: View
    ui: JsonObject
    meta: JsonObject


def tools_with_apps(candidate: Candidate, host: Profile = "chatgpt") -> dict[str, JsonObject]:
    if not (tools := {name: tool for name, tool in candidate.tools().items() if view_uri(tool, host)}):
        raise NotChecked("it has no apps")
    return tools


def _resources(candidate: Candidate, host: Profile) -> Iterator[_ViewResource]:
    """Raises `NotChecked` at its end if one cannot be used."""
    uris = dict.fromkeys(view_uri(tool, host) or "" for tool in tools_with_apps(candidate, host).values())
    results = {each.subject: each.result for each in candidate.exchanges("resources/read") if each.result}
    unusable = []
    for uri in uris:
        listed, result = (
            candidate.checked.catalog.named(ListKind.RESOURCES).get(uri, {}),
            results.get(uri, {}),
        )
        try:
            view = view_in(uri, result, listed, host)
        except UnusableView:
            unusable.append(uri)
            continue
        contents = objects_in(result.get("contents"))
        content = next((each for each in contents if each.get("uri") == uri), contents[0])
        yield _ViewResource(view, ui_of(content) or ui_of(listed), meta_of(listed) | meta_of(content))
    if unusable:
        raise NotChecked(f"a view cannot be used: {some_of(unusable)}")


def can_be_shown(candidate: Candidate, host: Profile) -> Unmets:
    for name, tool in tools_with_apps(candidate).items():
        if not view_uri(tool, host):
            level = Level.WARNING if is_for_the_model(tool) else None  # its text still reaches the user
            yield Unmet("it names its view only in openai/outputTemplate", name, "openai", level)
    yield from candidate.restated(METADATA.id, RESOURCE.id)


def has_claudes_domain(candidate: Candidate) -> Unmets:
    url = candidate.endpoint.url if candidate.endpoint else ""
    derived = sha256(url.encode()).hexdigest()[:32] + _CLAUDE_SUFFIX
    is_for_another_url = False
    for view, ui, _ in _resources(candidate, "claude"):
        if (domain := ui.get("domain")) in (None, derived):
            continue
        if candidate.deployed_url:
            yield Unmet(f"its ui.domain is {quote(domain)}, and for this URL it must be {derived}", view.uri)
        elif re.fullmatch(rf"[0-9a-f]{{32}}{re.escape(_CLAUDE_SUFFIX)}", str(domain)):
            is_for_another_url = True
        else:
            yield Unmet(f"its ui.domain is {quote(domain)}, and not a hash before {_CLAUDE_SUFFIX}", view.uri)
    if is_for_another_url:
        raise ForAPerson(
            "Its ui.domain has the right form. Check the public URL, to see that it is its hash."
        )


def has_its_own_domain(candidate: Candidate) -> Unmets:
    for view, ui, meta in _resources(candidate, "chatgpt"):
        domain = meta.get("openai/widgetDomain") or ui.get("domain")
        address = web_address(str(domain) if "://" in str(domain) else f"https://{domain}")
        if not domain:
            yield Unmet("it has no ui.domain", view.uri)
        elif not (isinstance(domain, str) and address and address.scheme == "https"):
            yield Unmet(f"its domain {quote(domain)} is no https origin", view.uri, "form")
        elif f".{address.hostname}".endswith(_NOT_ITS_OWN):
            yield Unmet(f"its domain {quote(domain)} is a host's, and not its own", view.uri, "shared")


def lists_its_origins(candidate: Candidate, host: Profile) -> Unmets:
    """ChatGPT's reviewers want the policy exact. Claude only enforces it."""
    answers = " ".join(compact(each.result) for each in candidate.exchanges("tools/call"))
    untold = []
    for view, _, _ in _resources(candidate, host):
        csp, loads = view.csp or {}, _StaticLoads.of(view.html)
        for kind, url in loads:
            if not any(_allows(entry, url) for entry in csp.get(kind, ())):
                message = f"its page loads from {clip(origin_of(url))}, which is not in csp.{kind}Domains"
                yield Unmet(message, view.uri, "missing")
        if view.csp is None and host == "chatgpt" and not loads:
            yield Unmet("it declares no csp, not even an empty one", view.uri, "none", Level.WARNING)
        if frames := csp.get("frame"):
            fate = "Claude does not allow" if host == "claude" else "is seldom approved"
            message = f"it embeds frames of {some_of(frames)}, which {fate}"
            yield Unmet(message, view.uri, "frames", Level.WARNING, "Draw that content in the view itself.")
        for entry in dict.fromkeys(each for entries in csp.values() for each in entries):
            is_any = _ANY_ORIGIN.fullmatch(entry)
            if is_any or ("*" in entry and host == "chatgpt"):  # the specification allows it for subdomains
                level = None if is_any and host == "chatgpt" else Level.WARNING
                yield Unmet(f"its policy has the wildcard {quote(entry)}", view.uri, "wildcard", level)
            elif host == "chatgpt" and not any(_host_in(entry) in text for text in (view.html, answers)):
                if loads:  # a script from elsewhere may use it
                    untold.append(entry)
                else:
                    message = f"its policy lists {clip(entry)}, which neither its page nor a result names"
                    yield Unmet(message, view.uri, "unused", Level.WARNING)
    if untold:
        raise ForAPerson(f"Its page does not name {some_of(untold)}. See that what it loads needs them.")


def _host_in(entry: str) -> str:
    return entry.rpartition("://")[2].partition("/")[0]


def _allows(entry: str, url: str) -> bool:
    """By the host alone. A browser decides the rest."""
    host = _host_in(origin_of(url))
    return bool(_ANY_ORIGIN.fullmatch(entry)) or fnmatchcase(
        host, _host_in(entry).lower().removesuffix(":443")
    )


class _StaticLoads(HTMLParser):
    """What a page loads before any script runs, each with the list of the policy that must allow it."""

    loads: dict[tuple[str, str], None]

    @classmethod
    def of(cls, html: str) -> list[tuple[str, str]]:
        parser = cls()
        parser.loads = {}
        parser.feed(html)
        return list(parser.loads)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        is_sheet = tag == "link" and "stylesheet" in (given.get("rel") or "").lower()
        is_loaded = is_sheet or tag in ("script", "img", "iframe", "video", "audio", "source")
        if is_loaded and (origin := origin_of(given.get("href" if is_sheet else "src") or "")):
            self.loads["frame" if tag == "iframe" else "resource", origin] = None


def are_useful_with_no_ui(candidate: Candidate) -> Unmets:
    tools = {name: tool for name, tool in tools_with_apps(candidate).items() if is_for_the_model(tool)}
    results = {
        each.subject: each.result or {} for each in candidate.exchanges("tools/call") if each.succeeded
    }
    found = candidate.checked.findings_of(FALLBACK.id)
    for name in (name for name in tools if name in results):
        text, own = (
            " ".join(texts_of(results[name])).strip(),
            [each for each in found if each.subject == name],
        )
        has_more = results[name].get("structuredContent") or any(
            block.get("type") != "text" for block in objects_in(results[name].get("content"))
        )
        if own or not (text or has_more):
            yield Unmet("its result has no text", name, replaces=own)
        elif not has_more and len(text) < _SHORT_TEXT and _POINTS_AT_THE_UI.search(text):
            yield Unmet(f"its result says only {quote(text)}", name, "pointer", Level.WARNING)
    if untried := [name for name in tools if name not in results]:
        raise NotChecked(f"no call succeeded of {some_of(untried)}")


def describe_their_data(candidate: Candidate) -> Unmets:
    tools = tools_with_apps(candidate)
    results = {
        each.subject: each.result or {} for each in candidate.exchanges("tools/call") if each.succeeded
    }
    undescribed = [name for name, tool in tools.items() if not tool.get("outputSchema")]
    for name in undescribed:
        if results.get(name, {}).get("structuredContent"):
            yield Unmet("it gives its view structuredContent, and has no outputSchema", name)
    if untried := [name for name in undescribed if name not in results]:
        raise NotChecked(f"no call succeeded of {some_of(untried)}")
