"""What property tests draw a tool's arguments from, under Hypothesis and under fast-check."""

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.fuzz.random_choices import RandomChoices
from mcprig.schemas.mistakes import mistakes
from mcprig.schemas.validate import Schema
from mcprig.schemas.values import ValueMaker, why_no_arguments


def maker_for(name: str, source: JsonObject, *, valid: bool) -> tuple[ValueMaker, JsonObject]:
    """Also gives valid arguments to fall back on. Without `valid`, some mistake can be made in them."""
    if problem := why_no_arguments(schema := Schema(source)):
        raise UsageError(f"no arguments can be made for {name}: {problem}")
    maker = ValueMaker(schema)
    made = (maker.arguments(RandomChoices(str(seed))) for seed in range(3))
    if not (samples := [as_object(each) for each in made if maker.fits(each)]):
        raise UsageError(f"no arguments could be made for {name}: none that were tried fit its inputSchema")
    for sample in samples:
        if valid or next(mistakes(maker, sample), None):
            return maker, sample
    raise UsageError(f"no invalid arguments can be made for {name}: its inputSchema forbids nothing plain")
