"""Serves the interactive test server over HTTP, as a program of its own: over_a_port.py PORT [VARIANT...]"""

import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.servers.over_http import serving
from tests.servers.variants import build

with serving(build("both", "interactive", *sys.argv[2:]), "/mcp", port=int(sys.argv[1])):
    print("listening", flush=True)
    threading.Event().wait()
