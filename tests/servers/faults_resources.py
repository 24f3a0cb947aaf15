"""Servers whose memory, descriptors or child processes keep growing."""

import os

from tests.servers.variants import before, fault


@fault("resources-bounded", "warning", "KB for each call", subject="add", by="fuzz")
def keeps_memory_for_each_call(server):
    kept = []
    before(server, "tools/call", lambda request: kept.append(os.urandom(100 << 10)))
