"""The flags that several commands share, and the splitting of a server's command from ours."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

from mcprig.core.flags import SHARED_FLAGS, SharedFlag
from mcprig.core.limits import LIMIT_FLAGS, MAX_DEPTH, Limits
from mcprig.core.policy import ToolMode
from mcprig.core.protocol import REVISIONS
from mcprig.core.upstream import UpstreamSettings
from mcprig.report.reporters import REPORTERS, flag_of

F = TypeVar("F", bound=Callable[..., Any])
OptionSpec = tuple[str, dict[str, Any]]  # the names, separated by spaces, and click's settings
SERVER_COMMAND, WORDS = "mcprig.command", "mcprig.words"  # keys of click's `Context.meta`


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

    def __init__(self, needs_percent_sign: bool = False) -> None:
        self._needs_percent_sign = needs_percent_sign  # where 7 would be meant as 7 of 10

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        digits: Any = str(value).removesuffix("%")
        number = click.FLOAT.convert(digits, param, ctx)
        if not 0 <= number <= 100:
            self.fail(f"{value} is not between 0 and 100%.", param, ctx)
        if self._needs_percent_sign and number > 1 and not str(value).endswith("%"):
            self.fail(f"{value} is not between 0 and 1.", param, ctx)
        return number / 100 if number > 1 or str(value).endswith("%") else number


class _SectionOption(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


def section(title: str, *options: OptionSpec) -> Callable[[F], F]:
    """Adds options under one heading of the help."""

    def decorate(function: F) -> F:
        for names, settings in reversed(options):
            function = click.option(*names.split(), cls=_SectionOption, section=title, **settings)(function)
        return function

    return decorate


def option(names: str, metavar: str | None, help: str, **settings: Any) -> OptionSpec:
    """An option with no metavar is a flag."""
    return names, {"help": help, **({"metavar": metavar} if metavar else {"is_flag": True}), **settings}


def integer(
    names: str, help: str, default: int | None = None, minimum: int = 1, maximum: int | None = None
) -> OptionSpec:
    return option(names, "N", help, type=click.IntRange(minimum, maximum), default=default, show_default=True)


def port_option(names: str, help: str, **settings: Any) -> OptionSpec:
    return option(names, "N", help, type=click.IntRange(0, 65535), **settings)


def choice(names: str, values: str, help: str, **settings: Any) -> OptionSpec:
    """`values` are separated by `|`, as the help shows them."""
    return option(names, values, help, type=click.Choice(values.split("|")), **settings)


def _limit(field: str, help: str, maximum: int | None = None) -> OptionSpec:
    return integer(f"{LIMIT_FLAGS[field]} {field}", help, getattr(Limits(), field), maximum=maximum)


def shared_option(flag: SharedFlag) -> OptionSpec:
    name = f"--{flag.name.replace('_', '-')}"
    if flag.metavar:
        return option(name, flag.metavar, f"{flag.help} Repeatable.", multiple=True)
    return option(name, None, flag.help)


JSON = option("--json as_json", None, "Print one JSON document, and nothing else, on stdout.")
TRACE = option("--trace", None, "Show every frame and the server's stderr, with their times.")
DEEP = option(
    "--deep", None, "Run every tool in the sandbox, while its API fails in each way. It needs no key."
)

FINDINGS = (
    *map(shared_option, SHARED_FLAGS),
    option("--baseline", "FILE", "Accept the findings in this saved --json report."),
)
ACCEPTANCE = (
    *FINDINGS,
    option(
        "--min-coverage", "PERCENT", "Fail if less of what the server lists was used.", type=PercentType()
    ),
)
report_options = section(
    "Reports",
    JSON,
    option("-v --verbose", None, "Show every trial, and findings that are info or accepted."),
    *(option(flag_of(name), "FILE", reporter.help) for name, reporter in REPORTERS.items()),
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
    option("--rate", "N", "The most tool calls a second.", type=PositiveNumberType()),
)
SCOPE = option(
    "--scope", "SCOPE", "Ask for this, and not for what the server names. Repeatable.", multiple=True
)
PROXY = option("--proxy", "URL", "Use this HTTP proxy, not the one in HTTPS_PROXY or HTTP_PROXY.")
CA_CERT = option("--ca-cert", "FILE", "Also trust the CA in this PEM file.")
_SERVER_SECTIONS = {
    "A server's command": (
        option("--env", "NAME[=VALUE]", "Set a variable, or pass ours on. Repeatable.", multiple=True),
        option("--env-file", "FILE", "Read variables from a dotenv file. Repeatable.", multiple=True),
        option("--inherit-env", None, "Pass our whole environment, not a minimal one."),
        option("--cwd", "DIR", "Start the server in this folder."),
        option(
            "--sandbox", None, "Run it with no network and a read-only disk, and watch what each call writes."
        ),
    ),
    "The API behind it": (
        choice(
            "--upstream",
            "live|faults|replay|record",
            "Its requests go out, fail in each way, are answered by a spec, or go out and are recorded.  "
            "[default: replay if a spec has `upstream`, else live]",
        ),
        option("--openapi", "FILE", "Make answers from this document, and hold each request against it."),
        integer("--max-requests", "The most requests during one call.", UpstreamSettings().max_requests),
    ),
    "A spec's server": (
        option("--spec", "FILE", "Use its server, services, upstream, client and tools. --server picks one."),
    ),
    "A Python server": (
        option("--object", "MODULE:NAME", "Run this server object in process. --transport http serves it."),
    ),
    "A server's URL": (
        option("--header", "'NAME: VALUE'", "Send this header. Repeatable.", multiple=True),
        option("--bearer-env", "NAME", "Send the bearer token that this variable holds."),
        option("--client-id", "ID", "Get tokens with OAuth client credentials."),
        option("--client-secret-env", "NAME", "The variable that holds the client's secret."),
        SCOPE,
        option("--token-url", "URL", "Send the credentials here, and not where the server's metadata says."),
        choice("--transport", "http|sse", "Use only this transport."),
        PROXY,
        CA_CERT,
    ),
    "A host's config file": (
        option(
            "--config", "FILE", "From Claude, Codex, Cursor, Gemini CLI, opencode, VS Code, Windsurf or Zed."
        ),
        option("--server", "NAME", "Which of its servers, if it has several."),
        option("--input", "ID=VALUE", "The value of a ${input:ID}. Repeatable.", multiple=True),
    ),
    "Protocol and limits": (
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
        _limit("depth", "The deepest JSON.", MAX_DEPTH),
        _limit("items", "The longest list."),
        _limit("notifications", "The most notifications during one request."),
    ),
}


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
    """Adds the options that name a server.

    Everything after `--` is the server's command, which click would mix with our own arguments.
    """

    server_usage = "(URL | --spec FILE | --object M:N | --config FILE | -- COMMAND...)"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for title, options in _SERVER_SECTIONS.items():
            self.params += (_SectionOption(names.split(), section=title, **rest) for names, rest in options)
        self.params.append(click.Argument(["words"], nargs=-1, metavar=""))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[WORDS] = list(args)
        ctx.meta[SERVER_COMMAND] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])

    def invoke(self, ctx: click.Context) -> Any:
        if ctx.params["spec"]:
            from mcprig.cli.spec_flag import use_spec

            use_spec(ctx)
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*filter(None, super().collect_usage_pieces(ctx)), self.server_usage]


class OptionalServerCommand(ServerCommand):
    server_usage = "[URL | --spec FILE | --object M:N | --config FILE | -- COMMAND...]"
