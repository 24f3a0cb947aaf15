"""`--mutate`: grades a step that passed again, on results that are wrong."""

from itertools import islice

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, as_object, same
from mcprig.core.results import Mutations
from mcprig.core.steps import SUCCESS, Step, WorkbenchStep
from mcprig.matchers import Observed, judge
from mcprig.matchers.mutants import mutants
from mcprig.matchers.paths import pick
from mcprig.matchers.workbench import Call, judge_assertions
from mcprig.schemas.validate import Schema

_MOST_FOR_A_STEP = 200


def try_mutants(step: Step, observed: Observed, tool: JsonObject, prefix: str, into: Mutations) -> None:
    source = as_object(tool.get("outputSchema")) or None
    schema = Schema(source) if source else None

    def notices(mutant: Observed) -> bool:
        if (
            schema
            and not schema.problem
            and "structuredContent" in (mutant.result or {})
            and schema.violation(mutant.data)
        ):
            return True  # as the rules would
        if type(step) is WorkbenchStep:
            return (
                any(judge_assertions(step.assertions, Call(mutant, source)))
                if step.assertions
                else bool(mutant.error)
            )
        # A later step would be sent another value, and what then happens is not known.
        saves = (same(_saved(path, observed), _saved(path, mutant)) for path in (step.save or {}).values())
        return bool(judge(step.expect or SUCCESS, mutant)) or not all(saves)

    for what, mutant in islice(mutants(observed), _MOST_FOR_A_STEP):
        into.tried += 1
        into.unnoticed += [] if notices(mutant) else [prefix + what]


def _saved(path: str, observed: Observed) -> object:
    return pick(path, observed.text if observed.data is UNSET else observed.data)
