"""What `suggest` and `review` share: a server's tools, and a model to ask about them."""

import asyncio
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any

from mcprig.advice.catalog import Tools
from mcprig.core.catalog import ListKind
from mcprig.core.documents import Inspection
from mcprig.core.evals import EvalOptions, ModelEntry
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import Usage
from mcprig.engine.scheduling import run_in_pool
from mcprig.models.chat import ModelError
from mcprig.models.model import Model
from mcprig.models.structured import UnusableReply
from mcprig.planning.models import ModelSelection
from mcprig.specs.discover import read_spec


class Adviser:
    def __init__(self, options: EvalOptions, known: dict[str, ModelEntry] | None = None) -> None:
        name = next(iter(options.models), None)
        self.selection = ModelSelection(options)
        self.label = self.selection.add(
            name, known or (_project_models() if name and ":" not in name else {})
        )
        self.setup_problem = self.selection.accesses[self.label].setup_problem
        self.spent: list[Usage | None] = []
        self.errors: dict[str, None] = {}
        self._concurrency = options.concurrency
        self._model_pool = self.selection.model_pool()
        self.model: Model = self._model_pool.models[self.label]

    async def ask_all(
        self, questions: Iterable[Coroutine[Any, Any, object]], stop: asyncio.Event | None
    ) -> bool:
        """Returns False if it was stopped. A question that gets no usable answer is noted in `errors`."""

        async def ask(question: Coroutine[Any, Any, object]) -> None:
            try:
                await question
            except (ModelError, UnusableReply) as error:
                self.errors[describe_model_error(self.label, error)] = None

        try:
            return await run_in_pool(questions, ask, self._concurrency, stop)
        finally:
            await self._model_pool.close()


def describe_model_error(model: str, error: ModelError | UnusableReply) -> str:
    if isinstance(error, ModelError):
        problem = f"{error}. {error.fix}"
    else:
        problem = f"its reply cannot be used: {error}. {error.fix or 'Try a stronger model.'}"
    return Redactor({}).text(f"{model}: {problem}")


def tools_in(inspection: Inspection) -> Tools:
    """Returns none if the list broke off, since advice on a part would pass for advice on the whole."""
    if ListKind.TOOLS.method in inspection.incomplete:
        return {}
    return {name: tool for tool in inspection.tools if (name := ListKind.TOOLS.name_of(tool))}


def why_no_tools(inspection: Inspection) -> str:
    if inspection.server and ListKind.TOOLS.method not in inspection.incomplete:
        return "the server lists no tools"
    return "the server's tools could not be read"


def _project_models() -> dict[str, ModelEntry]:
    spec = Path("mcprig.yaml")
    return read_spec(spec).models if spec.is_file() else {}
