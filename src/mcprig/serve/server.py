"""Our tools on the official SDK's server: each call's checks, progress, cancellation, result and log line."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from msgspec import Struct

from mcprig.actions.workspaces import WorkspaceService
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.protocol import ErrorCode
from mcprig.core.text import clip, printable
from mcprig.core.version import VERSION
from mcprig.sandbox.permit import permitting
from mcprig.serve import bench_tools, reading_tools, spec_tools, tdd_tools
from mcprig.serve.overflow import TruncatedResults
from mcprig.serve.summaries import ResultSummary, language_in
from mcprig.serve.tool import BENCH, TDD, TOOLS, CallContext, ServedTool, as_data
from mcprig.store.history import STORAGE_ERRORS
from mcprig.workspaces.settings import WorkspaceSettings

__all__ = ["ServeOptions", "ToolService", "bench_tools", "reading_tools", "spec_tools", "tdd_tools"]

log = logging.getLogger("mcprig")
_PROGRESS_EVERY = 0.5
_INSTRUCTIONS = {
    BENCH: "To test an MCP server: check_server needs nothing else; generate_spec drafts tests, run_spec "
    "runs them, and explain_failure says whose fault a failure is. Where advice names a flag, use the "
    "argument for it: timeoutMs for --timeout and --startup-timeout, maxTimeMs for --max-time, tools for "
    "--tools and --allow-tool, env for --env, updateSnapshots for --update-snapshots. The other flags take "
    "the mcprig command.",
    TDD: "To write code test-first: start with run-test, and pass its workspaceId to the other tools. "
    "Red tests are a result, not an error.",
}


class ServeOptions(Struct, frozen=True, kw_only=True):
    toolsets: tuple[str, ...] = (BENCH, TDD)
    allowed_commands: Sequence[str] | None = None
    requires_sandbox: bool = False


class ToolService:
    def __init__(self, options: ServeOptions, settings: WorkspaceSettings) -> None:
        self._options = options
        self._workshop = WorkspaceService(settings)
        self._overflow = TruncatedResults()
        self._language = language_in(os.environ)
        self._tools = {
            name: tool for name, tool in sorted(TOOLS.items()) if set(tool.toolsets) & set(options.toolsets)
        }
        self._running: dict[asyncio.Task[Any], tuple[ServedTool, CallContext]] = {}
        self.server: Server[Any] = Server(
            "mcprig",
            version=VERSION,
            instructions=" ".join(_INSTRUCTIONS[name] for name in options.toolsets),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        if TDD in self._options.toolsets and self._workshop.settings.cleans_on_start:
            try:
                if deleted := (await self._workshop.clean(None, None))[0]:
                    log.info("deleted %d workspaces that were past their retention", len(deleted))
            except (UsageError, *STORAGE_ERRORS) as error:
                log.warning("%s", error)
        try:
            yield
        finally:
            for task in self._running:
                self._halt(task)
            await asyncio.gather(*self._running, return_exceptions=True)
            await self._workshop.runs.close()

    async def _list_tools(
        self, context: object, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        if params and params.cursor:
            raise MCPError(
                ErrorCode.INVALID_PARAMS, "There is no such cursor: all the tools are on one page."
            )
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(tool.definition) for tool in self._tools.values()]
        )

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := self._tools.get(params.name)) is None:
            raise MCPError(
                ErrorCode.INVALID_PARAMS,
                printable(
                    f"There is no tool {clip(params.name)!r}.{did_you_mean(clip(params.name), self._tools)}"
                ),
            )
        began, level, outcome = time.monotonic(), logging.INFO, "cancelled"
        try:
            summary, result = await self._carry_out(tool, params.arguments or {}, context)
            outcome = "done"
            return self._answer(summary, as_data(result))
        except (UsageError, *STORAGE_ERRORS) as error:
            level, outcome = logging.WARNING, "refused"
            return _failure(str(error))
        except Exception as error:
            level, outcome = logging.ERROR, "failed"
            log.exception("tool=%s", tool.name)
            return _failure(f"mcprig itself failed, with {type(error).__name__}. Its log has the traceback.")
        finally:
            log.log(
                level,
                "tool=%s outcome=%s duration_ms=%.0f",
                tool.name,
                outcome,
                (time.monotonic() - began) * 1000,
            )

    async def _carry_out(
        self, tool: ServedTool, arguments: JsonObject, context: ServerRequestContext[Any]
    ) -> tuple[ResultSummary, Struct]:
        """In a task of its own: the SDK cancels every await of ours, and so would cut the clean-up too."""
        given, call = _checked(tool, arguments), CallContext(self._workshop, self._overflow)
        with permitting(self._options.allowed_commands):
            task: asyncio.Task[tuple[ResultSummary, Struct]] = asyncio.ensure_future(tool.run(call, given))
        self._running[task] = tool, call
        task.add_done_callback(lambda done: (self._running.pop(done), done.cancelled() or done.exception()))
        try:
            for tick in count(1):
                if (await asyncio.wait([task], timeout=_PROGRESS_EVERY))[0]:
                    break
                await context.session.report_progress(tick, None, printable(clip(call.doing)))
        finally:
            if not task.done():
                self._halt(task)
        return task.result()

    def _halt(self, task: asyncio.Task[Any]) -> None:
        """A run of the bench stops by itself, and so keeps what it has finished."""
        tool, call = self._running[task]
        if not call.stop.is_set() and BENCH not in tool.toolsets:
            task.cancel()
        call.stop.set()

    def _answer(self, summary: ResultSummary, result: JsonObject) -> types.CallToolResult:
        result, said = self._overflow.fitted(result), summary.text(self._language)
        if cut := result.get("truncated"):
            said += " " + ResultSummary("cut", id=cut["id"]).text(self._language)
        return types.CallToolResult(
            content=[types.TextContent(text=printable(said)), types.TextContent(text=compact(result))],
            structured_content=result,
        )


def _checked(tool: ServedTool, arguments: JsonObject) -> Any:
    """Some models send null for what they leave out."""
    given = {name: value for name, value in arguments.items() if value is not None}
    known = tool.definition["inputSchema"]["properties"]
    if unknown := next((name for name in given if name not in known), None):
        raise UsageError(
            f"{tool.name} has no argument {clip(unknown)!r}.{did_you_mean(clip(unknown), known)} It "
            f"takes: {', '.join(known)}"
        )
    try:
        return msgspec.json.decode(msgspec.json.encode(given), type=tool.takes)
    except (msgspec.DecodeError, UnicodeError, OverflowError) as error:
        raise UsageError(f"invalid arguments: {error}") from None


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=printable(clip(message, 8000)))], is_error=True
    )
