"""Check that MAX_USD_PER_DAY can cap what the operator expects it to."""

from collections.abc import Iterator

from lib.base.check_lines import CheckLine, ok, problem, unknown
from lib.base.usage import dollars
from lib.config.endpoint import PREFIX
from lib.config.models import ModelSettings

_NAME = "money cap"


def spending_lines(model: ModelSettings, has_memory: bool) -> Iterator[CheckLine]:
    if model.usd_per_day is None:
        return
    if not model.usd_per_day:
        yield ok(_NAME, "MAX_USD_PER_DAY is 0, so no model is asked. For no cap, unset it.")
        return
    doubts = list(_doubts(model, has_memory))
    yield from doubts or [
        ok(_NAME, f"no call starts once a UTC day has cost {dollars(model.usd_per_day)}")
    ]


def _doubts(model: ModelSettings, has_memory: bool) -> Iterator[CheckLine]:
    if not has_memory:
        yield problem(
            _NAME,
            "With no memory, MAX_USD_PER_DAY counts for one run only, and each run may spend it "
            "again. Set AGENTS_DB_URL, or unset the cap.",
        )
    if not any(name.startswith(PREFIX) for name in model.names.values()):
        return
    endpoint = model.endpoint
    if not endpoint.input_price and not endpoint.output_price:
        yield unknown(
            _NAME,
            "Unless the endpoint reports each call's cost, as OpenRouter does, its calls count as "
            "free and MAX_USD_PER_DAY never stops them. Set LLM_INPUT_PRICE and LLM_OUTPUT_PRICE.",
        )
    elif not endpoint.input_price or not endpoint.output_price:
        side = "output" if endpoint.input_price else "input"
        yield unknown(
            _NAME,
            f"MAX_USD_PER_DAY counts the endpoint's {side} tokens as free. Unless they are, set "
            f"LLM_{side.upper()}_PRICE.",
        )
