"""The causes by which failures are grouped. Whose fault a failure is, and its fix, are the finding's."""

from mcprig.core.checklist import Destination
from mcprig.core.finding import Blame

SUMMARIES = {
    "server-down": "The server does not start.",
    "unreachable": "The server cannot be reached.",
    "auth": "Credentials are missing or refused.",
    "crash": "The server crashed.",
    "timeout": "The server was too slow, or never answered.",
    "protocol": "The server breaks a rule.",
    "not-ready": "The server or its package does not meet a requirement for publishing it.",
    "app": "The server's app does not open, or cannot be used.",
    "leak": "The server sends back a secret that it was given.",
    "overload": "The server did not hold the load.",
    "backend-down": "The server reports that a service behind it is down.",
    "setup": "Setup, teardown or a service failed.",
    "changed-schema": "A tool is gone, or its schema has changed since the test passed.",
    "breaking-change": "A change breaks those who use the server.",
    "unknown-name": "The test names something that the server does not offer.",
    "bad-arguments": "The test's arguments do not fit what the server lists.",
    "test-mistake": "The test cannot be carried out as it is written.",
    "tool-error": "The server reports an error for a valid request.",
    "changed-result": "The server's answer has changed since the test passed.",
    "missing-snapshot": "A snapshot has no usable baseline.",
    "wrong-expectation": "The answer is not what the test expects, and nothing shows that it ever was.",
    "model-unavailable": "A model could not be used.",
    "agent-down": "An agent did not run to its end.",
    "schema-refused": "A provider refuses a tool's schema.",
    "misleading-tools": "No model ever does what the test expects, so the descriptions may mislead them.",
    "agent-choice": "The model did not do what the test expects.",
    "low-score": "The judge scored what the server gave too low.",
    "coverage": "The tests touch less than --min-coverage asks for.",
    "environment": "Something that the run needs is missing or does not work.",
    "undecided": "There is too little evidence for a verdict.",
}
# What the history or an error's text adds to a finding's own fix.
ADVICE = {
    "backend-down": "Start that service, or start a fake one under `services`.",
    "changed-schema": "If that is meant, update the tests, and tell users: `mcprig diff` lists what breaks.",
    "tool-error": (
        "Read the error. If it shows a bug, mend the tool. "
        "If the test's data does not exist, create it in `setup`."
    ),
    "changed-result": (
        "If that is meant, update the expectation or the snapshot. If it changes every time, mask it."
    ),
    "wrong-expectation": (
        "Compare the two in the diff. Correct the server, or the expectation if the answer is right."
    ),
    "misleading-tools": (
        "Read a trial with `mcprig show`. `mcprig review` and `mcprig tune` help with the descriptions."
    ),
}
_BY_RULE = {
    "server-reachable": "unreachable",
    "access-granted": "auth",
    "exec-runs": "setup",
    "service-runs": "setup",
    "model-answers": "model-unavailable",
    "judge-answers": "model-unavailable",
    "within-budget": "model-unavailable",
    "agent-runs": "agent-down",
    "min-coverage": "coverage",
    "breaking-change": "breaking-change",
}
# A rule can blame several parties, and each of these causes is true of only one.
_BY_BLAME_AND_RULE = {
    Blame.SERVER: {
        "server-starts": "server-down",
        "server-stays-up": "crash",
        "survives-bad-input": "crash",
        "request-answered": "timeout",
        "expect-max-seconds": "timeout",
        "secrets-kept": "leak",
        "max-p95": "overload",
        "max-errors": "overload",
        "arrival-rate": "overload",
        "expect-rubric": "low-score",
        "provider-accepts-tools": "schema-refused",
        "recording-fresh": "tool-error",
        "agent-answers": "tool-error",
        "app-opens": "app",
        "app-usable": "app",
    },
    Blame.TEST: dict.fromkeys(("tool-listed", "capability-declared", "revision-spoken"), "unknown-name"),
}
_BY_BLAME = {
    Blame.SERVER: "protocol",
    Blame.TEST: "test-mistake",
    Blame.AGENT: "agent-choice",
    Blame.ENVIRONMENT: "environment",
    Blame.EVIDENCE: "undecided",
}


def cause_of(rule: str, blame: Blame) -> str:
    """Returns the cause as far as a finding's rule and blame tell it."""
    if known := _BY_BLAME_AND_RULE.get(blame, {}).get(rule) or _BY_RULE.get(rule):
        return known
    if blame is Blame.SERVER and rule.startswith(tuple(f"{target}-" for target in Destination)):
        return "not-ready"
    return "wrong-expectation" if blame is Blame.SERVER and rule.startswith("expect-") else _BY_BLAME[blame]
