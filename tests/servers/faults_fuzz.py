"""A small shop that survives any input, and one planted fault of each kind that only fuzzing reaches."""

import json
import threading
import uuid

from tests.servers.catalog import object_of
from tests.servers.sound import Refusal, crash, is_whole, text
from tests.servers.variants import fault, variant

SEARCH = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "examples": ["green tea"]},
        "limit": {"type": "integer", "minimum": 1, "default": 10},
        "order": {"enum": ["price", "name", "newest"]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "exact": {"type": "boolean"},
    },
    "required": ["query"],
}


@variant
def shop(server):
    orders = {}
    server.tools.clear()
    server.on_search = lambda arguments: None
    server.on_order = lambda order: None
    server.least_limit = 1

    def search(request):
        given = request.arguments
        query, limit, tags = given.get("query"), given.get("limit", 10), given.get("tags", [])
        if not (
            isinstance(query, str)
            and is_whole(limit)
            and limit >= server.least_limit
            and given.get("order", "name") in ("price", "name", "newest")
            and isinstance(tags, list)
            and all(isinstance(tag, str) for tag in tags)
            and isinstance(given.get("exact", False), bool)
        ):
            return text("Invalid arguments.", isError=True)
        if not query.strip():
            return text("No product was found.", isError=True)
        return server.on_search(given) or structured({"count": min(limit, 3)})

    def place_order(request):
        if not isinstance(request.arguments.get("item"), str):
            return text("Invalid item.", isError=True)
        orders[key := str(uuid.uuid4())] = request.arguments["item"]
        return structured({"id": key})

    def get_order(request):
        if not isinstance(key := request.arguments.get("order_id"), str) or key not in orders:
            return text("Order not found.", isError=True)
        return server.on_order(orders[key]) or text(orders[key].encode().hex())

    server.tool("search", search, inputSchema=SEARCH, outputSchema=object_of(count={"type": "integer"}))
    server.tool("get_order", get_order, inputSchema=object_of(order_id={"type": "string"}))
    server.tool("place_order", place_order, inputSchema=object_of(item={"type": "string"}), annotations={})


def structured(value):
    return text(json.dumps(value), structuredContent=value)


def planted(rule, says, shrunk, level="error", subject="search"):
    """`shrunk` tells whether the last call's arguments are as small as they can be."""

    def register(change):
        def with_the_shop(server):
            shop(server)
            change(server)

        with_the_shop.__name__ = change.__name__
        SHRUNK[change.__name__] = shrunk
        return fault(rule, level, says, subject=subject, by="fuzz")(with_the_shop)

    return register


SHRUNK = {}
PLAIN = {"query": "green tea"}


@planted(
    "server-stays-up", "exited with status 1", lambda given: given == PLAIN | {"limit": 38, "exact": True}
)
def crashes_on_two_arguments_together(server):
    server.on_search = lambda given: given.get("exact") and given.get("limit", 0) > 37 and crash()


@planted("request-answered", "no answer", lambda given: given == PLAIN | {"limit": 1001})
def hangs_on_a_large_number(server):
    server.on_search = lambda given: given.get("limit", 0) > 1000 and threading.Event().wait()


@planted("structured-content-conforms", "$.count", lambda given: len(given) == 2 and len(given["tags"]) == 3)
def breaks_its_schema_on_a_long_list(server):
    server.on_search = lambda given: len(given.get("tags", ())) > 2 and structured({"count": None})


@planted("no-internal-error", "stack trace", lambda given: len(given) == 1 and len(given["query"]) == 1)
def shows_a_traceback_for_other_scripts(server):
    trace = 'Traceback (most recent call last):\n  File "shop.py", line 7\nUnicodeEncodeError: no'
    server.on_search = lambda given: not given["query"].isascii() and text(trace, isError=True)


@planted("no-internal-error", "-32603", lambda given: given == {"query": "x" * 257})
def has_an_internal_error_on_a_long_text(server):
    def fail(given):
        if len(given["query"]) > 256:
            raise Refusal(-32603, "Internal error")

    server.on_search = fail


@planted("arguments-validated", "with 0 for limit", lambda given: given == PLAIN | {"limit": 0}, "warning")
def accepts_a_number_out_of_range(server):
    server.least_limit = 0


@planted("documented-values-work", '"newest"', lambda given: given == PLAIN | {"order": "newest"})
def refuses_an_enum_member(server):
    server.on_search = lambda given: given.get("order") == "newest" and text("Unknown order.", isError=True)


@variant
def has_members_that_need_another_argument(server):
    def search(given):
        if given.get("order") == "price" and not given["query"].isdigit():
            return text("Invalid price.", isError=True)
        if given.get("order") == "newest" and not given.get("exact"):
            return text("Unsupported order: newest, fuzzy.", isError=True)
        return None

    shop(server)
    server.on_search = search


@planted("documented-values-work", "default 10", lambda given: given == PLAIN | {"limit": 10})
def refuses_its_default(server):
    refusal = text("limit must be under 10.", isError=True)
    server.on_search = lambda given: given.get("limit") == 10 and refusal


@planted(
    "no-internal-error", "Cannot read", lambda given: given == {"order_id": "${value1}"}, subject="get_order"
)
def fails_only_for_an_id_that_exists(server):
    server.on_order = lambda order: text("Cannot read properties of undefined (reading 'a')", isError=True)


@variant
def is_slow_for_large_numbers(server):
    shop(server)
    server.on_search = lambda given: threading.Event().wait(given.get("limit", 0) / 700)


@variant
def crashes_after_an_empty_order(server):
    shop(server)
    place = server.runs["place_order"]

    def poison(request):
        if request.arguments.get("item") == "":
            server.on_search = crash
        return place(request)

    server.runs["place_order"] = poison


@variant
def crashes_a_moment_after_an_empty_order(server):
    shop(server)
    place = server.runs["place_order"]

    def poison(request):
        if request.arguments.get("item") == "":
            threading.Timer(0.02, crash).start()
        return place(request)

    server.runs["place_order"] = poison


@variant
def starts_a_job_that_crashes_during_another_tools_call(server):
    started = []

    def start_job(request):
        started.append(threading.Timer(0.8, crash))
        started[-1].start()
        return text("started")

    def find(request):
        for job in started:  # so that the crash comes while this call is open
            job.join()
        return text("nothing")

    server.tool("start_job", start_job, annotations={})
    server.tool("find", find)


@variant
def place_order_has_a_bug(server):
    failed = text("TypeError: orders.push is not a function", isError=True)
    schema = {"type": "object", "properties": {"item": {"type": "string"}}}
    server.tool("place_order", lambda request: failed, inputSchema=schema, annotations={})


@variant
def search_has_no_database(server):
    server.on_search = lambda given: text("connect ECONNREFUSED 127.0.0.1:5432", isError=True)


@variant
def search_returns_its_errors_as_text(server):
    answers = {"logs": "At 09:00 the log has: connect ECONNREFUSED", "rum": "Error: nothing was found."}

    def search(request):
        return text(answers.get(request.arguments["query"], "Error: connect ECONNREFUSED"))

    server.tools.clear()
    server.tool("search", search, inputSchema=SEARCH)


@variant
def search_crashes(server):
    server.on_search = crash
