"""The tool that says whether a server is ready to be published."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

from msgspec import structs

from mcprig.actions.check import CheckOptions
from mcprig.actions.ready import ready
from mcprig.actions.ready.targets import request_for
from mcprig.core.checklist import Destination
from mcprig.core.target import ServerFlags
from mcprig.serve.bench_tools import CheckInput
from mcprig.serve.connection import open_with_spec
from mcprig.serve.ready_results import ReadyOutput, summarize_readiness
from mcprig.serve.summaries import ResultSummary
from mcprig.serve.tool import BENCH, ToolCallContext, about, tool
from mcprig.specs.discover import read_spec


class ReadyInput(CheckInput, kw_only=True):
    targets: Annotated[
        list[Destination] | None, about("Where it will be published. By default what path or url implies.")
    ] = None
    path: Annotated[str | None, about("The project's folder, or its server.json. By default cwd.")] = None
    bin: Annotated[str | None, about("Which of the package's programs to start, if it has several.")] = None
    apps: Annotated[bool, about("Also show each tool's app in a browser.")] = False
    submission: Annotated[
        str | None, about("A file in which to draft ChatGPT's submission. What is written in it is kept.")
    ] = None


@tool("check_readiness", "Check that a server is ready to publish", BENCH, destructive=True, open_world=True)
async def check_readiness(context: ToolCallContext, params: ReadyInput) -> tuple[ResultSummary, ReadyOutput]:
    """Use this before an MCP server is published, to learn whether its npm or PyPI package starts once it is
    installed, and whether the MCP registry and the directories of Claude and ChatGPT will take it. With no
    command or url it builds a copy of the project, which runs its scripts, and starts the package with args
    and env. It publishes nothing, and stores the run.
    """
    async with AsyncExitStack() as stack:
        server, settings = None, params.settings
        if params.names_a_server or params.spec_path:
            server, settings = await stack.enter_async_context(open_with_spec(context, params))
        path = (
            Path(params.cwd or "", params.path or "") if params.path or (params.cwd and not server) else None
        )
        request = structs.replace(
            request_for(params.targets or (), path, server),
            check=CheckOptions(settings=settings, shows_apps=params.apps, deep=params.deep),
            spec=read_spec(Path(params.cwd or "", params.spec_path))
            if params.spec_path and params.submission
            else None,
            submission=Path(params.cwd or "", params.submission) if params.submission else None,
            launch=ServerFlags(env=params.env_flags),
            program=params.bin,
            arguments=() if server else params.split_args(),
        )
        return summarize_readiness(await ready(request, context.listen, context.stop))
