"""Servers that run tasks: soundly, and with one fault each."""

import itertools
import json
import threading
from contextlib import suppress
from functools import partial

from tests.servers.catalog import object_of
from tests.servers.faults_tokens import OTHER, OWN, WITH_TOKEN
from tests.servers.faults_upstream import ApiError, user_at
from tests.servers.features import needs_token
from tests.servers.sound import SILENCE, Refusal, text
from tests.servers.tasks import QUESTION, RELATED, Task, with_tasks
from tests.servers.variants import fault, on_error, on_result, variant

of_report = partial(fault, subject="report")


@variant
def runs_a_task(server):
    with_tasks(server).tool("outline", lambda task: text("an outline"), "optional")


@variant
def has_tasks_of_all_kinds(server):
    """None of these is read-only, so a check leaves them alone."""

    def break_down(task):
        raise Refusal(-32603, "the printer is on fire")

    def give_up(task):
        server.tasks.end(task, "cancelled", {})
        return text("never seen")

    def double(task):
        number = task.request.arguments.get("n")
        return text(2 * number) if type(number) is int else text("n is no integer", isError=True)

    def progress(task):
        task.request.session.send(
            {
                "jsonrpc": "2.0",
                "method": "notifications/progress",
                "params": {"progressToken": task.request.meta["progressToken"], "progress": 1} | task.related,
            }
        )
        return text("done")

    runs_a_task(server)
    add = partial(server.tasks.tool, support="required", annotations={})
    add("interview", lambda task: text(json.dumps(task.ask(QUESTION))))
    add("refuse", lambda task: text("no paper", isError=True))
    add("endless", lambda task: text(task.ended.wait(60)))
    add("double", double, inputSchema=object_of(n={"type": "integer"}))
    for work in (break_down, give_up, progress):
        add(work.__name__, work)
    server.tool("statuses", lambda request: text(" ".join(each.status for each in server.tasks.all.values())))


@variant
def refuses_early_polls(server):
    tasks, polls = with_tasks(server), itertools.count()

    def get(task, request):
        if next(polls) == 1:
            raise Refusal(-32000, "slow down")
        return tasks.state(task)

    tasks.get = get


@of_report("structured-content-conforms", "error", "$.pages", eras="both")
def breaks_its_schema_in_a_task(server):
    with_tasks(server)
    server.tools[-1]["outputSchema"] = object_of(pages={"type": "string"})


@of_report("task-support-honoured", "error", "which the client had not asked for", eras="modern")
def gives_a_task_to_any_client(server):
    tasks = with_tasks(server)
    is_wanted = tasks.is_wanted
    tasks.is_wanted = lambda request: request.method == "tools/call" or is_wanted(request)


@fault("task-support-honoured", "error", "a call as a task got a plain result", subject="outline")
def ignores_the_wish_for_a_task(server):
    tasks = with_tasks(server)
    tasks.tool("outline", lambda task: text("an outline"), "optional")
    is_wanted = tasks.is_wanted
    tasks.is_wanted = lambda request: request.params["name"] != "outline" and is_wanted(request)


@of_report("task-support-honoured", "warning", "without a task, where taskSupport is required, got a normal")
def runs_a_required_task_at_once(server):
    tasks = with_tasks(server)
    tasks.supports["report"] = "optional"
    server.runs["report"] = lambda task: text('{"pages": 3}', structuredContent={"pages": 3})


@fault("task-support-honoured", "warning", "where taskSupport is forbidden, got a task", subject="add")
def starts_a_task_for_any_tool(server):
    tasks = with_tasks(server)
    server.handlers["tools/call"] = lambda request: (
        tasks.created(Task("a", request, None))
        if request.params.get("name") == "add" and "task" in request.params
        else tasks.call(request)
    )


@variant
def asks_its_api_in_a_task(server):
    """It hides the API's failure."""

    def work(task):
        with suppress(ApiError):
            return text(user_at("7")["name"])
        return text("nobody")

    with_tasks(server).tool("whois", work, "required")


def _with_state(server, change):
    tasks = with_tasks(server)
    state = tasks.state
    tasks.state = lambda task: change(state(task))


def _without(name):
    return lambda state: {key: value for key, value in state.items() if key != name}


