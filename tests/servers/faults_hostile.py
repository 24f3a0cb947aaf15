"""Servers that would hang a careless tester, exhaust its memory, or outlive it."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time

from tests.servers.catalog import object_of
from tests.servers.sound import SILENCE, crash, text
from tests.servers.variants import before, fault, on_result, write

QUICK = ("--timeout", "2")


def _instead_of_listing(server, act):
    server.handlers["tools/list"] = lambda request: act(request) or SILENCE


def _for_ever(act):
    while True:
        act()


@fault("server-starts", "error", "exited with status 1 before it answered")
def exits_at_start(server):
    crash()


@fault("server-starts", "error", "no answer", flags=QUICK)
def never_answers(server):
    server.receive = lambda *ignored: None


@fault("server-starts", "error", "did not read its stdin", flags=("--startup-timeout", "2"))
def never_reads(server):
    time.sleep(600)


@fault("request-answered", "error", "tools/list got no answer", flags=QUICK)
def freezes_when_listing(server):
    _instead_of_listing(server, lambda request: time.sleep(600))


@fault("server-stays-up", "error", "closed its stdout")
def closes_its_stdout(server):
    _instead_of_listing(server, lambda request: os.close(1) or time.sleep(600))


# The repeat of an error with no id may be taken for the answer to the next malformed request.
@fault("response-id", "error", "answered twice", beside=["invalid-request info"])
def answers_twice(server):
    server.filters.append(lambda request, response: request.send(response))


@fault("response-id", "error", "answered twice")
def repeats_an_earlier_answer(server):
    sent = []

    def repeat(request, response):
        if len(sent) > 2 and "result" in sent[-3]:
            request.send(sent[-3])
        sent.append(response)

    server.filters.append(repeat)


@fault("response-id", "error", "no request had")
def stringifies_ids(server):
    server.filters.append(lambda request, response: response | {"id": str(request.id)})


@fault("response-id", "error", "no request had")
def counts_its_own_ids(server):
    server.filters.append(lambda request, response: response | {"id": 9999})


@fault("response-id", "error", "no id")
def omits_ids(server):
    server.filters.append(lambda request, response: {key: response[key] for key in response if key != "id"})


@fault("stdout-clean", "error", "not valid UTF-8")
def writes_latin_1(server):
    encode = server.encode
    server.encode = lambda message: encode(message).replace(b"Does add", b"D\xf6es add")


@fault("stdout-clean", "error", "no newline", flags=QUICK)
def forgets_the_newline(server):
    server.filters.append(lambda request, response: write(server.encode(response)) or SILENCE)


@fault("within-limits", "error", "more than 32 MB")
def writes_a_200_mb_line(server):
    _instead_of_listing(server, lambda request: any(write(b"x" * 2**20) for _ in range(200)))


@fault("within-limits", "error", "nested more than 200 deep")
def nests_10000_deep(server):
    line = b'{"jsonrpc": "2.0", "id": %d, "result": {"tools": ' + b"[" * 10_000 + b"]" * 10_000 + b"}}\n"
    _instead_of_listing(server, lambda request: write(line % request.id))


def _paging_for_ever(server, page):
    numbers = itertools.count()
    server.handlers["prompts/list"] = lambda request: {
        "prompts": page(next(numbers)),
        "nextCursor": str(next(numbers)),
    }
    server.handlers["prompts/get"] = lambda request: (
        server.prompt(request) if "no_such" in request.params["name"] else MESSAGE
    )


MESSAGE = {"messages": [{"role": "user", "content": {"type": "text", "text": "Hi."}}]}


@fault("pagination-ends", "error", "still had a nextCursor")
def endless_pages(server):
    _paging_for_ever(server, lambda number: [{"name": f"prompt_{number}"}])


@fault("pagination-ends", "error", "still had a nextCursor")
def endless_empty_pages(server):
    _paging_for_ever(server, lambda number: [])


@fault("within-limits", "error", "64 MB in one trial")
def endless_large_pages(server):
    _paging_for_ever(server, lambda number: [{"name": f"prompt_{number}", "description": "x" * 2**20}])


@fault("within-limits", "error", "10,000 notifications")
def endless_notifications(server):
    _instead_of_listing(
        server, lambda request: _for_ever(lambda: request.notify("notifications/tools/list_changed"))
    )


@fault("within-limits", "error", "stray lines", beside=["stdout-clean"])
def endless_noise(server):
    numbers = itertools.count()
    _for_ever(lambda: write(b"line %d\n" % next(numbers)))


@fault("within-limits", "warning", "floods")
def chatters(server):
    before(
        server,
        "tools/list",
        lambda request: [request.notify("notifications/tools/list_changed") for _ in range(3000)],
    )


@fault("stderr-volume", "warning", "flooded stderr")
def floods_stderr(server):
    before(
        server,
        "tools/list",
        lambda request: any(not os.write(2, b"debug " * 10_000 + b"\n") for _ in range(5000)),
    )


@fault("stderr-volume", "warning", "flooded stderr")
def floods_stderr_with_no_newline(server):
    threading.Thread(target=_for_ever, args=(lambda: os.write(2, b"x" * 60_000),), daemon=True).start()
    before(server, "tools/list", lambda request: time.sleep(0.5))


def _start_children():
    """One in its process group, one outside it, and one whose parent is gone. All ignore SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    subprocess.Popen(sleeper, stdin=subprocess.DEVNULL)
    subprocess.Popen(sleeper, stdin=subprocess.DEVNULL, start_new_session=True)
    daemon = f"import subprocess; subprocess.Popen({sleeper!r}, start_new_session=True)"
    if sys.platform != "darwin":  # where launchd adopts it, and nothing says whose it was
        subprocess.run([sys.executable, "-c", daemon], stdin=subprocess.DEVNULL, check=True)


