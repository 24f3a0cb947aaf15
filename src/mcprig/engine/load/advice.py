"""What a load can add to the fixes of a test's findings."""

from mcprig.core.finding import Blame
from mcprig.engine.load.repeated_test import RepeatedTest
from mcprig.engine.load.state import LoadState
from mcprig.rules.startup import SERVER_STARTS

_ONE_PROCESS = (
    "It started once, and on stdio each session is a process of its own. Look for a lock, a port or a file "
    "that only one can have. If only one may run, use --sessions 1."
)
_ONE_SESSION = (
    "It opened a session before the load. Look for a limit on sessions, connections or workers. "
    "If it is only slow, raise --timeout."
)
_OWN_NAMES = "Put ${trial.id} in what the tests create, or undo it in a `teardown`."
_FIXED_ID = "${trial.id} is the same in each run, since the file's setup or its cassette needs that."


def advise(test: RepeatedTest, state: LoadState) -> None:
    for finding in test.findings:
        if finding.rule == SERVER_STARTS.id:
            is_shared = any(session.name == finding.server for session in state.shared)
            finding.fix = _ONE_SESSION if is_shared else _ONE_PROCESS
    keeps_runs_apart = test.uses_trial_id and state.varies_trial_id
    if keeps_runs_apart or not (state.share.has_spec and state.writers and test.passes):
        return
    remedy = _FIXED_ID if test.uses_trial_id else _OWN_NAMES
    once_for_each_server = 1 if state.shared else state.share.sessions
    for finding in test.missed_expectations:
        if test.passes == once_for_each_server < test.failures:
            finding.blame = Blame.TEST
            finding.fix = f"It passes only once on each server, so it meets what it wrote before. {remedy}"
        else:
            finding.fix += (
                f" If it passes with --sessions 1, the sessions may meet each other's writes. {remedy}"
            )
