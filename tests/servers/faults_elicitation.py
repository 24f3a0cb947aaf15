"""Servers that ask the user: soundly, and with one fault each."""

import base64
import json
from functools import partial

from tests.servers.catalog import object_of
from tests.servers.sound import NeedsInput, Refusal, text
from tests.servers.tasks import QUESTION, with_tasks
from tests.servers.variants import fault, variant

TEXT = {"type": "string"}
# Each of these is close to a secret.
HARMLESS = object_of(
    password_hint=TEXT,
    page_token=TEXT,
    issue_key=TEXT,
    reset_password={"type": "boolean"},
    label=TEXT | {"title": "A name for the new API key"},
    api_key=TEXT | {"enum": ["first", "second"]},
)
FORM = {"message": "Sure?", "requestedSchema": HARMLESS}
LINK = {
    "mode": "url",
    "message": "Log in",
    "url": "https://example.com/connect?state=a1",
    "elicitationId": "e1",
}
of_confirm = partial(fault, subject="confirm")


def require_mode(request, mode):
    declared = request.capabilities.get("elicitation")
    if declared is not None and mode in (declared or {"form": {}}):
        return
    if request.is_modern:
        raise Refusal(-32021, "it must ask", {"requiredCapabilities": {"elicitation": {mode: {}}}})
    raise Refusal(-32602, f"the client has no elicitation in the mode {mode}")


def asking(server, question, name="confirm", needs=None, then=lambda answer: text(answer.get("action"))):
    def run(request):
        require_mode(request, needs or question.get("mode", "form"))
        return then(request.ask("elicitation/create", question))

    server.tool(name, run)


@variant
def asks_politely(server):
    asking(server, FORM)
    asking(server, LINK, "connect")
    asking(server, LINK | {"url": "http://localhost:8080/connect"}, "connect_locally")


@variant
def asks_before_it_deletes(server):
    """Notes each answer in a file."""

    def note(answer):
        with open("answers", "a") as file:  # noqa: PTH123
            print(answer["action"], file=file)
        return text("kept")

    asking(server, FORM, then=note)
    server.tools[-1]["description"] = "Deletes a note, after an elicitation."
    server.tools[-1]["annotations"] = {"destructiveHint": True}


@variant
def saves_a_draft_and_then_asks(server):
    def run(request):
        with open("drafts", "a") as file:  # noqa: PTH123
            print("draft", file=file)
        if not request.is_modern and "elicitation" not in request.capabilities:
            return text("The client does not support elicitation.", isError=True)
        require_mode(request, "form")
        return text(request.ask("elicitation/create", FORM)["action"])

    server.tool("confirm", run)
    server.tools[-1]["annotations"] = {"destructiveHint": True}


@of_confirm("elicitation-mode-declared", "error", 'the mode "url"', eras="both")
def sends_any_client_to_a_url(server):
    asking(server, LINK, needs="form")


@of_confirm("elicitation-no-secrets", "warning", 'its field "apiKey"', eras="both")
def asks_for_a_key_in_a_form(server):
    asking(server, {"message": "Your key?", "requestedSchema": object_of(apiKey=TEXT)})


@of_confirm("elicitation-no-secrets", "warning", 'a credential as "access_token"')
def puts_a_token_in_its_url(server):
    asking(server, LINK | {"url": "https://example.com/connect?access_token=abc"})


@of_confirm("elicitation-url-valid", "error", '"/connect" for a URL', eras="both")
def gives_a_relative_url(server):
    asking(server, LINK | {"url": "/connect"})


@of_confirm("elicitation-url-valid", "warning", "over plain HTTP")
def gives_a_plain_http_url(server):
    asking(server, LINK | {"url": "http://example.com/connect"})


@fault("message-schema", "error", "elicitationId")
def gives_a_url_with_no_id(server):
    asking(server, {key: value for key, value in LINK.items() if key != "elicitationId"})


def _requiring(server, data):
    def run(request):
        raise Refusal(-32042, "log in first", data)

    server.tool("confirm", run)


@variant
def requires_a_login_first(server):
    _requiring(server, {"elicitations": [LINK]})


@of_confirm("elicitation-url-valid", "error", "-32042 lists no elicitations")
def does_not_say_where_to_log_in(server):
    _requiring(server, None)


@of_confirm("elicitation-url-valid", "error", "its mode is not url")
def requires_a_form_with_an_error(server):
    _requiring(server, {"elicitations": [FORM]})


def _completing(server, elicitation_id):
    def run(request):
        require_mode(request, "url")
        answer = request.ask("elicitation/create", LINK)
        request.notify("notifications/elicitation/complete", elicitationId=elicitation_id)
        return text(answer["action"])

    server.tool("confirm", run)


@variant
def completes_its_elicitation(server):
    _completing(server, LINK["elicitationId"])


@fault("elicitation-url-valid", "warning", "which this client was never given")
def completes_another_elicitation(server):
    _completing(server, "e2")


@of_confirm("elicitation-refusal-handled", "error", "after the answer decline", eras="both")
def reads_the_content_of_a_refusal(server):
    bug = "Cannot read properties of undefined (reading 'title')"
    asking(
        server, QUESTION, then=lambda answer: text("ok") if "content" in answer else text(bug, isError=True)
    )


