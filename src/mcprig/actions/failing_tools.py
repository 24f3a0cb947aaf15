"""Names the tools that gave only errors, since their work was never tested."""

from collections import Counter
from typing import NamedTuple

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Exchange, stderr_in
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.text import one_line, some_of, without_colour
from mcprig.rules.error_texts import is_obstacle
from mcprig.rules.runtime_errors import logged_exception
from mcprig.rules.tool_results import error_text_of

_MAX_WARNINGS = 5
_MIN_TOOLS_WITH_ONE_ERROR = 3


class _Failure(NamedTuple):
    text: str
    is_obstacle: bool


class FailingTools:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._failures: dict[str, _Failure] = {}
        self._succeeded: set[str] = set()

    def add(self, trial: TrialFinished) -> None:
        is_passed = trial.result.verdict is Verdict.PASSED  # a finding tells of the rest
        for record in trial.evidence:
            if not isinstance(record, Exchange) or record.method != "tools/call":
                continue
            if record.intent is not None or not record.subject:
                continue
            if record.succeeded:
                self._succeeded.add(record.subject)
            elif is_passed and record.response and record.subject not in self._failures:
                self._failures[record.subject] = self._failure_of(record, trial)

    def _failure_of(self, exchange: Exchange, trial: TrialFinished) -> _Failure:
        text = error_text_of(exchange) or exchange.outcome
        raised = logged_exception(without_colour(stderr_in(trial.evidence)))
        if raised and text.endswith(exchange.subject or ""):  # the SDK kept the exception's words for its log
            text = raised.line
        shown = one_line(self._redactor.for_reports.text(text), 160)
        return _Failure(shown, is_obstacle(text, exchange.params.get("arguments")))

    def _only_errors(self) -> dict[str, _Failure]:
        if self._succeeded:
            return {name: failure for name, failure in self._failures.items() if name not in self._succeeded}
        # If nothing works, an error that many tools share is an obstacle, whatever its words.
        tools = Counter(self._failures.values())
        return {
            name: _Failure(failure.text, failure.is_obstacle or tools[failure] >= _MIN_TOOLS_WITH_ONE_ERROR)
            for name, failure in self._failures.items()
        }

    def warnings(self, only_obstacles: bool = False) -> list[str]:
        """One for each error, with obstacles first."""
        groups: dict[_Failure, list[str]] = {}
        for name, failure in self._only_errors().items():
            if failure.is_obstacle or not only_obstacles:
                groups.setdefault(failure, []).append(self._redactor.text(name))
        failures = sorted(groups, key=lambda failure: not failure.is_obstacle)
        lines = [_warning(groups[failure], failure) for failure in failures[:_MAX_WARNINGS]]
        if rest := [name for failure in failures[_MAX_WARNINGS:] for name in groups[failure]]:
            lines.append(f"nor did a call of {some_of(rest, 10)} succeed")
        return lines


def _warning(tools: list[str], failure: _Failure) -> str:
    fix = (
        "Give the server the service, key or setting that it lacks"
        if failure.is_obstacle
        else "If the made-up values are why, put real ones into the schema's examples or a spec"
    )
    return f'no call of {some_of(tools, 5)} succeeded: "{failure.text}". {fix}'