@of_report("task-valid", "error", "ttlMs", eras="modern")
def leaves_out_the_time_to_live(server):
    _with_state(server, _without("ttlMs"))


@of_report("task-valid", "error", "completed, with no result", eras="modern")
def keeps_the_result_out_of_its_task(server):
    _with_state(server, _without("result"))


@of_report("task-valid", "error", "failed, with no error", eras="modern")
def fails_a_task_for_a_tool_error(server):
    with_tasks(server).failed_status = lambda task: "failed"
    server.runs["report"] = lambda task: text("no paper", isError=True)


@of_report("task-valid", "warning", "createdAt is no ISO 8601 time")
def dates_a_task_in_words(server):
    _with_state(server, lambda state: state | {"createdAt": "Tue Jan 5"})


@of_report("task-valid", "warning", "with requestState", eras="modern")
def puts_its_state_in_a_task(server):
    _with_state(server, lambda state: state | {"requestState": "state"})


@of_report("task-valid", "warning", "tasks/cancel holds the task", eras="modern")
def acknowledges_a_cancellation_with_the_task(server):
    tasks = with_tasks(server)
    cancel = tasks.cancel
    tasks.cancel = lambda task, request: cancel(task, request) | tasks.state(task)


@of_report("task-retrievable", "error", "tasks/get for a task that the server had started", eras="modern")
def stores_a_task_too_late(server):
    tasks, seen = with_tasks(server), set()

    def get(task, request):
        if task.id not in seen:
            seen.add(task.id)
            raise Refusal(-32602, "no such task")
        return tasks.state(task)

    tasks.get = get


@of_report("task-retrievable", "error", "for a task that the server had started got error -32602")
def forgets_a_task_once_its_result_is_read(server):
    tasks = with_tasks(server)
    result = tasks.result

    def forgetting(task, request):
        outcome = result(task, request)
        tasks.all.pop(task.id)
        return outcome

    tasks.result = forgetting


@fault("task-retrievable", "warning", "tasks/list leaves out")
def lists_no_task(server):
    with_tasks(server).list = lambda request: server.page("tasks", [], request)


@fault("task-related-metadata", "warning", "another task in _meta got another task")
def takes_the_task_from_meta(server):
    tasks = with_tasks(server)
    tasks.get = lambda task, request: tasks.state(task) | request.meta.get(RELATED, {})


@of_report("task-status-valid", "error", "from cancelled to completed", eras="both")
def completes_a_cancelled_task(server):
    tasks = with_tasks(server)
    end = tasks.end

    def overwrite(task, status, outcome):
        if task.status == "cancelled":
            task.status = "working"
        end(task, status, outcome)

    def work(task):
        threading.Event().wait(0.5)
        return text('{"pages": 3}', structuredContent={"pages": 3})

    tasks.end, server.runs["report"] = overwrite, work


@of_report("task-status-valid", "error", "tasks/cancel was answered with a task that is working")
def only_pretends_to_cancel(server):
    tasks = with_tasks(server)
    cancel = tasks.cancel
    tasks.cancel = lambda task, request: (
        tasks.state(task) if task.status == "working" else cancel(task, request)
    )


@of_report("task-status-valid", "error", "tasks/cancel for a running task got error")
def refuses_to_cancel(server):
    def cancel(task, request):
        raise Refusal(-32602, "no")

    with_tasks(server).cancel = cancel


@of_report("task-status-valid", "warning", "cancelling a completed task got a normal result")
def cancels_a_task_that_has_ended(server):
    tasks = with_tasks(server)
    tasks.cancel = lambda task, request: tasks.end(task, "cancelled", {}) or tasks.state(task)


@of_report("task-status-valid", "error", "tasks/result was answered while the task was working")
def does_not_wait_for_the_result(server):
    tasks = with_tasks(server)
    tasks.result = lambda task, request: task.outcome.get("result", text("not yet")) | task.related


@of_report("task-status-valid", "error", "has failed, but its result has no isError")
def fails_a_task_with_a_plain_result(server):
    _with_state(
        server, lambda state: state | ({"status": "failed"} if state["status"] == "completed" else {})
    )


