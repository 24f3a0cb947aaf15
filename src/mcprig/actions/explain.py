"""Why did a run fail, whose fault is it, and what should be done?"""

import re
from collections.abc import Callable
from functools import cache

from mcprig.actions.history import find_run, report_of
from mcprig.changes.runs import comparable, exchanges_of
from mcprig.core.documents import Explanation, FailureCause
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import JsonObject, as_object, same
from mcprig.core.results import Verdict
from mcprig.schemas.validate import Schema
from mcprig.store.history import reading_history
from mcprig.store.records import StoredRun, StoredTrial

_MAX_EARLIER_RUNS = 10
_MAX_EXAMPLES = 3
_CAUSES = {
    "server-down": (
        Blame.SERVER,
        "The server does not start.",
        "Run its command by hand, and read its stderr. Pass the variables that it needs under `env`.",
    ),
    "unreachable": (
        Blame.ENVIRONMENT,
        "The server cannot be reached.",
        "Start it, and check the URL, the proxy and the certificate.",
    ),
    "auth": (
        Blame.ENVIRONMENT,
        "Credentials are missing or refused.",
        "Set a valid token or key, for the server or for the service behind it.",
    ),
    "crash": (
        Blame.SERVER,
        "The server crashed.",
        "Read its stderr with `mcprig show`, and catch the failure where it happens.",
    ),
    "timeout": (
        Blame.SERVER,
        "The server was too slow, or never answered.",
        "Find where it waits. If the work is only slow, raise the test's `timeout`.",
    ),
    "protocol": (
        Blame.SERVER,
        "The server breaks the protocol.",
        "Follow each finding's fix. `mcprig check` shows them all.",
    ),
    "leak": (
        Blame.SERVER,
        "The server sends back a secret that it was given.",
        "Keep the value out of results, errors and logs, and change it if others may have seen it.",
    ),
    "backend-down": (
        Blame.ENVIRONMENT,
        "A service behind the server is down.",
        "Start it, or start a fake one under `services`.",
    ),
    "setup": (
        Blame.ENVIRONMENT,
        "Setup, teardown or a service failed.",
        "Run that command or step by hand, and repair it.",
    ),
    "changed-schema": (
        Blame.SERVER,
        "A tool is gone, or its schema has changed since the test passed.",
        "If that is meant, update the tests, and tell users: `mcprig diff` lists what breaks.",
    ),
    "unknown-name": (
        Blame.TEST,
        "The test names something that the server does not offer.",
        "Correct the name. `mcprig inspect` lists what there is.",
    ),
    "bad-arguments": (
        Blame.TEST,
        "The test's arguments do not fit the tool's inputSchema.",
        "Correct `with`, or expect the error.",
    ),
    "tool-error": (
        Blame.SERVER,
        "The server reports an error for a valid request.",
        "Read the error. If the test's data does not exist, create it in `setup`.",
    ),
    "changed-result": (
        Blame.SERVER,
        "The server's answer has changed since the test passed.",
        "If that is meant, update the expectation or the snapshot. If it changes every time, mask it.",
    ),
    "missing-snapshot": (
        Blame.TEST,
        "A snapshot has no usable baseline.",
        "Run with --update-snapshots, and commit the baseline.",
    ),
    "wrong-expectation": (
        Blame.TEST,
        "The answer is not what the test expects, and nothing shows that it ever was.",
        "Compare the two in the diff. Correct the expectation, or the server if the expectation is right.",
    ),
    "model-unavailable": (
        Blame.ENVIRONMENT,
        "A model could not be used.",
        "Mend what its error names, and go on with --resume.",
    ),
    "agent-down": (
        Blame.ENVIRONMENT,
        "An agent did not run to its end.",
        "Read its last output. `mcprig doctor` checks the set-up.",
    ),
    "schema-refused": (
        Blame.SERVER,
        "A provider refuses a tool's schema.",
        "Simplify it. Every host on that provider is refused too.",
    ),
    "misleading-tools": (
        Blame.SERVER,
        "No model ever does what the test expects, so the tools' descriptions, or the test, mislead them.",
        "Read a trial with `mcprig show`. `mcprig review` and `mcprig tune` help with the descriptions.",
    ),
    "agent-choice": (
        Blame.AGENT,
        "The model did not do what the test expects.",
        "Read a trial with `mcprig show`. More --models and --runs tell a weak model from a vague "
        "description.",
    ),
    "low-score": (
        Blame.SERVER,
        "The judge scored what the server gave too low.",
        "Read its reasons with `mcprig show`.",
    ),
    "coverage": (
        Blame.TEST,
        "The tests touch less than --min-coverage asks for.",
        "Add tests. `mcprig generate --merge` drafts them.",
    ),
    "undecided": (Blame.EVIDENCE, "A trial could not be carried out.", "Read its reason, and run it again."),
}
_BY_RULE = {
    "server-starts": "server-down",
    "server-reachable": "unreachable",
    "access-granted": "auth",
    "server-stays-up": "crash",
    "survives-bad-input": "crash",
    "request-answered": "timeout",
    "expect-max-seconds": "timeout",
    "secrets-kept": "leak",
    "exec-runs": "setup",
    "service-runs": "setup",
    "capability-declared": "unknown-name",
    "revision-spoken": "unknown-name",
    "expect-failure": "wrong-expectation",
    "expect-rubric": "low-score",
    "model-answers": "model-unavailable",
    "agent-runs": "agent-down",
    "judge-answers": "model-unavailable",
    "within-budget": "model-unavailable",
    "provider-accepts-tools": "schema-refused",
}
# These match whole phrases in an error's text, since "token" and "401" alone turn up everywhere.
_AUTH_ERROR = re.compile(
    r"(?i)\b(unauthori[sz]ed|forbidden|authentication (failed|required)|(http|status|code):? 40[13]"
    r"|(invalid|missing|expired|bad) (api[ _-]?key|credentials|(access|auth|bearer) token))\b"
)
_BACKEND_ERROR = re.compile(
    r"(?i)\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|connection refused|fetch failed|name resolution|no such host"
    r"|service unavailable|bad gateway)\b"
)

