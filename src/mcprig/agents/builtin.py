"""The built-in agent: ask the model, make the calls that it asks for, and go on until it answers."""

from mcprig.agents.toolbox import Toolbox
from mcprig.core.evals import AgentSettings
from mcprig.core.secrets import Redactor
from mcprig.core.transcript import ModelTurn, PromptRound, Transcript
from mcprig.models.chat import ChatMessage, ChatModel, ChatRequest, Cutoff, ToolMessage, UserMessage


class ReplyTruncated(Exception):
    """The model's reply is not whole, so what it meant to do is unknown."""

    def __init__(self, cutoff: Cutoff) -> None:
        super().__init__(f"the model's reply {cutoff.message}")
        self.fix = cutoff.fix


class BuiltinAgent:
    def __init__(self, model: ChatModel, settings: AgentSettings, redactor: Redactor) -> None:
        self._model = model
        self._settings = settings
        self._redactor = redactor
        self.messages: list[ChatMessage] = []
        self.transcript = Transcript()

    async def ask(self, prompt: str, toolbox: Toolbox) -> PromptRound:
        """Continues the conversation. The round has no answer if the turns ran out."""
        redact, transcript, tools = self._redactor.text, self.transcript, toolbox.tools_for_model
        system_parts = [redact(self._settings.system or ""), *toolbox.instructions]
        transcript.system = "\n\n".join(filter(None, system_parts))
        transcript.renamed |= toolbox.renamed
        transcript.rounds.append(current := PromptRound(prompt=redact(prompt)))
        self.messages.append(UserMessage(current.prompt))
        for _ in range(self._settings.max_turns):
            chat = ChatRequest(system=transcript.system, messages=list(self.messages), tools=tools)
            completion = await self._model.complete(chat)
            message, duration_ms = completion.message, round(completion.seconds * 1000, 3)
            turn = ModelTurn(text=redact(message.text), usage=completion.usage, duration_ms=duration_ms)
            current.turns.append(turn)
            if completion.cutoff:
                raise ReplyTruncated(completion.cutoff)
            for number, request in enumerate(message.tool_calls):
                request.id = request.id or f"call_{len(self.messages)}_{number}"
            self.messages.append(message)
            if not message.tool_calls:
                current.answer = turn.text
                break
            for request in message.tool_calls:
                use = await toolbox.use(request, turn.calls)
                self.messages.append(ToolMessage(request.id, use.result, use.is_error))
        return current
