"""Servers whose memory, descriptors or child processes keep growing, and some that only seem to."""

import os
import threading
from collections import deque

from tests.servers.catalog import object_of
from tests.servers.sound import text
from tests.servers.variants import fault, variant

KB = 1024


def _look_up(server, act, is_found=lambda word: True, **fields):
    def look_up(request):
        if not isinstance(word := request.arguments.get("word"), str):
            return text("Invalid arguments.", isError=True)
        act(word)
        return text("A word.") if is_found(word) else text("It was not found.", isError=True)

    server.tools.clear()
    server.tool("look_up", look_up, inputSchema=object_of(word={"type": "string"}), **fields)


def _open_a_file():
    return os.open(os.devnull, os.O_RDONLY)


def leak(says):
    return fault("resources-bounded", "warning", says, subject="look_up", by="fuzz")


@leak("100 KB for each call")
def keeps_memory_for_each_call(server):
    kept = []
    _look_up(server, lambda word: kept.append(b"x" * 100 * KB))


@leak("KB for each call")
def caches_every_word(server):
    cache = {}
    _look_up(server, lambda word: cache.setdefault(word, b"x" * 100 * KB))


@leak("1 descriptor for each call that fails")
def leaves_a_file_open_when_it_fails(server):
    _look_up(server, lambda word: word or _open_a_file(), is_found=bool)


@leak("1 child process for each call")
def never_waits_for_its_children(server):
    _look_up(server, lambda word: os.posix_spawnp("true", ["true"], os.environ))


@leak("1 descriptor for each call")
def leaves_a_file_open_when_it_writes(server):
    _look_up(server, lambda word: _open_a_file(), annotations={"readOnlyHint": False})


@variant
def keeps_memory_for_each_session(server):
    kept = []
    server.on_http = lambda http: kept.append(b"x" * 2048 * KB) if http.method == "initialize" else None


@variant
def keeps_sessions_that_no_client_may_end(server):
    keeps_memory_for_each_session(server)
    keep = server.on_http
    server.on_http = lambda http: http.reply(405) if http.command == "DELETE" else keep(http)


@variant
def has_a_cache_with_a_limit(server):
    cache = deque(maxlen=300)
    _look_up(server, lambda word: cache.append(b"x" * 100 * KB))


@variant
def closes_its_files_a_moment_later(server):
    _look_up(server, lambda word: threading.Timer(0.5, os.close, [_open_a_file()]).start())


@variant
def stores_what_it_is_given(server):
    kept = []
    _look_up(server, lambda word: kept.append(b"x" * 100 * KB), annotations={"readOnlyHint": False})
