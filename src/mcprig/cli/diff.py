"""`mcprig diff`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from mcprig.cli.flags import optional_server_from, server_from, settings_from_flags
from mcprig.cli.options import ServerCommand, integer, report_options, section, shared_option
from mcprig.core.errors import UsageError
from mcprig.core.flags import IGNORE
from mcprig.core.target import Server, ServerFlags, is_url


class DiffCommand(ServerCommand):
    server_usage = "OLD (NEW | --config FILE | -- COMMAND...)"


@click.command(cls=DiffCommand, short_help="Tell breaking changes from safe ones.")
@section(
    "Options",
    shared_option(IGNORE._replace(help="Accept a break, by the name that is shown with it.")),
    integer("--max-tokens", "Also fail if the new tools cost a model more.", minimum=0),
)
@report_options
def diff(words: tuple[str, ...], **flags: Any) -> int:
    """Tell breaking changes from safe ones. Exits 1 on a break.

    Each side is a catalog from `inspect --json` or a live server; or both are specs; or both are runs, by id,
    as `previous` and `last`, or by their --json reports.

    \b
    Examples:
      mcprig diff catalog.json -- python server.py
      mcprig diff v1.json v2.json --ignore breaking-change:search.removed --markdown changes.md
      mcprig diff previous last
    """
    from mcprig.actions.diff import as_report, diff as action, read_side
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.running import run_action
    from mcprig.planning.servers import name_server
    from mcprig.report.changes import show_diff_result

    live = optional_server_from(flags, tuple(filter(is_url, words[1:])))
    if len([word for word in words[1:] if not is_url(word)]) + bool(live) != 1 or not words:
        raise UsageError("give two things to compare: OLD, then NEW or a live server")
    require_writable_reports(flags)
    if not is_url(words[0]):
        old = read_side(words[0])
    elif words[1:] and is_url(words[1]):  # the flags describe both servers only if both are URLs
        old = server_from(flags, words[:1])
    else:
        old = name_server(ServerFlags(url=words[0]))
    new = live or read_side(words[1])
    result = run_action(partial(action, old, new, settings_from_flags(flags), flags["max_tokens"]))
    label = f"{old.label if isinstance(old, Server) else words[0]} to {live.label if live else words[1]}"
    file = Path(words[0]).as_posix() if not is_url(words[0]) and Path(words[0]).is_file() else None
    return publish_report(as_report(result, file), label, flags, (result, show_diff_result))
