"""The built-in agent: ask the model, make the calls that it asks for, and go on until it answers."""

from time import monotonic

from mcprig.agents.toolbox import Toolbox
from mcprig.core.evals import AgentSettings
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import Round, Transcript, Turn
from mcprig.models.chat import ChatMessage, ChatModel, ChatRequest, ToolMessage, UserMessage


class ReplyTruncated(Exception):
    """The model reached the limit on its output, so what it meant to do is not known."""


class BuiltinAgent:
    def __init__(self, model: ChatModel, settings: AgentSettings, redactor: Redactor) -> None:
        self._model = model
        self._settings = settings
        self._redactor = redactor
        self.messages: list[ChatMessage] = []
        self.transcript = Transcript()

    async def ask(self, prompt: str, toolbox: Toolbox) -> Round:
        """Goes on from any earlier prompt. The round has no answer if the turns ran out."""
        redact, transcript, offers = self._redactor.text, self.transcript, toolbox.offers
        transcript.system = "\n\n".join(
            filter(None, [redact(self._settings.system or ""), *toolbox.instructions])
        )
        transcript.renamed |= toolbox.renamed
        transcript.rounds.append(this := Round(prompt=redact(prompt)))
        self.messages.append(UserMessage(this.prompt))
        for _ in range(self._settings.max_turns):
            began = monotonic()
            completion = await self._model.complete(
                ChatRequest(system=transcript.system, messages=list(self.messages), tools=offers)
            )
            said = completion.message
            turn = Turn(
                text=redact(said.text),
                usage=completion.usage,
                duration_ms=round((monotonic() - began) * 1000, 3),
            )
            this.turns.append(turn)
            if completion.is_truncated:
                raise ReplyTruncated
            for number, wish in enumerate(said.tool_calls):
                wish.id = wish.id or f"call_{len(self.messages)}_{number}"
            self.messages.append(said)
            if not said.tool_calls:
                this.answer = turn.text
                break
            for wish in said.tool_calls:
                use = await toolbox.use(wish, turn.calls)
                self.messages.append(ToolMessage(wish.id, use.result, use.is_error))
        return this
