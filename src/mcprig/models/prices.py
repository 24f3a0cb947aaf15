"""What tokens cost: by the price that was given, or else by genai-prices."""

from mcprig.core.jsonvalue import compact
from mcprig.core.transcript import Usage
from mcprig.models.chat import AssistantMessage, ChatRequest
from mcprig.models.providers import ModelAccess
from mcprig.schemas.tokens import estimate_tokens


def cost_of(usage: Usage, access: ModelAccess) -> float | None:
    """None if the price is not known."""
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    if price := access.price:
        fresh = max(0, usage.input_tokens - read - written) * price.input
        cached = sum(
            tokens * (price.input if rate is None else rate)
            for tokens, rate in ((read, price.cache_read), (written, price.cache_write))
        )
        return round((fresh + cached + usage.output_tokens * price.output) / 1e6, 10)
    if not access.priced_as:
        return None
    try:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        return float(genai_prices.calc_price(counts, access.model, provider_id=access.priced_as).total_price)
    except (ImportError, LookupError, ValueError):
        return None


def tokens_in(request: ChatRequest) -> int:
    """An estimate."""
    messages = [
        (each.text, each.wishes) if isinstance(each, AssistantMessage) else each.text
        for each in request.messages
    ]
    return estimate_tokens(compact([request.system, request.tools, messages, request.schema]))
