"""The tests of a load that has no spec: one call of each tool that may run."""

from collections.abc import Iterator

import msgspec

from mcprig.core.catalog import ListKind
from mcprig.core.evidence import Exchange
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.load import LoadSettings
from mcprig.core.plan import TestCase, is_selected
from mcprig.core.protocol import ErrorCode
from mcprig.core.steps import Step
from mcprig.core.templates import TRIAL_ID, escaped
from mcprig.core.text import one_line
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.results import TestAttempt
from mcprig.probes import ProbeContext
from mcprig.probes.ordinary import arguments_for
from mcprig.probes.samples import marked
from mcprig.rules.tool_results import error_text_of

_REFERENCE = f"${{{TRIAL_ID}}}"
_SOME_TRIAL_ID = "t0a1b2c3d4e5f6a7"


def tool_tests(session: ServerSession, load: LoadSettings) -> Iterator[TestCase]:
    """A tool that may not run gives a test that is skipped."""
    run = session.run
    context = ProbeContext(session, run.plan, run.rule_states[session.name], run.browser)
    for index, (name, tool) in enumerate(session.catalog.named(ListKind.TOOLS).items()):
        if not is_selected(name, load.tool_globs):
            continue
        case = TestCase(id=f"call {name}", name=f"call {name}", line=0, index=index, steps=[Step(call=name)])
        if isinstance(arguments := _arguments(context, tool, load.arguments), str):
            case.skip = arguments
        else:
            case.steps = [Step(call=escaped(name), arguments=arguments)]
            case.has_references = "${" in compact([name, arguments])
        yield case


def _arguments(context: ProbeContext, tool: JsonObject, given: JsonObject | None) -> JsonObject | str:
    """As a spec would have them, or else why the tool is not called. Only `${trial.id}` is a reference."""
    if given is not None:
        return context.refusal(tool) or _with_reference(escaped(given), escaped(_REFERENCE))
    if isinstance(made_up := arguments_for(context, tool), str):
        return made_up
    return _with_reference(
        escaped(marked(made_up, context.input_schema(tool), _SOME_TRIAL_ID)), _SOME_TRIAL_ID
    )


def _with_reference(arguments: JsonObject, text: str) -> JsonObject:
    return msgspec.json.decode(compact(arguments).replace(text, _REFERENCE), type=JsonObject)


def refusal_in(attempt: TestAttempt) -> str | None:
    """What a tool said against its arguments. An error that tells of a broken server is no refusal."""
    failure = attempt.errors[0][0] if attempt.errors else None
    call = next((each for each in reversed(attempt.records) if type(each) is Exchange and each.subject), None)
    if not (isinstance(failure, StepFailure) and call) or failure.shows_a_broken_server:
        return None
    if call.code == ErrorCode.INTERNAL_ERROR or (call.status or 0) > 400:
        return None
    return one_line(error_text_of(call)) or call.outcome
