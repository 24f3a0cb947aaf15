"""The flags that several commands share, and the splitting of a server's command from ours."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS, SharedFlag
from mcprig.core.limits import DEEPEST_ALLOWED, LIMIT_FLAGS, Limits
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.protocol import REVISIONS
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, ServerFlags
from mcprig.report.reporters import REPORTERS

F = TypeVar("F", bound=Callable[..., Any])
Flags = dict[str, Any]
_COMMAND, WORDS = "mcprig.command", "mcprig.words"


class PositiveNumberType(click.ParamType[float]):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not (0 < number < math.inf):
            self.fail(f"{value} is not a number above 0.", param, ctx)
        return number


class PercentType(click.ParamType[float]):
    """80, 80% and 0.8 are the same."""

    name = "share"

    def __init__(self, needs_its_sign: bool = False) -> None:
        self._needs_its_sign = needs_its_sign  # where 7 would be meant as 7 of 10

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        digits: Any = str(value).removesuffix("%")
        number = click.FLOAT.convert(digits, param, ctx)
        if not 0 <= number <= 100:
            self.fail(f"{value} is not between 0 and 100%.", param, ctx)
        if self._needs_its_sign and number > 1 and not str(value).endswith("%"):
            self.fail(f"{value} is not between 0 and 1.", param, ctx)
        return number / 100 if number > 1 or str(value).endswith("%") else number


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class ServerCommand(SectionedCommand):
    """Everything after `--` is the server's command, which click would mix with our own arguments."""

    server_usage = "(URL | --object M:N | --config FILE | -- COMMAND...)"

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[WORDS] = list(args)
        ctx.meta[_COMMAND] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*filter(None, super().collect_usage_pieces(ctx)), self.server_usage]


class OptionalServerCommand(ServerCommand):
    server_usage = "[URL | --object M:N | --config FILE | -- COMMAND...]"


class _SectionOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


def section(title: str, *options: tuple[str, dict[str, Any]]) -> Callable[[F], F]:
    """Options under one heading of the help. Each is its names, separated by spaces, and its settings."""

    def decorate(function: F) -> F:
        for names, settings in reversed(options):
            function = click.option(*names.split(), cls=_SectionOption, section=title, **settings)(function)
        return function

    return decorate


def option(names: str, metavar: str | None, help: str, **settings: Any) -> tuple[str, dict[str, Any]]:
    """A flag if it has no metavar."""
    return names, {"help": help, **({"metavar": metavar} if metavar else {"is_flag": True}), **settings}


def _limit(field: str, help: str, most: int | None = None) -> tuple[str, dict[str, Any]]:
    default = getattr(Limits(), field)
    return option(
        f"{LIMIT_FLAGS[field]} {field}",
        "N",
        help,
        type=click.IntRange(1, most),
        default=default,
        show_default=True,
    )


def _shared_option(flag: SharedFlag) -> tuple[str, dict[str, Any]]:
    name = f"--{flag.name.replace('_', '-')}"
    return (
        option(name, flag.metavar, f"{flag.help} Repeatable.", multiple=True)
        if flag.metavar
        else option(name, None, flag.help)
    )


JSON = option("--json as_json", None, "Print one JSON document, and nothing else, on stdout.")
TRACE = option("--trace", None, "Show every frame and the server's stderr, with their times.")