LastPass = Callable[[str], tuple[StoredRun, StoredTrial] | None]


def explain(name: str | None) -> Explanation:
    with reading_history() as history:
        header = find_run(history, name)
        run, headers = history.load(header), history.headers()
        earlier = [
            other
            for other in headers[headers.index(header) + 1 :]
            if (other.folder, other.command) == (header.folder, header.command)
        ]

        @cache
        def passes_in(index: int) -> dict[str, tuple[StoredRun, StoredTrial]]:
            old = history.load(earlier[index])
            return {
                trial.result.case: (old, trial)
                for trial in old.trials
                if trial.result.verdict is Verdict.PASSED
            }

        def last_pass(case: str) -> tuple[StoredRun, StoredTrial] | None:
            passes = map(passes_in, range(min(len(earlier), _MAX_EARLIER_RUNS)))
            return next((passed[case] for passed in passes if case in passed), None)

        causes: dict[str, FailureCause] = {}
        latest: dict[str, str] = {}  # by session, since a trial that was not run shares the cause before it
        for trial in run.trials:
            if trial.result.verdict not in (Verdict.PASSED, Verdict.SKIPPED):
                key, detail = _cause_of(trial, run, last_pass)
                is_consequence = (trial.result.reason or "").startswith("not run")
                key = latest[trial.session] = latest.get(trial.session, key) if is_consequence else key
                _add(
                    causes, key, trial.result.id, None if is_consequence else f"{trial.result.name}: {detail}"
                )
    report = report_of(run)
    for finding in report.findings:
        if finding.rule == "min-coverage":
            _add(causes, "coverage", None, finding.message)
    commonest_first = sorted(causes.values(), key=lambda cause: -len(cause.trials))
    return Explanation(run=header.id, verdict=report.verdict, causes=commonest_first)


