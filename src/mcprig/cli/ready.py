"""`mcprig ready`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from mcprig.cli.flags import Flags, server_flags_from, server_from, settings_from_flags
from mcprig.cli.options import (
    DEEP,
    FINDINGS,
    OptionalServerCommand,
    PositiveNumberType,
    choice,
    option,
    policy_options,
    report_options,
    section,
)
from mcprig.core.errors import UsageError
from mcprig.core.target import ServerFlags, is_url

if TYPE_CHECKING:
    from mcprig.actions.ready.request import ReadyRequest

_FOR_THE_PACKAGE_TOO = ("env", "env_file", "inherit_env", "sandbox")


@click.command(
    cls=OptionalServerCommand,
    options_metavar="[OPTIONS] [FOLDER | FILE]",
    short_help="Check a server's package, its server.json and the directories' requirements.",
)
@section(
    "Options",
    choice(
        "--for targets",
        "package|registry|claude|chatgpt",
        "Where it will be published. Repeatable.  [default: what the folder or the URL implies]",
        multiple=True,
    ),
    DEEP,
    option("--apps", None, "Show each tool's app as the directories' hosts would, and save screenshots."),
    option("--submission", "FILE", "Draft ChatGPT's submission file. What you have written in it is kept."),
    *FINDINGS,
)
@section(
    "The packaged server",
    option("--bin program", "NAME", "Which of the package's programs to start, if it has several."),
    option("--arg arguments", "WORD", "Start it with this argument. Repeatable.", multiple=True),
    option(
        "--build-timeout",
        "SECONDS",
        "For each step of its build and install.",
        type=PositiveNumberType(),
        default=600,
        show_default=True,
    ),
)
@report_options
@policy_options
def ready(words: tuple[str, ...], **flags: Any) -> int:
    """Check, before you publish a server, that its package starts and that it will be accepted.

    \b
    Examples:
      mcprig ready                        the package in this folder, and its server.json
      mcprig ready --for package --env API_KEY=made-up-key packages/weather
      mcprig ready --for claude --for chatgpt http://127.0.0.1:8000/mcp
      mcprig ready --for chatgpt --deep --spec weather.rig.yaml

    Nothing is published or submitted. Exits 0 if it passed, 1 if a requirement is not met, 2 if the command
    line is wrong, and 3 with no verdict.
    """
    from mcprig.actions import ready as action
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action

    request = request_from(flags, words)
    require_writable_reports(flags)
    return publish_report(run_action(partial(action.ready, request)), request.label, flags)


def request_from(flags: Flags, words: tuple[str, ...]) -> "ReadyRequest":
    from mcprig.actions.check import CheckOptions
    from mcprig.actions.ready.targets import request_for
    from mcprig.specs.files import user_path

    urls, paths = tuple(filter(is_url, words)), [word for word in words if not is_url(word)]
    if len(paths) > 1:
        raise UsageError("name only one folder or file. A server's command goes after --.")
    path = user_path(paths[0]) if paths else None
    named = server_flags_from(flags, urls)
    server = server_from(flags, urls) if named.names_a_server else None
    launch = ServerFlags(**{field: getattr(named, field) for field in _FOR_THE_PACKAGE_TOO})
    unused = (
        each for each in ServerFlags.__struct_fields__ if getattr(named, each) and not getattr(launch, each)
    )
    if server is None and (field := next(unused, None)):
        raise UsageError(f"--{field.replace('_', '-')} applies only to a server that you name")
    request = structs.replace(
        request_for(flags["targets"], path, server),
        check=CheckOptions(settings=settings_from_flags(flags), shows_apps=flags["apps"], deep=flags["deep"]),
        spec=flags["spec"] and flags["spec"].spec,
        submission=user_path(flags["submission"]) if flags["submission"] else None,
        launch=launch,
        program=flags["program"],
        arguments=flags["arguments"],
        build_timeout=flags["build_timeout"],
    )
    if (request.program or request.arguments) and not request.needs_package:
        raise UsageError("--bin and --arg are for the packaged server, and no target here has one")
    return request
