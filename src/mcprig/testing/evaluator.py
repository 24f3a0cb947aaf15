"""The built-in agent, driven from Python."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from typing import Any, Literal, Unpack

from mcprig.agents.builtin import BuiltinAgent, ReplyTruncated
from mcprig.agents.toolbox import Toolbox, ToolProvider
from mcprig.core.catalog import ListKind, no_such_tool
from mcprig.core.errors import UsageError
from mcprig.core.evals import AgentSettings, ToolOverrides
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.secrets import Redactor, redactor_for
from mcprig.core.text import quote, some_of
from mcprig.core.transcript import Judgement, Round, ToolUse, Transcript, Usage
from mcprig.judge.criteria import record_of_conversation
from mcprig.matchers import Observed
from mcprig.matchers.agent import observed_in
from mcprig.models.chat import AssistantMessage, ChatMessage, ModelError, UserMessage
from mcprig.report.console import Console
from mcprig.report.github_log import for_log
from mcprig.report.trial import show_conversation
from mcprig.schemas.cache import SchemaCache
from mcprig.specs.eval_keys import stand_over
from mcprig.specs.syntax import TestEntry
from mcprig.testing.batches import BatchResult, EvalCase, run_cases
from mcprig.testing.client import AsyncClient, Client
from mcprig.testing.conversation import Conversation
from mcprig.testing.errors import NoVerdict
from mcprig.testing.jsonable import as_json
from mcprig.testing.judging import Judge, JudgeOptions
from mcprig.testing.models import ModelName, checked, model_for, raised_for
from mcprig.testing.portal import CallerLoop, wait_for
from mcprig.testing.results import Result
from mcprig.wire.interception import ToolInterceptor

__tracebackhide__ = True
AnyClient = Client | AsyncClient
Injections = Mapping[str, str | Mapping[str, Any]]


class EvalResult(Result):
    """What an agent did about one prompt. Its `text` is the answer."""

    def __init__(self, agent: BuiltinAgent, tools: Iterable[str], judge: Judge, redactor: Redactor) -> None:
        self._rounds, self._messages = list(agent.transcript.rounds), list(agent.messages)
        this = self._rounds[-1]
        super().__init__(observed_in(this), f"ask {quote(this.prompt)}", redactor)
        self._record, self._tools, self._judge = record_of_conversation(self._rounds), frozenset(tools), judge

    @property
    def calls(self) -> list[ToolUse]:
        return self._rounds[-1].calls

    @property
    def usage(self) -> Usage:
        return Usage.of(turn.usage for turn in self._rounds[-1].turns) or Usage()

    def judge(self, rubric: str | None = None, **judging: Unpack[JudgeOptions]) -> Judgement:
        return self._judge.evaluate(self, rubric, **judging)

    async def ajudge(self, rubric: str | None = None, **judging: Unpack[JudgeOptions]) -> Judgement:
        return await self._judge.aevaluate(self, rubric, **judging)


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
        self._conversations = {name: client._conversation for name, client in clients.items()}
        self._redactor = redactor_for(each.server for each in self._conversations.values())
        self._model = model_for(model, settings, self)
        self._judge = Judge(judge) if judge else Judge(model, **settings)
        self._settings = AgentSettings(system=system, max_turns=max_turns)
        self._stand = _laid_over(
            ToolOverrides(), tools={"mode": tools, "allow": allow, "deny": deny}, stubs=stubs, inject=inject
        )
        self._seed, self._runs, self._verbose = seed, 0, verbose
        self._schemas = SchemaCache()

    def run(self, prompt: str, *, history: History = None, inject: Injections | None = None) -> EvalResult:
        """`history` is an earlier result, or messages with `role` and `content`."""
        return wait_for(self._run(prompt, history, inject))

    async def arun(
        self, prompt: str, *, history: History = None, inject: Injections | None = None
    ) -> EvalResult:
        return await CallerLoop().wait_for(self._run(prompt, history, inject))

    def session(self) -> "EvalSession":
        return EvalSession(self)

    def run_batch(self, cases: Iterable[EvalCase], *, concurrency: int = 1) -> BatchResult:
        return wait_for(run_cases(list(cases), self._run_case, concurrency))

    async def arun_batch(self, cases: Iterable[EvalCase], *, concurrency: int = 1) -> BatchResult:
        return await CallerLoop().wait_for(run_cases(list(cases), self._run_case, concurrency))

    async def _run_case(self, case: EvalCase) -> EvalResult:
        return await self._run(case.prompt, None, case.inject)

    async def _run(self, prompt: str, history: History, inject: Injections | None) -> EvalResult:
        self._runs += 1
        stand_in = ToolInterceptor(_laid_over(self._stand, inject=inject), f"{self._seed} {self._runs}")
        sources = {name: await _source(each) for name, each in self._conversations.items()}
        toolbox = Toolbox(sources, stand_in, self._redactor, self._schemas, prefixed=False)
        defined = toolbox.definitions()
        for name in (*stand_in.stand.stubs, *stand_in.stand.inject):
            if name not in defined:
                raise UsageError(no_such_tool(name, defined))
        agent = BuiltinAgent(self._model, self._settings, self._redactor)
        agent.transcript.rounds, agent.messages = _earlier(history, self._redactor)
        try:
            this = await agent.ask(prompt, toolbox)
        except ModelError as failure:
            raise raised_for(failure, self._model) from None
        except ReplyTruncated:
            raise NoVerdict(
                "the model's reply was cut at the limit on its output. Raise max_tokens."
            ) from None
        finally:
            if self._verbose:
                show_conversation(
                    Console(shown := StringIO()), Transcript(rounds=agent.transcript.rounds[-1:])
                )
                sys.stdout.write(for_log(shown.getvalue()))
        if this.answer is None:
            raise AssertionError(
                f"the agent had no answer after {len(this.turns)} turns, and called "
                f"{some_of([use.name for use in this.calls])}"
            )
        return EvalResult(agent, defined, self._judge, self._redactor)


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

    async def arun(self, prompt: str, *, inject: Injections | None = None) -> EvalResult:
        return await CallerLoop().wait_for(self._run(prompt, inject))

    async def _run(self, prompt: str, inject: Injections | None) -> EvalResult:
        self.results.append(
            await self._evaluator._run(prompt, self.results[-1] if self.results else None, inject)
        )
        return self.results[-1]


def _laid_over(below: ToolOverrides, **keys: Any) -> ToolOverrides:
    return stand_over(below, checked(as_json(keys), TestEntry, "option"))


async def _source(conversation: Conversation) -> ToolProvider:
    async def call(name: str, arguments: JsonObject) -> Observed:
        return (await conversation.call(name, arguments, {}, None))._observed

    tools = await conversation.listed(ListKind.TOOLS)
    return ToolProvider(
        tools=tools,
        instructions=conversation.identity.instructions,
        revision=conversation.identity.protocol,
        call=call,
    )


def _earlier(history: History, redactor: Redactor) -> tuple[list[Round], list[ChatMessage]]:
    if isinstance(history, EvalResult):
        return list(history._rounds), list(history._messages)
    rounds: list[Round] = []
    messages: list[ChatMessage] = []
    for message in history or ():
        role, text = message.get("role"), message.get("content")
        if not isinstance(text, str) or not (role == "user" or (role == "assistant" and rounds)):
            raise UsageError(
                'a history is messages such as {"role": "user", "content": "Hi"}, with the user first'
            )
        text = redactor.text(text)
        if role == "user":
            rounds.append(Round(prompt=text))
        else:
            rounds[-1].answer = text
        messages.append(UserMessage(text) if role == "user" else AssistantMessage(text))
    return rounds, messages
