"""Serves mcprig's tools with the official SDK. Validates, runs, cancels and logs each call."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from msgspec import Struct

from mcprig.actions.workspaces import WorkspaceService
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, compact, is_integer
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import clip, printable
from mcprig.core.version import VERSION
from mcprig.sandbox.permit import permitting
from mcprig.schemas.walk import possible_types
from mcprig.serve import (
    bench_tools,
    load_tool,
    reading_tools,
    ready_tool,
    spec_tools,
    tdd_tools,
    workspace_tools,
)
from mcprig.serve.overflow import TruncatedResults
from mcprig.serve.summaries import ResultSummary, language_in
from mcprig.serve.tool import BENCH, TDD, TOOLS, ServedTool, ToolCallContext, as_data
from mcprig.store.history import STORAGE_ERRORS
from mcprig.workspaces.project.project import ServedProject
from mcprig.workspaces.settings import WorkspaceSettings

__all__ = [
    "ServeOptions",
    "ToolService",
    "bench_tools",
    "load_tool",
    "reading_tools",
    "ready_tool",
    "spec_tools",
    "tdd_tools",
    "workspace_tools",
]

log = logging.getLogger("mcprig")
_PROGRESS_SECONDS = 0.5
_INSTRUCTIONS = {
    BENCH: "To test an MCP server: check_server needs nothing else; generate_spec drafts tests, run_spec "
    "runs them, and explain_failure says whose fault a failure is. Where advice names a flag, use the "
    "argument for it: timeoutMs for --timeout and --startup-timeout, maxTimeMs for --max-time, tools for "
    "--tools and --allow-tool, env for --env, updateSnapshots for --update-snapshots. The other flags take "
    "the mcprig command.",
    TDD: "To write code test-first: start with run-test, and pass its workspaceId to the other tools. "
    "edit-files changes parts of files, and several files at once. Red tests are a result, not an error.",
}
_WITH_PROJECT = (
    "A new workspace starts with a copy of the files of the project {}, or of those that projectFiles "
    "names, and can import its packages. No edit reaches the project: make it there too once the tests pass."
)


class ServeOptions(Struct, frozen=True, kw_only=True):
    toolsets: tuple[str, ...] = (BENCH, TDD)
    allowed_commands: Sequence[str] | None = None
    requires_sandbox: bool = False
    project: Path | None = None


class ToolService:
    def __init__(self, options: ServeOptions, settings: WorkspaceSettings) -> None:
        self._options = options
        project = ServedProject(options.project) if options.project else None
        self._workspaces = WorkspaceService(settings, project)
        self._truncated_results = TruncatedResults()
        self._language = language_in(os.environ)
        self._tools = {
            name: tool for name, tool in sorted(TOOLS.items()) if set(tool.toolsets) & set(options.toolsets)
        }
        self._running: dict[asyncio.Task[Any], tuple[ServedTool, ToolCallContext]] = {}
        instructions = [_INSTRUCTIONS[name] for name in options.toolsets]
        if project:
            instructions.append(_WITH_PROJECT.format(project.folder))
        self.server: Server[Any] = Server(
            "mcprig",
            version=VERSION,
            instructions=" ".join(instructions),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        if TDD in self._options.toolsets and self._workspaces.settings.cleans_on_start:
            try:
                if deleted := (await self._workspaces.clean(None, None))[0]:
                    log.info("deleted %d workspaces that were past their retention", len(deleted))
            except (UsageError, *STORAGE_ERRORS) as error:
                log.warning("%s", error)
        try:
            yield
        finally:
            for task in self._running:
                self._stop_call(task)
            await asyncio.gather(*self._running, return_exceptions=True)
            await self._workspaces.runs.close()

    async def _list_tools(
        self, context: object, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        if params and params.cursor:
            message = "There is no such cursor: all the tools are on one page."
            raise MCPError(ErrorCode.INVALID_PARAMS, message)
        tools = [types.Tool.model_validate(tool.definition) for tool in self._tools.values()]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := self._tools.get(params.name)) is None:
            name = clip(params.name)
            message = f"There is no tool {name!r}.{did_you_mean(name, self._tools)}"
            raise MCPError(ErrorCode.INVALID_PARAMS, printable(message))
        started, level, outcome = time.monotonic(), logging.INFO, "cancelled"
        try:
            summary, result = await self._run_tool(tool, params.arguments or {}, context)
            outcome = "done"
            return self._success(summary, as_data(result))
        except (UsageError, *STORAGE_ERRORS) as error:
            level, outcome = logging.WARNING, "refused"
            return _failure(str(error))
        except Exception as error:
            level, outcome = logging.ERROR, "failed"
            log.exception("tool=%s", tool.name)
            return _failure(f"mcprig itself failed, with {type(error).__name__}. Its log has the traceback.")
        finally:
            duration_ms = (time.monotonic() - started) * 1000
            log.log(level, "tool=%s outcome=%s duration_ms=%.0f", tool.name, outcome, duration_ms)

    async def _run_tool(
        self, tool: ServedTool, arguments: JsonObject, context: ServerRequestContext[Any]
    ) -> tuple[ResultSummary, Struct]:
        """The tool gets its own task, because the SDK's cancellation would also cancel its clean-up."""
        params = _parse_arguments(tool, arguments)
        call_context = ToolCallContext(self._workspaces, self._truncated_results)
        with permitting(self._options.allowed_commands):
            task = asyncio.ensure_future(tool.run(call_context, params))
        self._running[task] = tool, call_context
        task.add_done_callback(lambda done: (self._running.pop(done), done.cancelled() or done.exception()))
        try:
            for tick in count(1):
                if (await asyncio.wait([task], timeout=_PROGRESS_SECONDS))[0]:
                    break
                await context.session.report_progress(tick, None, printable(clip(call_context.progress)))
        finally:
            if not task.done():
                self._stop_call(task)
        return task.result()

    def _stop_call(self, task: asyncio.Task[Any]) -> None:
        """A bench tool is signalled and not cancelled, so that its run keeps the finished trials."""
        tool, call_context = self._running[task]
        if not call_context.stop.is_set() and BENCH not in tool.toolsets:
            task.cancel()
        call_context.stop.set()

    def _success(self, summary: ResultSummary, result: JsonObject) -> types.CallToolResult:
        result = self._truncated_results.truncate(result)
        if notice := result.get("truncated"):
            summary = summary.followed_by(ResultSummary("cut", id=notice["id"]))
        text = summary.text(self._language)
        content: list[Any] = [types.TextContent(text=part) for part in (printable(text), compact(result))]
        return types.CallToolResult(content=content, structured_content=result)


def _parse_arguments(tool: ServedTool, arguments: JsonObject) -> Any:
    """Null arguments are dropped, because some models send null for an argument that they omit."""
    tool_input = {name: value for name, value in arguments.items() if value is not None}
    known = tool.definition["inputSchema"]["properties"]
    if unknown := next((name for name in tool_input if name not in known), None):
        name, hint = clip(unknown), did_you_mean(clip(unknown), known)
        raise UsageError(f"{tool.name} has no argument {name!r}.{hint} It takes: {', '.join(known)}")
    for name, value in tool_input.items():
        if is_integer(value) and "integer" in possible_types(known[name], tool.definition["inputSchema"]):
            tool_input[name] = int(value)  # JSON Schema counts 10.0 as an integer
    try:
        return msgspec.json.decode(msgspec.json.encode(tool_input), type=tool.input_type)
    except (msgspec.DecodeError, UnicodeError, OverflowError) as error:
        raise UsageError(f"invalid arguments: {error}") from None


def _failure(message: str) -> types.CallToolResult:
    text = printable(clip(message, 8000))
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
