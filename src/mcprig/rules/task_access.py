"""Is a task kept from other clients?"""

from functools import partial
from math import log2

from mcprig.core.evidence import Exchange, TaskShown
from mcprig.core.jsonvalue import as_text
from mcprig.core.tasks import created_task
from mcprig.core.text import quote
from mcprig.rules import topics
from mcprig.rules.context import RuleContext
from mcprig.rules.rule import ERROR, WARNING, Violation, Violations
from mcprig.rules.task_states import CORE_PAGE, EXTENSION_PAGE, task_rule

_MIN_BITS = 32
_MAX_KEPT = 1000
_security_rule = partial(
    task_rule,
    spec=f"{EXTENSION_PAGE}#security-considerations",
    legacy_spec=f"{CORE_PAGE}#task-isolation-and-access-control",
)

TASK_ID_RANDOM = _security_rule(
    "task-id-random",
    "No two tasks share an id, and over HTTP an id cannot be guessed.",
    ERROR,
    "Make each id from a secure random source. A UUID of version 4 will do.",
    exceptions="An id that is short, or that differs little from the last, is a warning. "
    "Before 2026-07-28 that is not judged on a server that takes a token.",
)


class _GivenIds(dict[str, Exchange]):
    """The calls that started the tasks of one connection, by id and in order."""


@TASK_ID_RANDOM.on(topics.ANY_RESULT, only_with=topics.TASK)
def _id_is_new(exchange: Exchange, context: RuleContext) -> Violations:
    task_id = as_text(created_task(exchange.result).get("taskId")) if exchange.started_a_task else ""
    if not task_id:
        return
    given = context.state(_GivenIds)
    if (earlier := given.get(task_id)) is None:
        is_bound = not context.is_modern and exchange.http and exchange.http.was_authorized
        if (
            context.transport.is_over_http
            and not is_bound
            and _is_guessable(task_id, next(reversed(given), ""))
        ):
            message = f"the task id {quote(task_id)} can be guessed"
            yield Violation(message, exchange, cause="guessable", level=WARNING)
    elif _call_of(earlier) != _call_of(exchange):  # the same call again may join the task that it had started
        yield Violation(f"two different calls got the task id {quote(task_id)}", exchange)
    given[task_id] = exchange
    if len(given) > _MAX_KEPT:
        del given[next(iter(given))]


def _call_of(exchange: Exchange) -> tuple[object, object]:
    return exchange.subject, exchange.params.get("arguments")


def _is_guessable(task_id: str, previous: str) -> bool:
    """By the most randomness that its characters could hold, without those that the previous id had too."""
    if len(task_id) == len(previous):
        own = "".join(new for new, old in zip(task_id, previous, strict=True) if new != old)
    else:
        own = task_id
    return len(own) * log2(10 if own.isdigit() else 64) < _MIN_BITS


TASKS_ISOLATED = _security_rule(
    "tasks-isolated",
    "A task is shown only to the user who started it.",
    ERROR,
    "Keep the user's id with each task. Check the token on each tasks/ request, and give others -32602.",
    exceptions="On a server with no tokens, listing a task in another session is a warning.",
)


@TASKS_ISOLATED.on(TaskShown)
def _task_is_kept(shown: TaskShown, context: RuleContext) -> Violations:
    message = f"{shown.exchange.method} gave one client's task to {shown.client}"
    if shown.has_other_credentials:
        yield Violation(message, cause=shown.client)
    else:
        fix = "List only the tasks of the session that asks, or stop declaring tasks.list."
        yield Violation(message, cause="list", level=WARNING, fix=fix)