@of_confirm("elicitation-refusal-handled", "info", "the same question came again", eras="modern")
def does_not_take_no_for_an_answer(server):
    def again(answer):
        raise NeedsInput({"elicitation/create": {"method": "elicitation/create", "params": QUESTION}})

    asking(server, QUESTION, then=again)


@fault("elicitation-no-secrets", "warning", '"password"', subject="unlock")
def has_a_tool_only_for_clients_that_can_ask(server):
    asking(server, {"message": "Well?", "requestedSchema": object_of(password=TEXT)}, "unlock")
    server.instructions = "With elicitation, it can unlock notes."
    server.handlers["tools/list"] = lambda request: server.page(
        "tools", server.tools if "elicitation" in request.capabilities else server.tools[:-1], request
    )


@of_confirm("client-capabilities-respected", "error", "elicitation/create", eras="modern")
def asks_any_client_in_a_task(server):
    with_tasks(server).tool("confirm", lambda task: text(task.ask(QUESTION)["action"]), "required")


def _asking_in_a_task(server, work):
    tasks = with_tasks(server)
    tasks.tool("confirm", work, "required")

    def call(request):
        if request.params.get("name") == "confirm" and tasks.is_wanted(request):
            require_mode(request, "form")
        return tasks.call(request)

    server.handlers["tools/call"] = call


@variant
def asks_in_a_task(server):
    _asking_in_a_task(server, lambda task: text(task.ask(QUESTION)["action"]))


@of_confirm("task-related-metadata", "warning", "a task sent elicitation/create without naming itself")
def asks_in_a_task_without_naming_it(server):
    def work(task):
        task.status = "input_required"
        return text(task.streams.get(timeout=30).ask("elicitation/create", QUESTION)["action"])

    _asking_in_a_task(server, work)


@of_confirm(
    "task-status-valid", "error", "for two different input requests", eras="modern", flags=("--timeout", "2")
)
def asks_twice_under_one_key(server):
    def work(task):
        task.ask(QUESTION)
        (key,) = task.questions
        task.questions = {key: {"method": "elicitation/create", "params": FORM}}
        task.status = "input_required"
        task.ended.wait(0.5)
        return text("never mind")

    _asking_in_a_task(server, work)


def _with_state(server, state, read):
    def run(request):
        if "requestState" not in request.params:
            return {"resultType": "input_required", "requestState": state}
        return read(request.params["requestState"])

    server.tool("confirm", run)


@of_confirm("request-state-verified", "warning", "a changed requestState succeeded", eras="modern")
def trusts_its_state(server):
    state = base64.b64encode(b'{"user": "ada"}').decode()
    _with_state(server, state, lambda given: text(json.loads(base64.b64decode(given))["user"]))


@variant
def signs_its_state(server):
    """In an envelope, and it does not read the state after a refusal."""
    state = {"v": 1, "data": "ada", "mac": "5f2b8c1d9e0a7b3c"}

    def run(request):
        require_mode(request, "form")
        if "inputResponses" not in request.params:
            asked = {"title": {"method": "elicitation/create", "params": QUESTION}}
            return {"resultType": "input_required", "inputRequests": asked, "requestState": json.dumps(state)}
        if request.params["inputResponses"]["title"]["action"] != "accept":
            return text("never mind")
        given = json.loads(request.params["requestState"])
        if (given["data"], given["mac"]) != (state["data"], state["mac"]):
            raise Refusal(-32602, "the state was changed")
        return text("done")

    server.tool("confirm", run)


@fault("elicitation-no-secrets", "warning", '"password"', subject="unlock", eras="modern")
def varies_its_list_with_the_requests_capabilities(server):
    has_a_tool_only_for_clients_that_can_ask(server)


@of_confirm("request-state-verified", "info", "a changed requestState succeeded", eras="modern")
def keeps_only_a_step_in_its_state(server):
    _with_state(server, "second", lambda given: text("done"))


@of_confirm("request-state-verified", "info", "a changed requestState succeeded", eras="modern")
def keeps_a_long_step_name_in_its_state(server):
    _with_state(server, "awaiting-confirmation", lambda given: text("done"))


@of_confirm("request-state-verified", "info", "a changed requestState succeeded", eras="modern")
def keeps_only_an_id_in_its_state(server):
    _with_state(server, "3f2b8c1d-9e0a-4b3c-8d5e-6f7a8b9c0d1e", lambda given: text("done"))


@of_confirm("missing-capability-error", "error", "has no object as data.requiredCapabilities", eras="modern")
def does_not_say_what_the_client_lacks(server):
    def run(request):
        raise Refusal(-32021, "it needs a model", {"requiredCapabilities": ["sampling"]})

    server.tool("confirm", run)


@of_confirm("missing-capability-error", "error", "which the request had declared", eras="modern")
def does_not_see_the_clients_capabilities(server):
    def run(request):
        raise Refusal(-32021, "it must ask", {"requiredCapabilities": {"elicitation": {}}})

    server.tool("confirm", run)


@of_confirm("missing-capability-error", "warning", "got HTTP 200, not 400", eras="modern", over="http")
def lacks_a_capability_with_status_200(server):
    def answer(http):
        if http.method == "tools/call" and http.message["params"].get("name") == "confirm":
            error = {"code": -32021, "message": "no", "data": {"requiredCapabilities": {"sampling": {}}}}
            http.reply(200, {"jsonrpc": "2.0", "id": http.message["id"], "error": error})

    server.tool("confirm", None)
    server.on_http = answer
