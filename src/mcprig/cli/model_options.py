"""The flags of the commands that use a model."""

import math
from typing import Any

import click

from mcprig.cli.flags import Flags, split_commas
from mcprig.cli.options import PercentType, PositiveNumberType, choice, integer, option, section
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions, ModelEntry, Price, RecordMode


class _PriceType(click.ParamType[Price]):
    name = "price"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Price:
        rates = [click.FLOAT.convert(part, param, ctx) for part in value.split(",")]
        if len(rates) != 2 or not all(0 <= rate < math.inf for rate in rates):
            self.fail(f"{value} is not two prices, such as 0.25,2.", param, ctx)
        return Price(input=rates[0], output=rates[1])


MODEL = option("--model", "MODEL", "provider:model.  [default: MCPRIG_MODEL, or by the keys that are set]")
JUDGE = (
    option("--judge", "MODEL", "Who grades rubrics.  [default: the agent's model]"),
    option(
        "--threshold",
        "SCORE",
        "The least score that passes.  [default: 0.7]",
        type=PercentType(needs_percent_sign=True),
    ),
)
MIN_PASS = option("--min-pass", "RATE", "Pass if at least this share of the trials does.", type=PercentType())
CONCURRENCY = integer("--concurrency", "How many trials with a model run at once.  [default: 4]")
MATRIX = (
    option("--models", "A,B", "Names under `models`, or provider:model.", multiple=True),
    option(
        "--agents",
        "A,B",
        "builtin (the default), inspector, chatgpt-emulated, claude-emulated, claude-code, codex, pi or "
        "manual.",
        multiple=True,
    ),
    integer("--runs", "How often each model takes each test."),
    *JUDGE,
    CONCURRENCY,
    option("--system", "TEXT", "The agent's system prompt."),
    integer("--max-turns", "The most model calls for one prompt.  [default: 12]"),
    choice("--tool-search", "on|off|both", "For claude-code. Both gives two columns.  [default: off]"),
    option(
        "--agent-timeout",
        "SECONDS",
        "For an agent CLI's whole trial.  [default: 600]",
        type=PositiveNumberType(),
    ),
    option("--no-sandbox", None, "Run agent CLIs unconfined, with their own shell and file tools off."),
    option("--seed", "N", "Decides which calls get an injected error.", type=int),
)
spending_options = section(
    "Calls to a model",
    option(
        "--max-cost", "USD", "Start no call that could take the cost past this.", type=PositiveNumberType()
    ),
    integer("--max-total-tokens", "The same, in tokens."),
    option("--price", "IN,OUT", "US dollars for a million tokens.", type=_PriceType()),
    integer("--max-output-tokens", "For one reply.  [default: 4096]"),
    option("--model-timeout", "SECONDS", "For one reply.  [default: 120]", type=PositiveNumberType()),
    integer("--retries", "After HTTP 429 or 5xx, or a lost connection.  [default: 3]", minimum=0),
    option("--rpm", "N", "The most requests a minute, for each model.", type=PositiveNumberType()),
)


def eval_options_from(flags: Flags) -> EvalOptions:
    """A flag that the command does not have keeps its default."""
    if flags.get("record") and flags.get("replay"):
        raise UsageError("give either --record or --replay")
    record_mode = RecordMode.RECORD if flags.get("record") else RecordMode.OFF
    # Most flags are named after their fields. The lists are split below.
    fields = set(EvalOptions.__struct_fields__) - {"models", "agents"}
    given: Flags = {name: flags[name] for name in fields if flags.get(name) is not None}
    return EvalOptions(
        models=split_commas(flags.get("models") or flags.get("model")),
        agents=split_commas(flags.get("agents")),
        sandboxes_agents=not flags.get("no_sandbox"),
        is_disabled=flags.get("no_evals", False),
        record_mode=RecordMode.REPLAY if flags.get("replay") else record_mode,
        overrides=ModelEntry(
            price=flags["price"],
            max_tokens=flags["max_output_tokens"],
            timeout=flags["model_timeout"],
            retries=flags["retries"],
            requests_per_minute=flags["rpm"],
        ),
        **given,
    )