@of_report("task-status-valid", "info", "has failed, and its result is empty")
def fails_a_task_with_no_result(server):
    _with_state(server, lambda state: state | {"statusMessage": "There is no paper."})
    server.runs["report"] = lambda task: server.tasks.end(task, "failed", {"result": {}}) or {}


@of_report("task-status-valid", "warning", "completed, though its result has isError")
def completes_a_task_that_failed(server):
    with_tasks(server).failed_status = lambda task: "completed"
    server.runs["report"] = lambda task: text("no paper", isError=True)


@of_report("task-related-metadata", "warning", "tasks/result does not name its task")
def does_not_say_whose_result_it_is(server):
    with_tasks(server)
    on_result(server, "tasks/result", lambda result: result.pop("_meta"))


@fault("task-errors", "warning", "tasks/get for an unknown task got error -32603", eras="both")
def trips_over_an_unknown_task(server):
    with_tasks(server)
    on_error(server, -32602, -32603, "tasks/get")


@fault("task-errors", "error", "tasks/get for an unknown task got a normal result")
def makes_up_an_unknown_task(server):
    tasks = with_tasks(server)
    find = tasks.find

    def or_new(request):
        is_known = request.params["taskId"] in tasks.all or request.method != "tasks/get"
        return find(request) if is_known else Task(request.params["taskId"], request, None)

    tasks.find = or_new


@fault("task-errors", "warning", "without the extension got error -32601", eras="modern")
def hides_its_task_methods(server):
    with_tasks(server)
    on_error(server, -32021, -32601, "tasks/get")


@variant
def has_tasks_and_no_subscriptions(server):
    with_tasks(server)
    server.capabilities = {name: {} for name in server.capabilities}
    del server.handlers["subscriptions/listen"]


@fault("task-errors", "warning", "a subscription to a task", eras="modern")
def lets_anyone_listen_to_tasks(server):
    with_tasks(server)
    server.handlers["subscriptions/listen"] = server.listen


@fault("task-errors", "warning", "tasks/list, which the extension does not have", eras="modern")
def still_lists_tasks(server):
    with_tasks(server)
    server.handlers["tasks/list"] = lambda request: {"tasks": []}


@fault("http-header-mismatch", "warning", "tasks/get with no Mcp-Name header", eras="modern", over="http")
def does_not_check_a_tasks_name(server):
    def fill_in(http):
        if http.method == "tasks/get" and "Mcp-Name" not in http.headers:
            http.headers["Mcp-Name"] = http.message["params"]["taskId"]

    with_tasks(server)
    server.on_http = fill_in


@of_report("task-id-random", "warning", "can be guessed", eras="modern", over="http")
def counts_its_tasks(server):
    numbers = itertools.count(1)
    with_tasks(server).new_id = lambda: f"task-{next(numbers):06}"


@fault("task-id-random", "error", "two different calls", subject="outline")
def gives_all_tasks_one_id(server):
    runs_a_task(server)
    server.tasks.new_id = lambda: "current"
    del server.tasks.declared[False]["tasks"]["cancel"]
    server.tools[-2]["annotations"] = server.tools[-1]["annotations"] = {"readOnlyHint": True}


@fault("tasks-isolated", "warning", "tasks/list gave one client's task to another session", over="http")
def lists_everyones_tasks(server):
    with_tasks(server).owner_of = lambda request: None


@variant
def shares_tasks_between_users(server):
    needs_token(server)
    server.admits = lambda http: http.headers.get("Authorization") in (OWN, OTHER)
    with_tasks(server).owner_of = lambda request: None


@variant
def keeps_tasks_by_user(server):
    shares_tasks_between_users(server)
    caller, admits = threading.local(), server.admits

    def note_caller(http):
        caller.token = http.headers.get("Authorization")
        return admits(http)

    server.admits, server.tasks.owner_of = note_caller, lambda request: caller.token


@fault("tasks-isolated", "error", "to a client with no token", eras="modern", over="http", flags=WITH_TOKEN)
def guards_only_its_calls(server):
    needs_token(server)
    with_tasks(server)
    server.admits = lambda http: http.method != "tools/call" or http.headers.get("Authorization") == OWN


@variant
def never_answers_a_poll(server):
    with_tasks(server).get = lambda task, request: SILENCE
