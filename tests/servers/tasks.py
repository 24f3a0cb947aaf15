"""Tasks for the sound server, in both forms. Faults replace the methods of `server.tasks`."""

import json
import queue
import threading
import uuid
from datetime import UTC, datetime

from tests.servers.catalog import object_of
from tests.servers.sound import PREFIX, Refusal, text

EXTENSION, RELATED = PREFIX + "tasks", PREFIX + "related-task"
TERMINAL = ("completed", "failed", "cancelled")
QUESTION = {"message": "Which title?", "requestedSchema": object_of(title={"type": "string"})}


class Task:
    def __init__(self, task_id, request, owner):
        self.id, self.request, self.owner = task_id, request, owner
        self.status, self.outcome, self.questions = "working", {}, {}
        self.time = datetime.now(UTC).isoformat()
        self.ended, self.answers = threading.Event(), queue.Queue()
        self.related = {"_meta": {RELATED: {"taskId": task_id}}}
        self.streams = queue.Queue()  # of its tasks/result requests

    def ask(self, params):
        self.questions = {uuid.uuid4().hex: {"method": "elicitation/create", "params": params}}
        self.status = "input_required"
        if self.request.is_modern:
            return self.answers.get(timeout=30)
        return self.streams.get(timeout=30).ask("elicitation/create", params | self.related)


class Tasks:
    def __init__(self, server):
        self.server, self.all, self.lock = server, {}, threading.Lock()
        self.new_id = lambda: str(uuid.uuid4())
        self.owner_of = lambda request: None if request.is_modern else request.session
        self.failed_status = lambda task: "completed" if task.request.is_modern else "failed"
        self.supports = {}
        core = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
        self.declared = {False: {"tasks": core}, True: {"extensions": {EXTENSION: {}}}}
        for name in ("get", "result", "list", "cancel", "update"):
            server.handlers[f"tasks/{name}"] = lambda request, name=name: self.serve(name, request)
        for name in ("initialize", "server/discover"):
            server.handlers[name] = self.declaring(server.handlers[name])
        server.handlers["tools/call"] = self.call
        server.handlers["subscriptions/listen"] = self.listen

    def declaring(self, handler):
        return lambda request: (
            handler(request) | {"capabilities": self.server.capabilities | self.declared[request.is_modern]}
        )

    def tool(self, name, work, support, **fields):
        """`work` takes the task. One that is optional gets None for a plain call."""
        self.supports[name] = support
        self.server.tool(name, work, execution={"taskSupport": support}, **fields)

    def is_wanted(self, request):
        return (
            EXTENSION in request.capabilities.get("extensions", {})
            if request.is_modern
            else "task" in request.params
        )

    def refusal(self, request):
        if request.is_modern:
            return Refusal(
                -32021, "only as a task", {"requiredCapabilities": {"extensions": {EXTENSION: {}}}}
            )
        return Refusal(-32601, "only as a task")

    def call(self, request):
        support = self.supports.get(name := request.params.get("name"))
        if support is None:
            if "task" in request.params and not request.is_modern:
                raise Refusal(-32601, "not as a task")
            return self.server.call(request)
        if not self.is_wanted(request):
            if support == "required":
                raise self.refusal(request)
            return self.server.runs[name](None)
        task = Task(self.new_id(), request, self.owner_of(request))
        self.all[task.id] = task
        created = self.created(task)
        threading.Thread(target=self.run, args=(task, self.server.runs[name]), daemon=True).start()
        return created

    def created(self, task):
        return (
            self.state(task) | {"resultType": "task"}
            if task.request.is_modern
            else {"task": self.state(task)}
        )

    def run(self, task, work):
        try:
            result = work(task)
            self.end(
                task, self.failed_status(task) if result.get("isError") else "completed", {"result": result}
            )
        except Refusal as refusal:
            self.end(task, "failed", {"error": refusal.error})

    def end(self, task, status, outcome):
        with self.lock:
            if task.status not in TERMINAL:
                task.outcome, task.status = outcome, status
                task.ended.set()

    def state(self, task):
        with self.lock:
            state = {
                "taskId": task.id,
                "status": task.status,
                "createdAt": task.time,
                "lastUpdatedAt": task.time,
            }
            if not task.request.is_modern:
                return state | {"ttl": 60_000, "pollInterval": 50}
            asks = {"inputRequests": task.questions} if state["status"] == "input_required" else {}
            return state | {"ttlMs": 60_000, "pollIntervalMs": 50} | asks | task.outcome

    def serve(self, name, request):
        if name in (("result", "list") if request.is_modern else ("update",)):
            raise Refusal(-32601, "no such method")
        if request.is_modern and not self.is_wanted(request):
            raise self.refusal(request)
        return self.list(request) if name == "list" else getattr(self, name)(self.find(request), request)

    def find(self, request):
        task = self.all.get(request.params["taskId"])
        if task is None or task.owner != self.owner_of(request):
            raise Refusal(-32602, "no such task")
        return task

    def get(self, task, request):
        return self.state(task)

    def result(self, task, request):
        task.streams.put(request)
        task.ended.wait(30)
        if "result" not in task.outcome:
            raise Refusal(**task.outcome.get("error", {"code": -32603, "message": "cancelled"}))
        return task.outcome["result"] | task.related

    def list(self, request):
        own = [self.state(each) for each in list(self.all.values()) if each.owner == self.owner_of(request)]
        return self.server.page("tasks", own, request)

    def cancel(self, task, request):
        if task.status in TERMINAL and not request.is_modern:
            raise Refusal(-32602, "it has ended")
        self.end(task, "cancelled", {})
        return {} if request.is_modern else self.state(task)

    def update(self, task, request):
        for key, answer in request.params["inputResponses"].items():
            if task.status == "input_required" and key in task.questions:
                task.status = "working"
                task.answers.put(answer)
        return {}

    def listen(self, request):
        if "taskIds" in request.params["notifications"] and not self.is_wanted(request):
            raise self.refusal(request)
        return self.server.listen(request)


def report(task):
    """Long enough to be caught running."""
    task.ended.wait(0.3)
    return text(json.dumps({"pages": 3}), structuredContent={"pages": 3})


def with_tasks(server):
    server.tasks = Tasks(server)
    server.tasks.tool("report", report, "required", outputSchema=object_of(pages={"type": "integer"}))
    return server.tasks
