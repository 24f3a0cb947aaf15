"""Failures in MCP Workbench's categories. Only those of a report from elsewhere are read off its messages."""

import asyncio
import re

from msgspec import Struct

from mcprig.actions.causes import cause_of
from mcprig.core.documents import Explanation, FailureCause
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.jsonvalue import JsonObject, as_object, as_text, as_words, is_number, objects_in
from mcprig.core.secrets import Redactor
from mcprig.core.text import clip
from mcprig.planning.registry import load_registry

_MAX_FAILURES_SENT = 20


class FailureCategory(Struct, frozen=True):
    name: str
    pattern: str
    description: str
    advice: str


# The first match wins. Only whole phrases count, since "token" and "401" alone turn up everywhere.
_CATEGORIES = (
    FailureCategory(
        "auth",
        r"unauthori[sz]ed|forbidden|authenticat|(http|status|code)\W{1,3}40[13]\b|(invalid|missing"
        r"|expired|bad)\W+(\w+ )?(api[ _-]?key|credentials|token)",
        "Credentials are missing or refused.",
        "Give a valid token in headers, or a key in env.",
    ),
    FailureCategory(
        "placeholder",
        r"(?-i:\bTODO(\b|_))|placeholder",
        "A test still has a made-up value.",
        "Replace each TODO with a real value.",
    ),
    FailureCategory(
        "discovery",
        r"method not found|-32601|lists no tool|does not declare|unknown tool|capability",
        "The test asks for something that the server does not offer.",
        "Correct the name, or add it to the server. inspect_server lists what there is.",
    ),
    FailureCategory(
        "protocol",
        r"timeout|timed out|no answer|econnrefused|connection|parse error|the server (exited|was killed"
        r"|could not|stopped)|does not check this",
        "The server did not start or answer, or broke the protocol.",
        "Read its stderr in the findings. check_server says more.",
    ),
)
_ASSERTION = FailureCategory(
    "assertion",
    "",
    "The answer is not what the test expects.",
    "Compare the two. Correct the server, or the test if the answer is right.",
)
_UNKNOWN = FailureCategory(
    "unknown", "", "The test could not be carried out.", "Read its error. get_run shows its frames."
)
_BY_NAME = {category.name: category for category in (*_CATEGORIES, _ASSERTION, _UNKNOWN)}
_CAUSES_IN = {
    "auth": ("auth",),
    "discovery": ("unknown-name",),
    "protocol": (
        "server-down",
        "unreachable",
        "crash",
        "timeout",
        "protocol",
        "not-ready",
        "app",
        "leak",
        "overload",
        "schema-refused",
    ),
    "assertion": (
        *("wrong-expectation", "changed-result", "changed-schema", "tool-error", "backend-down"),
        *("bad-arguments", "missing-snapshot", "low-score", "agent-choice", "misleading-tools"),
    ),
}


class CauseGroup(Struct):
    category: str
    description: str
    advice: str
    tests: list[str]


def groups_of(explanation: Explanation) -> list[CauseGroup]:
    """Groups the causes of a stored run, and keeps their words."""
    grouped: dict[str, list[FailureCause]] = {}
    for cause in explanation.causes:
        category = _category_for(cause.cause, cause.examples)
        grouped.setdefault(category.name, []).append(cause)
    groups = []
    for name, causes in grouped.items():
        tests = [trial.partition("::")[2] or trial for cause in causes for trial in cause.trials]
        description = " ".join(dict.fromkeys(cause.summary for cause in causes))
        advice = [cause.advice for cause in causes] + [_BY_NAME[name].advice] * (name == "placeholder")
        groups.append(CauseGroup(name, description, " ".join(dict.fromkeys(advice)), tests))
    return sorted(groups, key=lambda group: -len(group.tests))


def failures_in(report: JsonObject) -> list[JsonObject]:
    """Returns each failure as an object with `testId`, `status`, `text` and, if it is known, `cause`."""
    if not any(isinstance(report.get(key), list) for key in ("tests", "failures")):
        raise UsageError("runResult needs `tests` or `failures`, as run_spec gives them")
    tests = [test for test in objects_in(report.get("tests")) if test.get("status") in ("failed", "error")]
    listed = objects_in(report.get("failures"))
    failures = [
        {
            "testId": as_words(test.get("testId", test.get("id", ""))),
            "status": test.get("status", "failed"),
            "text": _text_of(test),
            "cause": _cause_in(test),
        }
        for test in (tests if len(tests) >= len(listed) else listed)
    ]
    if not failures and any(is_number(report.get(key)) and report[key] for key in ("failed", "errors")):
        raise UsageError("runResult counts failures, but lists none under `tests` or `failures`")
    return failures


