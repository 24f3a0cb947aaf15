"""Computes what tokens cost, from the configured price or else from genai-prices."""

from mcprig.core.jsonvalue import compact
from mcprig.core.transcript import Usage
from mcprig.models.chat import AssistantMessage, ChatMessage, ChatRequest, UserMessage
from mcprig.models.providers import ModelAccess
from mcprig.schemas.tokens import estimate_tokens


def cost_of(usage: Usage, access: ModelAccess) -> float | None:
    """Returns None if the price is not known."""
    cache_read, cache_write = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    if price := access.price:
        uncached = max(0, usage.input_tokens - cache_read - cache_write) * price.input
        cached = sum(
            tokens * (price.input if rate is None else rate)
            for tokens, rate in ((cache_read, price.cache_read), (cache_write, price.cache_write))
        )
        return round((uncached + cached + usage.output_tokens * price.output) / 1e6, 10)
    if not access.priced_as:
        return None
    try:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )
        return float(genai_prices.calc_price(counts, access.model, provider_id=access.priced_as).total_price)
    except (ImportError, LookupError, ValueError):
        return None


def estimate_input_tokens(request: ChatRequest) -> int:
    messages = list(map(_content, request.messages))
    return estimate_tokens(compact([request.system, request.tools, messages, request.schema]))


def _content(message: ChatMessage) -> object:
    if isinstance(message, AssistantMessage):
        return message.text, message.tool_calls
    return message.whole_text if isinstance(message, UserMessage) else message.text
