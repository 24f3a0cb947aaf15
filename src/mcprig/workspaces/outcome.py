"""The result that a test runner returns."""

import os
import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct, field, structs

from mcprig.core.jsonvalue import JsonObject
from mcprig.core.workspaces import CodeCoverage, TestOutcome
from mcprig.workspaces.progress import RunnerProgress
from mcprig.workspaces.worker import RunnerProcess, WorkerStopped, WorkerTimedOut

START_SECONDS = 120.0  # for starting and compiling, which a caller's timeout does not count


class RunnerOutput(Struct, kw_only=True):
    succeeded: bool = False
    tests: list[TestOutcome] = []
    coverage: CodeCoverage = field(default_factory=CodeCoverage)
    uncovered: dict[str, list[int]] = {}
    missed: dict[str, int] = {}  # how many of each measure are not covered
    uncompiled: dict[str, str] = {}  # the error of each file that does not compile, tests aside
    problems: list[str] = []
    warnings: list[str] = []
    stopped_with: int | None = None  # the exit code of a pytest that did not run to its end
    shortfalls: list[str] = []  # coverage thresholds that were not met
    config: JsonObject = {}  # what the workspace's own files configure, if that was asked for
    written: dict[str, str] = {}  # snapshots
    output: str = ""


async def outcome_of(worker: RunnerProcess, job: object, timeout: float) -> RunnerOutput:
    """A run that gives no result has failed, whatever its exit status."""
    try:
        response = await worker.receive(START_SECONDS)
        if "outcome" not in response:  # otherwise the runner finished before it needed any code
            worker.send(job)
            worker.progress.restart_clock()
            response = await worker.receive(timeout)
        outcome = msgspec.convert(response.get("outcome"), RunnerOutput)
    except WorkerStopped as stopped:
        outcome = _stopped_early(worker.progress, stopped, timeout)
    except msgspec.ValidationError as error:
        outcome = RunnerOutput(problems=[f"The test process gave a result that cannot be read: {error}."])
    outcome.output = worker.output
    return outcome


def with_forward_slashes(outcome: RunnerOutput, names: Iterable[str], separator: str = os.sep) -> None:
    """Only where a file's name is a place in the code. Elsewhere it may be a value that a test compared."""
    if not (native := {each: name for name in names if (each := name.replace("/", separator)) != name}):
        return
    choices = "|".join(map(re.escape, native))
    place = re.compile(rf'(?:{choices})(?=:\d|: |", line )')

    def mended(text: str) -> str:
        return place.sub(lambda found: native[found[0]], text)

    outcome.tests = [
        structs.replace(test, message=mended(test.message), stack=mended(test.stack))
        for test in outcome.tests
    ]
    outcome.problems, outcome.warnings = [*map(mended, outcome.problems)], [*map(mended, outcome.warnings)]
    outcome.uncompiled = {name: mended(error) for name, error in outcome.uncompiled.items()}


def _stopped_early(progress: RunnerProgress, stopped: WorkerStopped, timeout: float) -> RunnerOutput:
    hung, sentences = [], [f"The test process {stopped}.", progress.describe()]
    if isinstance(stopped, WorkerTimedOut) and not (hung := progress.hung(timeout)):
        sentences.append("No test had run for long enough to be called hung. Raise timeoutMs, or run fewer.")
    return RunnerOutput(tests=progress.finished + hung, problems=[" ".join(filter(None, sentences))])
