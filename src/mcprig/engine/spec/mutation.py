"""`--mutate`: grades a step that passed again, on results that are wrong."""

from itertools import chain, islice

from msgspec import UNSET

from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_object, same
from mcprig.core.regexes import CannotMatch, SharedTimeLimit
from mcprig.core.registry import REGISTRY
from mcprig.core.results import Mutations
from mcprig.core.steps import SUCCESS, Step, WorkbenchStep
from mcprig.engine.failures import StepFailure
from mcprig.matchers import Observed, match
from mcprig.matchers.mutants import mutants, request_mutants
from mcprig.matchers.paths import value_to_save
from mcprig.matchers.workbench import AssertedCall, AssertionUndecided, check_assertions
from mcprig.schemas.validate import Schema

_MAX_MUTANTS = 200  # for one step


def try_mutants(step: Step, observed: Observed, tool: JsonObject, prefix: str, mutations: Mutations) -> None:
    source = as_object(tool.get("outputSchema")) or None
    schema = Schema(source) if source else None

    def is_caught(mutant: Observed) -> bool:
        is_structured = "structuredContent" in (mutant.result or {})
        if is_structured and schema and not schema.problem and schema.violation(mutant.data):
            return True  # as the rules would
        if type(step) is WorkbenchStep:
            failures = check_assertions(step.assertions, AssertedCall(mutant, source))
            if undecided := next((each for each in failures if isinstance(each, AssertionUndecided)), None):
                raise CannotMatch(undecided.message)
            return any(failures) if step.assertions else bool(mutant.error)
        mismatches = match(step.expect or SUCCESS, mutant)
        if mismatches and mismatches[-1].blame is Blame.TEST:
            raise CannotMatch(mismatches[-1].message, mismatches[-1].fix)
        # A later step would be sent another value, and what then happens is not known.
        saves = (same(_saved(path, observed), _saved(path, mutant)) for path in (step.save or {}).values())
        return bool(mismatches) or not all(saves)

    of_requests = request_mutants(observed) if step.expect and step.expect.requests is not UNSET else ()
    with SharedTimeLimit():
        for change, mutant in chain(
            islice(mutants(observed), _MAX_MUTANTS), islice(of_requests, _MAX_MUTANTS)
        ):
            try:
                if not is_caught(mutant):
                    mutations.unnoticed.append(prefix + change)
            except CannotMatch as error:
                message = f"on the mutant with {change}, {error.message}"
                rule = REGISTRY.matchers["paths"].rule
                raise StepFailure.of(rule, message, fix=error.fix, blame=Blame.TEST) from None
            mutations.tried += 1


def _saved(path: str, observed: Observed) -> object:
    return value_to_save(path, observed.text if observed.data is UNSET else observed.data)
