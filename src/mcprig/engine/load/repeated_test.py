"""All the runs of one test under a load, folded into one result."""

from time import perf_counter

from msgspec import structs

from mcprig.core.events import TrialFinished
from mcprig.core.finding import Blame, Finding
from mcprig.core.limits import MEGABYTE
from mcprig.core.plan import SuiteConfig, TestCase
from mcprig.core.record import EvidenceRecord
from mcprig.core.registry import REGISTRY, RuleKind
from mcprig.core.results import Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.steps import request_of
from mcprig.core.templates import TRIAL_ID
from mcprig.core.text import count
from mcprig.engine.verdicts import PASSED, Decision, decide, worst
from mcprig.rules.side_effects import FOLLOW_FROM_A_CRASH, without_side_effects

_KEPT_FAILURES = 20  # runs whose frames are kept. So are those of each run that fails in a new way
_MAX_FINDINGS = 50
_MAX_KEPT_BYTES = 4 * MEGABYTE


class RepeatedTest:
    def __init__(self, suite: SuiteConfig, case: TestCase, servers: list[str]) -> None:
        self.case, self.servers = case, servers
        requests = [step for step in suite.steps_of(case) if step.is_request]
        self.calls = len(requests)  # of one run
        self.methods = {request_of(step)[0] for step in requests}
        self.uses_trial_id = TRIAL_ID in repr((suite.steps_of(case), case.upstream, suite.upstream))
        self.passes = self.failures = 0
        self.seconds = 0.0
        self.unanswered_in_a_row = 0
        # When its latest answered run began. The answer itself may be read after the server has gone.
        self.server_was_up = 0.0
        self.is_dropped = False  # it is not run again
        self.refusal: str | None = None  # of the arguments that mcprig made up
        self._first: TrialFinished | None = None
        self._decision = PASSED
        self._findings: dict[tuple[str, str | None], tuple[float, Finding]] = {}
        self._evidence: list[EvidenceRecord] = []
        self._kept_bytes = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for _, finding in self._findings.values()]

    @property
    def missed_expectations(self) -> list[Finding]:
        own = (each for each in self.findings if each.blame is Blame.SERVER)
        return [each for each in own if REGISTRY.rules[each.rule].kind is RuleKind.EXPECTATION]

    def add(self, finished: TrialFinished) -> None:
        """For a test's first pass, and for each run that has something to say."""
        result, known = finished.result, len(self._findings)
        self._first = self._first or finished
        for finding in finished.findings[: _MAX_FINDINGS - known]:
            self._findings.setdefault((finding.fingerprint, finding.subject), (perf_counter(), finding))
        self._decision = worst([self._decision, Decision(result.verdict, result.reason)])
        is_wanted = self.failures < _KEPT_FAILURES if has_failed(finished) else not self.passes
        if (is_wanted or len(self._findings) > known) and self._kept_bytes < _MAX_KEPT_BYTES:
            self._evidence += finished.evidence
            self._kept_bytes += sum(len(line[2]) for each in finished.evidence for line in each.trace_lines())

    def replace_findings(self, since: float, cause: Finding, settings: RunSettings) -> None:
        """Calls that got no answer from `since` on only followed from `cause`."""
        found = self._findings.items()
        later = [key for key, (at, each) in found if at >= since and each.rule in FOLLOW_FROM_A_CRASH]
        if later:
            for key in later:
                where = self._findings.pop(key)[1]
            self._findings[cause.fingerprint, None] = (since, structs.replace(cause, trials=where.trials))
            self._decision = decide(self.findings, settings)

    def folded(self, instead: Decision | None = None) -> TrialFinished | None:
        """None if it never ran. With `instead`, its findings are left out."""
        if self._first is None:
            return None
        runs, (verdict, reason, _) = self.passes + self.failures, instead or self._decision
        if verdict is Verdict.PASSED:
            reason = f"it passed {count(runs, 'time')}"
        elif self.failures and not instead:
            reason = f"{self.failures:,} of {count(runs, 'run')} failed: {reason}"
        mean_ms = round(1000 * self.seconds / runs, 3)
        result = structs.replace(self._first.result, verdict=verdict, reason=reason, duration_ms=mean_ms)
        findings = [] if instead else without_side_effects(self.findings)
        return TrialFinished(self._first.session, result, findings, self._evidence)


def has_failed(finished: TrialFinished) -> bool:
    return finished.result.verdict not in (Verdict.PASSED, Verdict.SKIPPED)
