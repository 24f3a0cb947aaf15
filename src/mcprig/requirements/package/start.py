"""Says why an installed server did not start, where its packaging shows no fault."""

import re

from mcprig.core.evidence import Frame
from mcprig.core.finding import Blame
from mcprig.core.text import last_lines, one_line, reason_in, some_of
from mcprig.requirements.package.evidence import PackageEvidence
from mcprig.requirements.profile import Unmet, Unmets
from mcprig.rules.runtime_errors import EXTERNAL, plain_bug, unset_variable

_VARIABLE = re.compile(r"(?<![\w/.$-])(?!ERR_|E[A-Z]+_AGAIN)[A-Z][A-Z\d]+(?:_[A-Z\d]+)+\b")
_WANTS = re.compile(
    r"(?i)required|missing|not (?:set|provided|configured|defined|found)|must be|please (?:set|provide)"
    r"|\bunset\b|\bneeds?\b|environment variable|\bset\b"
)
_USAGE = re.compile(
    r"(?im)^\W*usage:|missing (?:required )?(?:argument|option|command)|arguments are required"
)
_LACKS_A_SETTING = re.compile(
    r"(?im)^(?!\s).*(?:\b(?:is|are) (?:required|not set|not configured)|\bmissing required"
    r"|must be (?:set|provided|specified)|please (?:set|provide|specify))"
)
_SETTINGS_FIELD = re.compile(
    r"(?m)validation errors? for \w*(?:Settings|Config)\w*\n(\w+)\n\s+Field required"
)
_NO_RUNTIME = re.compile(
    r"env: .{1,3}?(\w+).{1,3}?: No such file|requires (?:at least )?Node|ERR_UNKNOWN_BUILTIN"
    r"|as an internal or external command"
)


def wanted_variables(output: str) -> list[str]:
    """Those that a server says it lacks, as it exits."""
    if unset := unset_variable(output, None):
        return [unset]
    if fields := _SETTINGS_FIELD.findall(output):
        return [each.upper() for each in fields]
    lines = [line for line in (last_lines(output, 20) or "").splitlines() if _WANTS.search(line)]
    return list(dict.fromkeys(name for line in lines for name in _VARIABLE.findall(line)))


def shows_usage(evidence: PackageEvidence) -> bool:
    stdout = (each.excerpt(200) for each in evidence.started().records(Frame) if each.flaw and not each.sent)
    return any(map(_USAGE.search, (evidence.failures[0].output, *stdout)))


def failed_start(evidence: PackageEvidence) -> Unmets:
    (failure,) = evidence.failures
    checked, output = evidence.started(), failure.output
    symptom = next(iter(failure.findings), None)
    said = symptom.message if symptom else "the server did not open"
    unmet = Unmet(said, stderr=last_lines(output), replaces=failure.findings, blame=Blame.ENVIRONMENT)
    reason = one_line(reason_in(output) or "")
    if (wanted := wanted_variables(output)) and set(wanted) & set(evidence.variables):
        unmet.fix = f"It did not take the value of {some_of(wanted)}. Give a real one with --env."
    elif wanted:
        unmet.message = f"it does not start without {some_of(wanted)}, which is no fault of the package"
        unmet.fix = f"Give it a value, which may be made up: --env {wanted[0]}=VALUE"
    elif shows_usage(evidence):
        unmet.message = "it shows its usage, and so needs arguments to serve"
        unmet.fix = "Give each with --arg, or choose another program with --bin."
        unmet.replaces = [*failure.findings, *checked.findings_of("stdout-clean")]
    elif _NO_RUNTIME.search(output):
        unmet.fix = "Put the runtime that it needs on PATH."
    elif evidence.package.needs_other_node and failure.has_exited:
        unmet.fix = (
            "By its `engines` or a dependency's, it needs another version of Node.js. Put that on PATH."
        )
    elif plain_bug(reason, output):
        unmet.blame = None
    elif re.search(EXTERNAL, reason) or _LACKS_A_SETTING.search(last_lines(output, 20) or ""):
        unmet.fix = "Give it the service, key or setting that it lacks, with --env and --arg."
    elif evidence.made_up:
        unmet.fix = (
            f"It got made-up values for {some_of(evidence.made_up)}. Give real ones with --env and --arg."
        )
    elif symptom:
        unmet.blame = symptom.blame
    yield unmet
