"""`mcprig load`."""

from functools import partial
from typing import Any

import click
from msgspec import structs

from mcprig.cli.flags import (
    optional_server_from,
    server_flags_from,
    settings_from_flags,
    split_commas,
)
from mcprig.cli.fleet import STORE, TEMPORAL, ShardType, print_notice
from mcprig.cli.options import (
    ACCEPTANCE,
    PercentType,
    PositiveNumberType,
    ServerCommand,
    integer,
    option,
    policy_options,
    report_options,
    section,
)
from mcprig.cli.run import SELECTION
from mcprig.core.errors import UsageError
from mcprig.core.load import DEFAULT_SESSIONS, MAX_SESSIONS, LoadSettings
from mcprig.core.target import is_url
from mcprig.sandbox.extras import require_extra

_NUMBER = PositiveNumberType()


class LoadCommand(ServerCommand):
    server_usage = "[PATH[::TEST]]... [URL | --spec FILE | --object M:N | --config FILE | -- COMMAND...]"


@click.command(cls=LoadCommand, short_help="Repeat tests, or calls of tools, from many sessions at once.")
@section(
    "The load",
    integer("--sessions", "How many at once. On stdio each is a process.", DEFAULT_SESSIONS, 1, MAX_SESSIONS),
    option("--duration", "SECONDS", "End after this time.", type=_NUMBER),
    integer("--calls", "End after this many requests."),
    option("--arrival-rate", "N", "Send N calls a second, however slow the answers are.", type=_NUMBER),
    integer("--churn", "End each session after this many calls, and open a new one."),
    option("--allow-remote", None, "Send it to an address that is not on this machine."),
)
@section(
    "What is sent",
    *SELECTION,
    option(
        "--tool", "GLOB", "With no spec: only these, of the tools that may run. Repeatable.", multiple=True
    ),
    option("--args", "JSON", "With no spec: their arguments.  [default: made from each schema]"),
)
@section(
    "What passes",
    option("--max-p95", "MS", "Fail if the 95th percentile of latency is higher.", type=_NUMBER),
    option(
        "--max-errors",
        "SHARE",
        "Fail if more of the calls fail, from 0 to 1.  [default: 0]",
        type=PercentType(needs_percent_sign=True),
    ),
    *ACCEPTANCE,
)
@section(
    "On several machines",
    TEMPORAL,
    STORE,
    integer("--parts", "Split it so for the workers.  [default: one for each worker]"),
    option("--shard", "I/N", "Send only this part. `mcprig merge` joins the reports.", type=ShardType()),
)
@policy_options
@report_options
def load(words: tuple[str, ...], **flags: Any) -> int:
    """Repeat a spec's tests from many sessions at once, with their expectations and the rules.

    With a server and no path it calls the tools that may run. With neither it finds specs, as `run` does.

    \b
    Examples:
      mcprig load --sessions 50 --duration 30 --max-p95 200
      mcprig load --sessions 20 --calls 5000 --churn 10 http://127.0.0.1:8000/mcp
      mcprig load --arrival-rate 100 --duration 60 --tool search --args '{"query": "a"}' -- node server.js
    """
    from mcprig.actions.run import PreparedRun
    from mcprig.cli.reporting import publish_report, require_writable_reports
    from mcprig.cli.request import json_object_in
    from mcprig.cli.running import run_action
    from mcprig.planning.run_options import RunOptions
    from mcprig.planning.selection import TestSelection

    require_writable_reports(flags)
    if (flags["store"] or flags["parts"]) and not flags["temporal"]:
        raise UsageError("--store and --parts go with --temporal")
    paths, urls = [word for word in words if not is_url(word)], tuple(filter(is_url, words))
    server = optional_server_from(flags, urls, must_exist=not flags["temporal"])
    wanted = LoadSettings(
        **{
            name: flags[name]
            for name in ("sessions", "duration", "calls", "arrival_rate", "churn", "max_p95")
        },
        max_errors=flags["max_errors"] or 0.0,
        has_spec=bool(paths or not server),
        tool_globs=flags["tool"],
        arguments=None if flags["args"] is None else json_object_in(flags["args"], "--args"),
        allows_remote=flags["allow_remote"],
    )
    options = RunOptions(
        server=server,
        selection=TestSelection(keyword=flags["keyword"], tags=split_commas(flags["tag"])),
        settings=settings_from_flags(flags),
        restricts_named_calls=bool(flags["tools"]),
        sandbox=flags["sandbox"],
        shard=flags["shard"],
        runs_remotely=bool(flags["temporal"]),
        load=wanted,
    )
    prepared = PreparedRun(paths, options)
    if prepared.notice:
        print_notice(prepared.notice)
    if not flags["temporal"]:
        return publish_report(run_action(prepared.execute), prepared.label, flags)
    require_extra("--temporal", "temporal")
    from mcprig.fleet.connection import count_workers
    from mcprig.fleet.jobs import run_on_workers

    workers = flags["parts"] or run_action(lambda listener, stop: count_workers(flags["temporal"]))
    parts = flags["parts"] or max(1, min(workers, wanted.sessions))
    prepared = PreparedRun(paths, structs.replace(options, load=structs.replace(wanted, parts=parts)))
    server_flags = server_flags_from(flags, urls) if server else None
    on_workers = partial(
        run_on_workers, prepared, server_flags, flags["temporal"], flags["store"], print_notice
    )
    return publish_report(run_action(on_workers), prepared.label, flags)
