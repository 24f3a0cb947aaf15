"""The methods of property tests: a tool's arguments from a seed, and simpler ones."""

from typing import NamedTuple

from mcprig.bridge.scopes import FileScope
from mcprig.core.jsonvalue import JsonObject
from mcprig.fuzz.random_choices import RandomChoices
from mcprig.fuzz.shrinking import Shrinker
from mcprig.schemas.mistakes import mistakes
from mcprig.schemas.values import ValueMaker
from mcprig.testing.tool_arguments import maker_for

METHODS = ("create", "draw", "simpler")
_MAX_SIMPLER = 500


class ArgumentSource(NamedTuple):
    maker: ValueMaker
    sample: JsonObject
    valid: bool


def create(scope: FileScope, name: str, schema: JsonObject, valid: bool) -> int:
    return scope.keep(ArgumentSource(*maker_for(name, schema, valid=valid), valid))


def draw(scope: FileScope, source: int, seed: int) -> JsonObject:
    maker, sample, valid = scope.find(source, ArgumentSource)
    made = maker.arguments(choices := RandomChoices(str(seed)))
    if valid:
        return sample if made is None else made
    base = made if made is not None and next(mistakes(maker, made), None) else sample
    return choices.random.choice(list(mistakes(maker, base))).apply_to(base)


async def simpler(scope: FileScope, source: int, arguments: JsonObject) -> list[JsonObject]:
    """Each is one step of the fuzzer's shrinking away, and still fits the schema, or still breaks it."""
    maker, _, valid = scope.find(source, ArgumentSource)
    found: list[JsonObject] = []

    async def collect(candidate: JsonObject) -> bool:
        if len(found) < _MAX_SIMPLER and (
            maker.fits(candidate) if valid else maker.schema.violation(candidate)
        ):
            found.append(candidate)
        return False

    await Shrinker(arguments, {}, collect).shrink()
    return found