def _add(causes: dict[str, FailureCause], key: str, trial: str | None, example: str | None) -> None:
    blame, summary, advice = _CAUSES[key]
    cause = causes.setdefault(
        key, FailureCause(cause=key, blame=blame, summary=summary, advice=advice, trials=[], examples=[])
    )
    cause.trials += filter(None, [trial])
    if example and len(cause.examples) < _MAX_EXAMPLES:
        cause.examples.append(example)


def _cause_of(trial: StoredTrial, run: StoredRun, last_pass: LastPass) -> tuple[str, str]:
    findings = [each for each in trial.findings if each.level is not Level.INFO and not each.suppressed]
    if not findings:
        return "undecided", trial.result.reason or ""
    finding = min(findings, key=lambda finding: finding.level.rank)
    if finding.blame is Blame.EVIDENCE:
        return "undecided", finding.message
    if finding.blame is Blame.AGENT:
        is_misleading = _fails_with_every_model(trial.result.case, run)
        return "misleading-tools" if is_misleading else "agent-choice", finding.message
    if finding.rule in _BY_RULE:
        return _BY_RULE[finding.rule], finding.message
    if finding.rule == "tool-listed" and finding.blame is Blame.TEST:
        return "changed-schema" if last_pass(trial.result.case) else "unknown-name", finding.message
    if not finding.rule.startswith("expect-"):
        return "protocol", f"{finding.rule}: {finding.message}"
    if finding.message.startswith(("in setup", "in teardown")):
        return "setup", finding.message
    return _cause_of_mismatch(finding, trial, run, last_pass(trial.result.case))


def _fails_with_every_model(case: str, run: StoredRun) -> bool:
    results = [trial.result for trial in run.trials if trial.result.case == case]
    failing = {result.model for result in results if result.verdict is Verdict.FAILED}
    return len(failing) > 1 and not any(result.verdict is Verdict.PASSED for result in results)


def _cause_of_mismatch(
    finding: Finding, trial: StoredTrial, run: StoredRun, before: tuple[StoredRun, StoredTrial] | None
) -> tuple[str, str]:
    message, tool = finding.message, run.tools.get(finding.subject or "")
    if "the baseline" in message:
        return "missing-snapshot", message
    since = f" (it passed in run {before[0].header.id})" if before else ""
    exchanges = [
        pair
        for pair in exchanges_of(trial)
        if finding.subject in (None, *as_object(pair[0].get("params")).values())
    ]
    request, response = exchanges[-1] if exchanges else ({}, None)
    answer = as_object(comparable(response))
    has_failed = "error" in answer or answer.get("isError") is True
    violation = _violation(tool, request) if has_failed else None
    old_tool = before[0].tools.get(finding.subject or "") if before else None
    schemas = ("inputSchema", "outputSchema")
    if tool and old_tool and not all(same(tool.get(key), old_tool.get(key)) for key in schemas):
        return "changed-schema", f"{violation or message}{since}"
    if violation and not message.startswith("expected"):
        return "bad-arguments", violation
    if has_failed and not message.startswith("expected"):
        if _AUTH_ERROR.search(str(answer)):
            return "auth", message + since
        return "backend-down" if _BACKEND_ERROR.search(str(answer)) else "tool-error", message + since
    if before is None:
        return "changed-result" if "snapshot differs" in message else "wrong-expectation", message
    now, then = (
        [(_params_of(request), comparable(response)) for request, response in exchanges_of(each)]
        for each in (trial, before[1])
    )
    is_same_request = all(ours[0] == theirs[0] for ours, theirs in zip(now[:1], then[:1], strict=False))
    if is_same_request and (not now or now != then[: len(now)]):
        return "changed-result", message + since
    return "wrong-expectation", f"{message} (the test has changed, not the server)"


def _params_of(request: JsonObject) -> JsonObject:
    return {key: value for key, value in as_object(request.get("params")).items() if key != "_meta"}


def _violation(tool: JsonObject | None, request: JsonObject) -> str | None:
    schema = Schema(as_object((tool or {}).get("inputSchema")))
    is_call = request.get("method") == "tools/call"
    return (
        schema.violation(_params_of(request).get("arguments", {})) if is_call and not schema.problem else None
    )
