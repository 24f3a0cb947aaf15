"""Probes do the I/O of a check: they send ordinary or odd requests. The rules judge what they record."""

from mcprig.probes import (  # noqa: F401  # importing registers the probes
    apps,
    auth,
    clients,
    elicitation,
    http,
    interruptions,
    malformed,
    ordinary,
    overlap,
    param_headers,
    resume,
    spellings,
    task_access,
    task_refusals,
    tasks,
    unknown,
    upstream,
)
from mcprig.probes.context import NotApplicable, ProbeContext, ServerUnresponsive
from mcprig.probes.probe import PROBES, GradedOutcome, Incomplete, ProbeTrial

__all__ = [
    "PROBES",
    "GradedOutcome",
    "Incomplete",
    "NotApplicable",
    "ProbeContext",
    "ProbeTrial",
    "ServerUnresponsive",
]
