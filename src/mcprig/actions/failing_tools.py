"""Names the tools that gave only errors, since their work was never tested."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from mcprig.core.events import TrialFinished
from mcprig.core.evidence import Exchange, stderr_in
from mcprig.core.results import Verdict
from mcprig.core.secrets import Redactor
from mcprig.core.text import one_line, some_of, without_colour
from mcprig.core.upstream_evidence import OutboundRecord, is_injected_fault, lacks_an_answer
from mcprig.rules.error_texts import is_obstacle
from mcprig.rules.fuzzing import NO_INTERNAL_ERROR
from mcprig.rules.runtime_errors import hides_its_cause, logged_exception
from mcprig.rules.tool_results import error_text_of

_MAX_WARNINGS = 5
_MIN_TOOLS_WITH_ONE_ERROR = 3
_OBSTACLE = "Give the server the service, key or setting that it lacks"
_NO_VALUES = "It was sent no values, so see to what the error says"
_UNCAUGHT = (
    "It raised an exception, whose words a model is not told. Mend the tool or, "
    "if the made-up values are why, refuse them with a ToolError"
)
_MADE_UP_VALUES = "If the made-up values are why, put real ones into the schema's examples or a spec"


class _Failure(NamedTuple):
    text: str
    is_obstacle: bool
    is_unreported_exception: bool


class FailingTools:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._failures: dict[str, _Failure] = {}
        self._succeeded: set[str] = set()
        self._given_values: set[str] = set()
        self._had_no_api: set[str | None] = set()  # the report says that once, for all of them

    def add(self, trial: TrialFinished) -> None:
        is_passed = trial.result.verdict is Verdict.PASSED  # a finding tells of the rest
        outbound = (each for each in trial.evidence if isinstance(each, OutboundRecord))
        self._had_no_api.update(each.tool for each in outbound if lacks_an_answer(each))
        under_a_fault = {each.call for each in trial.evidence if is_injected_fault(each)}
        for record in trial.evidence:
            if not isinstance(record, Exchange) or record.method != "tools/call":
                continue
            if (
                record.intent is not None
                or not record.subject
                or record.call in under_a_fault
                or (record.goes_on and not record.succeeded)
            ):
                continue
            if record.params.get("arguments"):
                self._given_values.add(record.subject)
            if record.succeeded:
                self._succeeded.add(record.subject)
            elif is_passed and record.response and record.subject not in self._failures:
                self._failures[record.subject] = self._failure_of(record, trial)

    def _failure_of(self, exchange: Exchange, trial: TrialFinished) -> _Failure:
        text = error_text_of(exchange) or exchange.outcome
        is_reported = any(finding.rule == NO_INTERNAL_ERROR.id for finding in trial.findings)
        is_unreported_exception = hides_its_cause(text) and not is_reported
        raised = logged_exception(without_colour(stderr_in(trial.evidence)))
        if raised and text.endswith(exchange.subject or ""):  # the SDK kept the exception's words for its log
            text = raised.line
        shown = one_line(self._redactor.for_reports.text(text), 160)
        return _Failure(shown, is_obstacle(text, exchange.params.get("arguments")), is_unreported_exception)

    def _only_errors(self) -> dict[str, _Failure]:
        if self._succeeded:
            return {name: failure for name, failure in self._failures.items() if name not in self._succeeded}
        # If nothing works, an error that many tools share is an obstacle, whatever its words.
        tools = Counter(self._failures.values())
        return {
            name: failure._replace(is_obstacle=True)
            if tools[failure] >= _MIN_TOOLS_WITH_ONE_ERROR
            else failure
            for name, failure in self._failures.items()
        }

    def _fix_for(self, name: str, failure: _Failure) -> str:
        if failure.is_obstacle:
            return _OBSTACLE
        if name not in self._given_values:
            return _NO_VALUES
        return _UNCAUGHT if failure.is_unreported_exception else _MADE_UP_VALUES

    def warnings(self, excuse_made_up_values: bool = False, explained: Container[str] = ()) -> list[str]:
        """One for each error, with obstacles first."""
        groups: dict[tuple[str, str], list[str]] = {}
        for name, failure in self._only_errors().items():
            fix, is_known = self._fix_for(name, failure), name in self._had_no_api or name in explained
            if not (is_known or (excuse_made_up_values and fix == _MADE_UP_VALUES)):
                groups.setdefault((failure.text, fix), []).append(self._redactor.text(name))
        failures = sorted(groups, key=lambda failure: failure[1] != _OBSTACLE)
        lines = [
            f'no call of {some_of(groups[text, fix], 5)} succeeded: "{text}". {fix}'
            for text, fix in failures[:_MAX_WARNINGS]
        ]
        if rest := [name for failure in failures[_MAX_WARNINGS:] for name in groups[failure]]:
            lines.append(f"nor did a call of {some_of(rest, 10)} succeed")
        return lines
