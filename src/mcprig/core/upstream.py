"""What stands in for a server's API. These types are also the syntax of a spec's `upstream`."""

from enum import StrEnum, auto
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from mcprig.core.errors import UsageError
from mcprig.core.http_messages import Fault
from mcprig.core.steps import RequestPattern, Text
from mcprig.core.syntax import StrictStruct, Word

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class UpstreamMode(StrEnum):
    LIVE = auto()
    FAULTS = auto()
    REPLAY = auto()
    RECORD = auto()


class StubReply(StrictStruct):
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    headers: dict[str, Text] = {}
    json: Any = UNSET
    text: Text | UnsetType = UNSET
    file: Word | UnsetType = UNSET
    delay: Annotated[float, Meta(ge=0, le=3600)] = 0.0
    fault: Literal["reset", "hang", "truncated"] | UnsetType = UNSET


class Stub(RequestPattern, kw_only=True):
    reply: StubReply | Annotated[list[StubReply], Meta(min_length=1)] = field(default_factory=StubReply)

    @property
    def replies(self) -> list[StubReply]:
        return self.reply if isinstance(self.reply, list) else [self.reply]


class UpstreamEntry(StrictStruct):
    """What answers the server's HTTP requests: stubs, then a cassette, then an OpenAPI document."""

    stubs: list[Stub] = []
    cassette: bool | UnsetType = UNSET
    openapi: Word | None = None
    passed: list[Word] = field(default_factory=list, name="pass")
    ignore: list[Word] = []

    def over(self, base: "UpstreamEntry | None") -> "UpstreamEntry":
        """A test's entry on top of its file's."""
        base = base or UpstreamEntry()
        return UpstreamEntry(
            stubs=self.stubs + base.stubs,
            cassette=base.cassette if self.cassette is UNSET else self.cassette,
            openapi=self.openapi or base.openapi,
            passed=self.passed + base.passed,
            ignore=self.ignore + base.ignore,
        )


def names_host(globs: list[str], host: str, port: int) -> bool:
    """Each glob is a host or HOST:PORT. The names of loopback stand for one another."""
    hosts = _LOOPBACK_NAMES if host in _LOOPBACK_NAMES else (host,)
    names = [name for each in hosts for name in (each, f"{each}:{port}")]
    return any(fnmatchcase(name, glob.lower()) for glob in globs for name in names)


class SpecUpstream(Struct, frozen=True, kw_only=True):
    """The upstream of a whole spec. Its paths start at the working folder."""

    entry: UpstreamEntry
    cassettes: str | None = None  # their folder, if the file or one of its tests has a cassette
    tests: tuple[str, ...] = ()  # the ids of all the file's tests, in order
    documents: tuple[str, ...] = ()  # the OpenAPI documents of the file and of its tests
    lets_out: bool = False  # the file or one of its tests has `pass`
    variables: tuple[str, ...] = ()  # of the environment, which its servers refer to
    made_up: dict[str, str] = {}  # for those of them that are not set

    @classmethod
    def of(cls, entry: UpstreamEntry) -> "SpecUpstream":
        return cls(entry=entry, documents=tuple(filter(None, [entry.openapi])), lets_out=bool(entry.passed))


class UpstreamSettings(Struct, frozen=True, kw_only=True):
    """What the flags say."""

    mode: UpstreamMode | None = None
    openapi: str | None = None
    fault: Fault | None = None  # the answer to the requests of a call
    fault_after: int = 0  # so many of them are first answered as usual
    max_requests: int = 1000
    spec: SpecUpstream | None = None  # from --spec, or from `connect`

    def __post_init__(self) -> None:
        if self.fault and self.mode not in (None, UpstreamMode.FAULTS):
            raise UsageError(f"--fault means --upstream faults, so it cannot go with --upstream {self.mode}")
        if self.fault_after and not self.fault:
            raise UsageError("--fault-after needs --fault")

    def mode_for(self, own: SpecUpstream | None) -> UpstreamMode:
        if self.mode or self.fault:
            return self.mode or UpstreamMode.FAULTS
        return UpstreamMode.REPLAY if own or self.spec or self.openapi else UpstreamMode.LIVE

    def stands_in(self, own: SpecUpstream | None = None) -> bool:
        return self.mode_for(own) is not UpstreamMode.LIVE

    def over(self, own: SpecUpstream | None) -> SpecUpstream | None:
        """Stubs that were given beside a spec come before the spec's."""
        if own is None or self.spec is None or self.spec.tests:
            return own or self.spec
        return structs.replace(own, entry=self.spec.entry.over(own.entry))

    def flags(self) -> list[str]:
        """The command-line arguments that give the same answers. A recording is replayed, not made again."""
        mode = None if self.mode is UpstreamMode.RECORD or self.fault else self.mode
        limit = None if self.max_requests == UpstreamSettings().max_requests else self.max_requests
        pairs = {
            "--upstream": mode,
            "--fault": self.fault,
            "--fault-after": self.fault_after,
            "--openapi": self.openapi,
            "--max-requests": limit,
        }
        return [word for flag, value in pairs.items() if value for word in (flag, str(value))]
