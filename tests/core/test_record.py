"""A new kind of evidence needs only its class."""

import pytest

from mcprig.core.events import TrialFinished
from mcprig.core.finding import Level
from mcprig.core.limits import Limits
from mcprig.core.record import EvidenceRecord
from mcprig.core.registry import REGISTRY, NameTable
from mcprig.core.results import TrialResult, Verdict
from mcprig.core.secrets import MASK, Redactor
from mcprig.core.trace import entry_of, trace_of
from mcprig.rules import grader, rule as protocol_rules
from mcprig.rules.context import ServerRuleState
from mcprig.store.records import stored

SECRET = "s3cr3t-0123456789"


@pytest.fixture
def outbound(monkeypatch):
    monkeypatch.setattr(REGISTRY, "evidence", NameTable())

    class OutboundRequest(EvidenceRecord):
        at: float
        url: str

    return OutboundRequest


def test_it_is_registered_traced_stored_and_redacted(outbound):
    record, redactor = outbound(0.5, f"https://api.example/?key={SECRET}"), Redactor({SECRET: "KEY"})
    result = TrialResult(id="t", case="t", name="t", verdict=Verdict.PASSED)

    (live,) = trace_of([record], redactor)
    (line,) = stored(TrialFinished("session", result, [], [record]), redactor).lines

    assert REGISTRY.evidence == {"outbound-request": outbound}
    assert entry_of(line) == live
    assert live.source == "outbound-request"
    assert live.message["url"] == f"https://api.example/?key={MASK}"


def test_a_rule_can_subscribe_to_it(outbound, monkeypatch):
    monkeypatch.setattr(REGISTRY, "rules", NameTable())
    monkeypatch.setattr(protocol_rules, "CHECKS", [])
    monkeypatch.setattr(grader, "CHECKS", protocol_rules.CHECKS)
    monkeypatch.setattr(grader, "_checks_for", grader._checks_for.__wrapped__)

    @protocol_rules.ProtocolRule("uses-tls", "It uses TLS.", Level.ERROR, "Use https.").on(outbound)
    def check(request, context):
        if request.url.startswith("http:"):
            yield protocol_rules.Violation(f"it fetched {request.url}")

    records = [outbound(0, "https://a.example"), outbound(1, "http://b.example")]
    findings = grader.Grader(ServerRuleState(Redactor({}), Limits())).grade(records)

    assert [finding.message for finding in findings] == ["it fetched http://b.example"]