def has_passed(report: JsonObject) -> bool:
    """For a report that lists no failure."""
    statuses = [test.get("status") for test in objects_in(report.get("tests"))]
    return report.get("verdict", "passed") == "passed" and bool(report.get("passed") or "passed" in statuses)


def _cause_in(test: JsonObject) -> str | None:
    """A failed assertion of mcprig's names its rule. And a test that got a result has reached the server."""
    failed = [each for each in objects_in(test.get("assertionResults")) if each.get("passed") is not True]
    assertion, rules = as_object(failed[0].get("assertion")) if failed else {}, load_registry().rules
    name = as_text(assertion.get("label" if assertion.get("kind") == "rule" else "kind"))
    if name in rules and name != "expect-error":
        return cause_of(name, rules[name].blame)
    has_result = isinstance(result := test.get("rawResult"), dict) and not as_object(result).get("isError")
    return "wrong-expectation" if failed and has_result else None


def _text_of(test: JsonObject) -> str:
    failed = [each for each in objects_in(test.get("assertionResults")) if each.get("passed") is not True]
    parts = [test.get("error"), test.get("message")]
    parts += (assertion.get(key) for assertion in failed for key in ("message", "diff"))
    return clip("\n".join(dict.fromkeys(filter(None, map(as_text, parts)))), 2000)


def groups_in(failures: list[JsonObject]) -> list[CauseGroup]:
    """Groups the tests' ids by category, the commonest first."""
    tests: dict[FailureCategory, list[str]] = {}
    for failure in failures:
        tests.setdefault(_category_of(failure), []).append(failure["testId"])
    groups = (CauseGroup(kind.name, kind.description, kind.advice, ids) for kind, ids in tests.items())
    return sorted(groups, key=lambda group: -len(group.tests))


def _category_for(cause: str, examples: list[str]) -> FailureCategory:
    name = next((name for name, causes in _CAUSES_IN.items() if cause in causes), "unknown")
    placeholder = _BY_NAME["placeholder"]
    is_made_up = all(re.search(placeholder.pattern, example, re.IGNORECASE) for example in examples)
    return placeholder if name in ("assertion", "discovery") and is_made_up else _BY_NAME[name]


def _category_of(failure: JsonObject) -> FailureCategory:
    if failure["cause"]:
        return _category_for(failure["cause"], [f"{failure['text']} {failure['testId']}"])
    for category in _CATEGORIES:
        text = f"{failure['text']} {failure['testId'] if category.name == 'placeholder' else ''}"
        if re.search(category.pattern, text, re.IGNORECASE):
            return category
    return _ASSERTION if failure["status"] == "failed" else _UNKNOWN


async def advice_on(failures: list[JsonObject], stop: asyncio.Event) -> str:
    """Returns a model's advice, or why there is none: the rest of the explanation stands without it."""
    from mcprig.actions.evals.adviser import Adviser
    from mcprig.advice.catalog import UNTRUSTED_DATA_NOTICE
    from mcprig.models.chat import ChatRequest, UserMessage
    from mcprig.models.structured import UnusableReply, fenced

    try:
        adviser = Adviser(EvalOptions())
    except UsageError as error:
        return f"No model was asked: {error}"
    replies: list[str] = []

    async def ask() -> None:
        system = (
            "These tests of an MCP server failed. In a few sentences, give the likeliest cause and the "
            f"next step. {UNTRUSTED_DATA_NOTICE}"
        )
        shown = Redactor({}).text(fenced("failures", failures[:_MAX_FAILURES_SENT]))
        reply = await adviser.model.complete(ChatRequest(system=system, messages=[UserMessage(shown)]))
        if reply.cutoff:
            raise UnusableReply(f"it {reply.cutoff.message}", reply.cutoff.fix)
        replies.append(reply.message.text)

    await adviser.ask_all([ask()], stop)
    if replies:
        return Redactor({}).text(replies[0])
    return f"The model could not be asked: {next(iter(adviser.errors), '')}"
