"""The flags of the commands that use a model."""

import math
from typing import Any

import click

from mcprig.cli.options import Flags, PercentType, PositiveNumberType, listed, option, section
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions, ModelEntry, Price, RecordMode

_WHOLE = click.IntRange(1)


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
        type=PercentType(needs_its_sign=True),
    ),
)
MIN_PASS = option("--min-pass", "RATE", "Pass if at least this share of the trials does.", type=PercentType())
CONCURRENCY = option(
    "--concurrency", "N", "How many trials with a model run at once.  [default: 4]", type=_WHOLE
)
MATRIX = (
    option("--models", "A,B", "Names under `models`, or provider:model.", multiple=True),
    option(
        "--agents",
        "A,B",
        "builtin (the default), inspector, chatgpt-emulated, claude-code, codex, pi or manual.",
        multiple=True,
    ),
    option("--runs", "N", "How often each model takes each test.", type=_WHOLE),
    *JUDGE,
    CONCURRENCY,
    option("--system", "TEXT", "The agent's system prompt."),
    option("--max-turns", "N", "The most model calls for one prompt.  [default: 12]", type=_WHOLE),
    option(
        "--tool-search",
        "on|off|both",
        "For claude-code. Both gives two columns.  [default: off]",
        type=click.Choice(["on", "off", "both"]),
    ),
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
    option("--max-total-tokens", "N", "The same, in tokens.", type=_WHOLE),
    option("--price", "IN,OUT", "US dollars for a million tokens.", type=_PriceType()),
    option("--max-output-tokens", "N", "For one reply.  [default: 4096]", type=_WHOLE),
    option("--model-timeout", "SECONDS", "For one reply.  [default: 120]", type=PositiveNumberType()),
    option(
        "--retries", "N", "After HTTP 429 or 5xx, or a lost connection.  [default: 3]", type=click.IntRange(0)
    ),
    option("--rpm", "N", "The most requests a minute, for each model.", type=PositiveNumberType()),
)


def eval_options_from(flags: Flags) -> EvalOptions:
    """Whichever of these flags the command has."""
    if flags.get("record") and flags.get("replay"):
        raise UsageError("give either --record or --replay")
    plain = (
        "runs",
        "judge",
        "threshold",
        "min_pass",
        "max_cost",
        "max_total_tokens",
        "concurrency",
        "system",
        "max_turns",
        "seed",
        "tool_search",
        "agent_timeout",
        "manual_port",
    )
    given: Flags = {name: flags[name] for name in plain if flags.get(name) is not None}
    return EvalOptions(
        models=listed(flags.get("models") or flags.get("model")),
        agents=listed(flags.get("agents")),
        sandboxes_agents=not flags.get("no_sandbox"),
        are_off=flags.get("no_evals", False),
        record_mode=RecordMode.RECORD
        if flags.get("record")
        else RecordMode.REPLAY
        if flags.get("replay")
        else RecordMode.OFF,
        overrides=ModelEntry(
            price=flags["price"],
            max_tokens=flags["max_output_tokens"],
            timeout=flags["model_timeout"],
            retries=flags["retries"],
            requests_per_minute=flags["rpm"],
        ),
        **given,
    )
