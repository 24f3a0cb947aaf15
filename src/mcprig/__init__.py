"""mcprig: the test bench for MCP servers.

The public surface is the command line, its JSON and the names in `__all__`. Subpackages are internal.

PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mcprig.core.version import VERSION as __version__

if TYPE_CHECKING:
    from mcprig.apps.host import AppCall
    from mcprig.core.catalog import Identity
    from mcprig.core.errors import UsageError
    from mcprig.core.finding import Blame, Finding, Level
    from mcprig.core.results import Verdict
    from mcprig.core.transcript import Judgement, Score, ToolUse, Usage
    from mcprig.testing.apps import App, AppBrowser, BrowserHost
    from mcprig.testing.batches import BatchResult, EvalCase, EvalCaseResult
    from mcprig.testing.client import AsyncClient, Client, connect
    from mcprig.testing.errors import NoVerdict, ServerFault
    from mcprig.testing.eval_result import EvalResult
    from mcprig.testing.evaluator import EvalSession, Evaluator
    from mcprig.testing.expectation import Expectation, containing, expect
    from mcprig.testing.hosts import MockHost
    from mcprig.testing.judging import Judge
    from mcprig.testing.models import ScriptedModel, has_model
    from mcprig.testing.properties import arguments_for, for_all
    from mcprig.testing.results import (
        Message,
        Notification,
        Prompt,
        PromptResult,
        Resource,
        ResourceResult,
        Result,
        Tool,
        ToolCall,
        ToolResult,
    )
    from mcprig.testing.servers import RunningServer, start_server
    from mcprig.testing.suites import Case, CaseResult, Suite, SuiteResult

__all__ = [
    "App",
    "AppBrowser",
    "AppCall",
    "AsyncClient",
    "BatchResult",
    "Blame",
    "BrowserHost",
    "Case",
    "CaseResult",
    "Client",
    "EvalCase",
    "EvalCaseResult",
    "EvalResult",
    "EvalSession",
    "Evaluator",
    "Expectation",
    "Finding",
    "Identity",
    "Judge",
    "Judgement",
    "Level",
    "Message",
    "MockHost",
    "NoVerdict",
    "Notification",
    "Prompt",
    "PromptResult",
    "Resource",
    "ResourceResult",
    "Result",
    "RunningServer",
    "Score",
    "ScriptedModel",
    "ServerFault",
    "Suite",
    "SuiteResult",
    "Tool",
    "ToolCall",
    "ToolResult",
    "ToolUse",
    "Usage",
    "UsageError",
    "Verdict",
    "__version__",
    "arguments_for",
    "connect",
    "containing",
    "expect",
    "for_all",
    "has_model",
    "start_server",
]

# The command line and every pytest run start here, so each name is imported only when it is used.
_HOMES = {
    "apps.host": "AppCall",
    "testing.apps": "App AppBrowser BrowserHost",
    "testing.hosts": "MockHost",
    "core.errors": "UsageError",
    "core.catalog": "Identity",
    "core.finding": "Blame Finding Level",
    "core.results": "Verdict",
    "core.transcript": "Judgement Score ToolUse Usage",
    "testing.batches": "BatchResult EvalCase EvalCaseResult",
    "testing.eval_result": "EvalResult",
    "testing.evaluator": "EvalSession Evaluator",
    "testing.judging": "Judge",
    "testing.models": "ScriptedModel has_model",
    "testing.client": "AsyncClient Client connect",
    "testing.errors": "NoVerdict ServerFault",
    "testing.expectation": "Expectation containing expect",
    "testing.properties": "arguments_for for_all",
    "testing.results": "Message Notification Prompt PromptResult Resource ResourceResult Result "
    "Tool ToolCall ToolResult",
    "testing.servers": "RunningServer start_server",
    "testing.suites": "Case CaseResult Suite SuiteResult",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = value = getattr(import_module(f"mcprig.{module}"), name)
                return value
        raise AttributeError(f"module 'mcprig' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
