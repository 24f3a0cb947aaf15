"""The tests of a load that has no spec: one call of each tool that may run."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from mcprig.core.catalog import ListKind
from mcprig.core.load import LoadSettings
from mcprig.core.plan import TestCase
from mcprig.core.steps import Step
from mcprig.core.templates import TRIAL_ID, escaped
from mcprig.engine.server_session import ServerSession
from mcprig.probes import ProbeContext
from mcprig.probes.ordinary import arguments_for


def tool_tests(session: ServerSession, load: LoadSettings) -> Iterator[TestCase]:
    """A tool that may not run gives a test that is skipped."""
    run = session.run
    context = ProbeContext(session, run.plan, run.rule_states[session.name], run.browser)
    for index, (name, tool) in enumerate(session.catalog.named(ListKind.TOOLS).items()):
        if load.tool_globs and not any(glob == name or fnmatchcase(name, glob) for glob in load.tool_globs):
            continue
        given = load.arguments
        arguments = arguments_for(context, tool) if given is None else context.refusal(tool) or given
        skip = arguments if isinstance(arguments, str) else None
        has_references = given is not None and f"${{{TRIAL_ID}}}" in repr(given)
        step = Step(call=escaped(name) if has_references else name, arguments={} if skip else arguments)
        title = f"call {name}"
        yield TestCase(
            id=title, name=title, line=0, index=index, steps=[step], skip=skip, has_references=has_references
        )
