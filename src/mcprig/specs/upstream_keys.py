"""Checks a spec's `upstream` and the requests that it expects."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET, ValidationError, convert, structs

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import Path as Place, as_words, json_path
from mcprig.core.request_patterns import EXAMPLE, METHODS, parse_line
from mcprig.core.steps import RequestPattern
from mcprig.core.upstream import Stub, StubReply, UpstreamEntry
from mcprig.specs.eval_keys import SpecProblem
from mcprig.specs.files import user_path
from mcprig.wire.headers import TOKEN

GivenUpstream = UpstreamEntry | list[Stub]
_HOST = re.compile(r"[\w*?.:\[\]-]+")


def entry_of(given: GivenUpstream, folder: Path) -> UpstreamEntry:
    """With its paths taken from `folder`."""
    entry = UpstreamEntry(stubs=given) if isinstance(given, list) else given

    def located(reply: StubReply) -> StubReply:
        return structs.replace(reply, file=str(folder / user_path(reply.file))) if reply.file else reply

    return structs.replace(
        entry,
        stubs=[structs.replace(stub, reply=list(map(located, stub.replies))) for stub in entry.stubs],
        openapi=entry.openapi and str(folder / user_path(entry.openapi)),
    )


def given_upstream(value: object, folder: Path) -> UpstreamEntry:
    """For one that is in no file. What a spec would be refused for is refused here too."""
    shape: Any = GivenUpstream
    try:
        given = convert(value, shape)
    except ValidationError as error:
        raise UsageError(f"upstream is not valid: {error}") from None
    if problem := next(upstream_problems(given, folder), None):
        raise UsageError(f"upstream is not valid at {json_path(problem[0])}: {problem[1]}")
    if (entry := entry_of(given, folder)).cassette:
        raise UsageError("a cassette belongs to a spec's tests. Here, give stubs or an OpenAPI document.")
    return entry


def upstream_problems(given: GivenUpstream, folder: Path) -> Iterator[SpecProblem]:
    entry, stubs_at = entry_of(given, folder), () if isinstance(given, list) else ("stubs",)
    for index, stub in enumerate(given if isinstance(given, list) else given.stubs):
        yield from pattern_problems(stub, (*stubs_at, index))
        for number, reply in enumerate(entry.stubs[index].replies):
            at = (*stubs_at, index, "reply", *([number] if isinstance(stub.reply, list) else ()))
            yield from _reply_problems(reply, at)
    for key, hosts in (("pass", entry.passed), ("ignore", entry.ignore)):
        for index, host in enumerate(hosts):
            if not _HOST.fullmatch(host):
                yield (key, index), f"`{key}` takes a host or HOST:PORT, such as db.internal, not {host!r}"
    if entry.openapi and not Path(entry.openapi).is_file():
        yield ("openapi",), f"there is no file {entry.openapi}"


def pattern_problems(pattern: RequestPattern | str, place: Place) -> Iterator[SpecProblem]:
    text, place = (
        (pattern, place) if isinstance(pattern, str) else (as_words(pattern.request), (*place, "request"))
    )
    if "${" in text:
        return
    if (line := parse_line(text)) is None:
        yield place, f"{text!r} is not a request. Write a method and a whole URL, as in {EXAMPLE}."
    elif line.method not in METHODS and (hint := did_you_mean(line.method, METHODS)):
        yield place, f"there is no method {line.method}.{hint}"
    elif found := re.search(r"/(\{\w+\}|:[a-z]\w*)(?=/|$)", line.path):
        yield place, f"{found[1]} would be looked for as it is. Write * for any value."


def _reply_problems(reply: StubReply, place: Place) -> Iterator[SpecProblem]:
    bodies = [key for key in ("json", "text", "file") if getattr(reply, key) is not UNSET]
    if bodies[1:]:
        yield (*place, bodies[1]), f"a reply has one body: take out `{bodies[0]}` or `{bodies[1]}`"
    if bodies and reply.status in (204, 304):
        yield (*place, bodies[0]), f"a {reply.status} has no body"
    if reply.fault in ("reset", "hang") and (bodies or reply.headers or reply.status != 200):
        yield (*place, "fault"), f"with `fault: {reply.fault}` nothing is sent, so the rest would be ignored"
    if reply.file and "${" not in reply.file and not Path(reply.file).is_file():
        yield (*place, "file"), f"there is no file {reply.file}"
    for name, value in reply.headers.items():
        if not TOKEN.fullmatch(name) or re.search(r"[\x00-\x08\x0a-\x1f\x7f]|^\s|\s$", as_words(value)):
            yield (*place, "headers", name), f"the header {name!r} has a character that HTTP forbids"
