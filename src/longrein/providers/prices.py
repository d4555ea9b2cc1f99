"""What a model costs and how much it can hold: from the user's config, else from genai-prices."""

from functools import cache

lazy import genai_prices
lazy from genai_prices.types import PriceCalculation

from longrein.core.contract import Model
from longrein.core.events import Usage

_LISTED_AS = {"gemini": "google", "chat": "openai"}


def cost(model: Model, usage: Usage) -> float | None:
    """US dollars, or None where nobody knows the price."""
    if price := model.config.price:
        return (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6
    return float(_calculate(model.name, usage).total_price) if _listed(model.name) else None


def context_tokens(model: Model) -> int | None:
    return model.config.context_tokens or (listed.model.context_window if (listed := _listed(model.name)) else None)


@cache
def _listed(name: str) -> PriceCalculation | None:
    try:
        return _calculate(name, Usage(1, 1))
    except LookupError:
        return None


def _calculate(name: str, usage: Usage) -> PriceCalculation:
    provider, _, id = name.partition("/")
    counts = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, usage.cache_read_tokens + usage.cache_write_tokens),
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    return genai_prices.calc_price(counts, id, provider_id=_LISTED_AS.get(provider, provider))