ACCEPTANCE = (
    *map(_shared_option, SHARED_FLAGS),
    option("--baseline", "FILE", "Accept the findings in this saved --json report."),
    option(
        "--min-coverage", "PERCENT", "Fail if less of what the server lists was used.", type=PercentType()
    ),
)
RATE = option("--rate", "N", "The most tool calls a second.", type=PositiveNumberType())
report_options = section(
    "Reports",
    JSON,
    option("-v --verbose", None, "Show every trial, and findings that are info or accepted."),
    *(option(f"--{name}", "FILE", reporter.help) for name, reporter in REPORTERS.items()),
)
policy_options = section(
    "Which tools really run",
    option(
        "--tools",
        "read-only|run|none",
        "Those marked readOnlyHint, all, or none.  [default: read-only, unless a spec says otherwise]",
        type=click.Choice([mode.value for mode in ToolMode]),
    ),
    option("--allow-tool", "GLOB", "Also run these. Repeatable.", multiple=True),
    option("--deny-tool", "GLOB", "Never run these. Repeatable.", multiple=True),
    RATE,
)
_PROCESS = section(
    "A server's command",
    option("--env", "NAME[=VALUE]", "Set a variable, or pass ours on. Repeatable.", multiple=True),
    option("--env-file", "FILE", "Read variables from a dotenv file. Repeatable.", multiple=True),
    option("--inherit-env", None, "Pass our whole environment, not a minimal one as hosts do."),
    option("--cwd", "DIR", "Start the server in this folder."),
    option(
        "--sandbox", None, "Run it with no network and a read-only disk, and watch what each call writes."
    ),
)
_OBJECT = section(
    "A Python server",
    option("--object", "MODULE:NAME", "Run this server object in process. --transport http serves it."),
)
PROXY = option("--proxy", "URL", "Use this HTTP proxy, not the one in HTTPS_PROXY or HTTP_PROXY.")
CA_CERT = option("--ca-cert", "FILE", "Also trust the CA in this PEM file.")
_HTTP = section(
    "A server's URL",
    option("--header", "'NAME: VALUE'", "Send this header. Repeatable.", multiple=True),
    option("--bearer-env", "NAME", "Send the bearer token that this variable holds."),
    option("--client-id", "ID", "Get tokens with OAuth client credentials."),
    option("--client-secret-env", "NAME", "The variable that holds the client's secret."),
    option("--scope", "SCOPE", "Ask for this, and not for what the server names. Repeatable.", multiple=True),
    option("--token-url", "URL", "Send the credentials here, and not where the server's metadata says."),
    option("--transport", "http|sse", "Use only this transport.", type=click.Choice(["http", "sse"])),
    PROXY,
    CA_CERT,
)
_CONFIG = section(
    "A host's config file",
    option("--config", "FILE", "From Claude, Codex, Cursor, Gemini CLI, opencode, VS Code, Windsurf or Zed."),
    option("--server", "NAME", "Which of its servers, if it has several."),
    option("--input", "ID=VALUE", "The value of a ${input:ID}. Repeatable.", multiple=True),
)
_LIMITS = section(
    "Protocol and limits",
    option(
        "--protocol",
        "REVISION",
        f"Speak only this revision: {', '.join(REVISIONS)}.",
        type=click.Choice(REVISIONS),
    ),
    option("--timeout", "SECONDS", "For one request.  [default: 30]", type=PositiveNumberType()),
    option(
        "--startup-timeout",
        "SECONDS",
        "For the server to start.  [default: up to 120]",
        type=PositiveNumberType(),
    ),
    _limit("message_mb", "The largest message."),
    _limit("depth", "The deepest JSON.", DEEPEST_ALLOWED),
    _limit("items", "The longest list."),
    _limit("notifications", "The most notifications during one request."),
)


def server_options(function: F) -> F:
    return _PROCESS(_OBJECT(_HTTP(_CONFIG(_LIMITS(click.argument("words", nargs=-1, metavar="")(function))))))


def is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


def server_from(flags: Flags, words: tuple[str, ...], must_exist: bool = True) -> Server:
    from mcprig.planning.servers import name_server

    return name_server(naming_from(flags, words), must_exist=must_exist)


def optional_server_from(flags: Flags, words: tuple[str, ...], must_exist: bool = True) -> Server | None:
    naming = naming_from(flags, words)
    if naming.names_a_server:
        return server_from(flags, words, must_exist)
    for field in ServerFlags.__struct_fields__:
        if getattr(naming, field) and field != "sandbox":
            flag = "--" + field.replace("_", "-")
            raise UsageError(
                f"{flag} goes with a server on the command line. A spec's own has it under `server`."
            )
    return None


def naming_from(flags: Flags, words: tuple[str, ...]) -> ServerFlags:
    """`words` are the arguments that the command has no other use for: at most the server's URL."""
    for word in words:
        if not is_url(word):
            raise UsageError(
                f"unexpected argument {word.partition('=')[0]!r}. A server's command goes after --, "
                "and its URL starts with http:// or https://."
            )
    if len(words) > 1:
        raise UsageError("name only one server: there are several URLs")
    named = {field: flags[field] for field in ServerFlags.__struct_fields__ if field in flags}
    command = click.get_current_context().meta[_COMMAND]
    return ServerFlags(command=command, url=next(iter(words), None), **named)


def listed(values: str | Iterable[str] | None) -> tuple[str, ...]:
    """A flag's values, whether it was repeated or they were joined by commas."""
    joined = values if isinstance(values, str) else ",".join(values or ())
    return tuple(filter(None, map(str.strip, joined.split(","))))


def settings_from_flags(flags: Flags) -> RunSettings:
    """A flag that the command does not have keeps its default."""
    from mcprig.planning.settings import settings_from

    tools = ToolPolicy(
        mode=ToolMode(flags["tools"]) if flags.get("tools") else None,
        allow=flags.get("allow_tool", ()),
        deny=flags.get("deny_tool", ()),
        rate=flags.get("rate"),
    )
    base = RunSettings(
        protocol=flags.get("protocol"),
        limits=Limits(**{field: flags[field] for field in LIMIT_FLAGS}),
        tools=tools,
        min_coverage=flags.get("min_coverage"),
        trace=flags.get("trace", False),
    )
    return settings_from(flags, base)
