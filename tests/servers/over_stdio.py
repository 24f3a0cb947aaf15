"""Serves a test server over stdio: over_stdio.py ERAS [VARIANT...]"""

import os
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.servers.sound import Session
from tests.servers.variants import build, write


def main():
    server = build(*sys.argv[1:])
    session = Session(lambda message: write(server.encode(message) + b"\n"))
    server.on_start()
    for line in sys.stdin.buffer:
        server.on_line(line)
        if (
            b'"tools/call"' in line or b'"tasks/result"' in line
        ):  # a tool may wait, or ask the client something
            threading.Thread(target=server.receive, args=(line, session, session.send), daemon=True).start()
        elif line.strip():
            server.receive(line, session, session.send)
    server.on_eof()
    os._exit(0)


if __name__ == "__main__":
    main()