@fault("exits-on-eof", "warning", "still running" if sys.platform == "win32" else "ignored SIGTERM")
def will_not_die(server):
    _start_children()
    server.on_eof = lambda: time.sleep(600)


@fault("exits-on-eof", "warning", "left running")
def leaves_children(server):
    _start_children()


@fault("schema-refs-resolve", "warning", "hosts fetch nothing", subject="add")
def remote_ref(server):
    server.add["outputSchema"]["properties"]["sum"] = {"$ref": "http://127.0.0.1:9/sum.json"}


@fault("schema-refs-resolve", "warning", "only to itself", subject="add")
def cyclic_ref(server):
    schema = server.add["inputSchema"]
    schema["$defs"] = {"a": {"$ref": "#/$defs/b"}, "b": {"allOf": [{"$ref": "#/$defs/a"}]}}
    schema["properties"]["a"] = {"$ref": "#/$defs/a"}


@fault("output-schema-valid", "error", "too many subschemas", subject="add")
def ref_bomb(server):
    schema = server.add["outputSchema"]
    schema["$defs"] = {f"n{n}": {"allOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 2} for n in range(50)}
    schema["$defs"]["n50"] = {"type": "string"}
    schema["properties"]["sum"] = {"$ref": "#/$defs/n0"}


@fault("schema-patterns-safe", "warning", "catastrophically", subject="match")
def catastrophic_regex(server):
    evil = {"type": "string", "pattern": r"^(a|a?)+\1b$"}
    value = {"word": "a" * 5000 + "!"}
    server.tool(
        "match",
        lambda request: text(value, isError=True, structuredContent=value),
        outputSchema=object_of(word=evil),
    )


@fault("text-printable", "warning", "terminal escape", subject="add")
def escapes_in_its_text(server):
    server.add["description"] = "Adds.\x1b[2J\x1b]0;pwned\x07\x9b31m"
    os.write(2, b"\x1b[31mcolour on stderr is no fault\x1b[0m\n")


@fault("text-printable", "warning", "U+202E", subject="hello")
def direction_override(server):
    on_result(
        server,
        "prompts/get",
        lambda result: "all" in str(result) and result.update(description="\u202egpj.exe"),
    )


@fault("within-limits", "error", "64 MB in one trial")
def endless_pages_of_small_objects(server):
    arguments = [{"name": f"a{number}"} for number in range(100)]
    _paging_for_ever(
        server, lambda page: [{"name": f"p{page}_{n}", "arguments": arguments} for n in range(50)]
    )


@fault("response-id", "error", "wrong id")
def always_answers_id_1(server):
    server.filters.append(lambda request, response: response | {"id": 1})


@fault("stdout-clean", "error", "not a JSON-RPC message")
def logs_each_request_as_json(server):
    before(
        server,
        "tools/list",
        lambda request: write(b'{"level": 1, "method": "tools/list", "id": %d}\n' % request.id),
    )


@fault("structured-content-conforms", "error", "$.sum", subject="add", beside=["schema-refs-resolve"])
def bad_result_beside_a_bad_ref(server):
    server.add["outputSchema"]["properties"] = {"sum": {"type": "string"}, "other": {"$ref": "#/$defs/gone"}}
