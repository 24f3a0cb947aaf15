"""The built-in agent, driven from Python."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.evals import AgentSettings, ToolOverrides
from mcprig.core.secrets import Redactor, redactor_for
from mcprig.core.steps import SUCCESS
from mcprig.core.transcript import PromptRound, Usage
from mcprig.engine.evals.drivers import BuiltinDriver
from mcprig.engine.evals.turn import answer_problems, run_prompt
from mcprig.engine.failures import StepFailure
from mcprig.models.chat import AssistantMessage, ChatMessage, UserMessage
from mcprig.rules.agents import diagnostics
from mcprig.specs.eval_keys import merge_tool_overrides
from mcprig.specs.syntax import TestEntry
from mcprig.testing.batches import BatchResult, EvalCase, run_cases
from mcprig.testing.client import AsyncClient, Client
from mcprig.testing.eval_result import EvalResult, conversation_text
from mcprig.testing.jsonable import as_json
from mcprig.testing.judging import Judge
from mcprig.testing.models import ModelName, model_for, validated
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.scope import awaited
from mcprig.wire.interception import ToolInterceptor

__tracebackhide__ = True
AnyClient = Client | AsyncClient
Injections = Mapping[str, str | Mapping[str, Any]]


History = EvalResult | Sequence[Mapping[str, str]] | None


class Evaluator:
    """`settings` are a model's, as under `models` in a spec.

    Each method that starts with `a` is for async code.
    """

    def __init__(
        self,
        server: AnyClient | Mapping[str, AnyClient],
        model: ModelName = None,
        *,
        judge: ModelName = None,
        system: str | None = None,
        max_turns: int = 12,
        tools: Literal["read-only", "run", "none"] = "read-only",
        allow: Sequence[str] = (),
        deny: Sequence[str] = (),
        stubs: Mapping[str, Any] | None = None,
        inject: Injections | None = None,
        seed: int = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        clients = server if isinstance(server, Mapping) else {"default": server}
        if not clients or not all(isinstance(each, Client | AsyncClient) for each in clients.values()):
            raise UsageError(
                "an Evaluator takes a client from `with connect(...)`, or a dict of them by name"
            )
        self._sessions = {name: client._session for name, client in clients.items()}
        self._redactor = redactor_for(session.server for session in self._sessions.values())
        self._model = model_for(model, settings, self)
        self._judge = Judge(judge) if judge else Judge(model, **settings)
        self._settings = AgentSettings(system=system, max_turns=max_turns)
        self._overrides = _merged_overrides(
            ToolOverrides(), tools={"mode": tools, "allow": allow, "deny": deny}, stubs=stubs, inject=inject
        )
        self._seed, self._runs, self._verbose = seed, 0, verbose

    def run(self, prompt: str, *, history: History = None, inject: Injections | None = None) -> EvalResult:
        """`history` is an earlier result, or messages with `role` and `content`."""
        return wait_for(self._run(prompt, history, inject))

    @awaited
    async def arun(
        self, prompt: str, *, history: History = None, inject: Injections | None = None
    ) -> EvalResult:
        return await CallerLoop().wait_for(self._run(prompt, history, inject))

    def session(self) -> "EvalSession":
        return EvalSession(self)

    def run_batch(self, cases: Iterable[EvalCase], *, concurrency: int = 1) -> BatchResult:
        return wait_for(run_cases(list(cases), self._run_case, concurrency))

    @awaited
    async def arun_batch(self, cases: Iterable[EvalCase], *, concurrency: int = 1) -> BatchResult:
        return await CallerLoop().wait_for(run_cases(list(cases), self._run_case, concurrency))

    async def _run_case(self, case: EvalCase) -> EvalResult:
        return await self._run(case.prompt, None, case.inject)

    async def _run(self, prompt: str, history: History, inject: Injections | None) -> EvalResult:
        self._runs += 1
        interceptor = ToolInterceptor(
            _merged_overrides(self._overrides, inject=inject), f"{self._seed} {self._runs}"
        )
        driver = BuiltinDriver(self._settings, interceptor, self._redactor, self._model)
        rounds, driver.agent.messages = _parse_history(history, self._redactor)
        driver.transcript.rounds, earlier = rounds, len(rounds)

        async def turn() -> None:
            sessions = {name: session.live.session for name, session in self._sessions.items()}
            if problems := answer_problems(
                await run_prompt(driver, self._model.label, prompt, sessions, SUCCESS)
            ):
                raise StepFailure(problems)

        first, *others = sessions = list(self._sessions.values())
        for session in sessions:
            session.require_open()
        operation = await first.live.perform(turn, [session.live for session in others])
        transcript = structs.replace(driver.transcript, rounds=rounds[earlier:])
        first.live.report(diagnostics(transcript), operation)
        operation.decide()
        if self._verbose:
            sys.stdout.write(conversation_text(transcript.rounds))
        for session in sessions:
            session.add_to_history(operation)
        for session in sessions:
            session.value_of(operation)
        return EvalResult(driver, self._judge, first.live, operation)


class EvalSession:
    """A conversation: each prompt goes on from the one before."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.results: list[EvalResult] = []

    @property
    def usage(self) -> Usage:
        return Usage.of(result.usage for result in self.results) or Usage()

    def run(self, prompt: str, *, inject: Injections | None = None) -> EvalResult:
        return wait_for(self._run(prompt, inject))

    @awaited
    async def arun(self, prompt: str, *, inject: Injections | None = None) -> EvalResult:
        return await CallerLoop().wait_for(self._run(prompt, inject))

    async def _run(self, prompt: str, inject: Injections | None) -> EvalResult:
        self.results.append(
            await self._evaluator._run(prompt, self.results[-1] if self.results else None, inject)
        )
        return self.results[-1]


def _merged_overrides(below: ToolOverrides, **keys: Any) -> ToolOverrides:
    return merge_tool_overrides(below, validated(as_json(keys), TestEntry, "option"))


def _parse_history(history: History, redactor: Redactor) -> tuple[list[PromptRound], list[ChatMessage]]:
    if isinstance(history, EvalResult):
        return list(history._rounds), list(history._messages)
    rounds: list[PromptRound] = []
    messages: list[ChatMessage] = []
    for message in history or ():
        role, text = message.get("role"), message.get("content")
        if not isinstance(text, str) or not (role == "user" or (role == "assistant" and rounds)):
            raise UsageError(
                'a history is messages such as {"role": "user", "content": "Hi"}, with the user first'
            )
        text = redactor.text(text)
        if role == "user":
            rounds.append(PromptRound(prompt=text))
        else:
            rounds[-1].answer = text
        messages.append(UserMessage(text) if role == "user" else AssistantMessage(text))
    return rounds, messages
