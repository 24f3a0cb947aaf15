"""Whether this machine can hold a load's sessions. What it cannot hold would look like the server's fault."""

from collections.abc import Sequence

import psutil

from mcprig.core.errors import Unavailable
from mcprig.core.limits import MEGABYTE
from mcprig.core.target import Endpoint, Target
from mcprig.core.text import count
from mcprig.engine.server_session import ServerSession
from mcprig.system.open_files import allow_open_files

_SPARE_DESCRIPTORS = 48
_OVER_HTTP, _OVER_STDIO = 3, 5  # for one session: a request and two streams, or a process's pipes


def require_descriptors(targets: Sequence[Target], sessions: int) -> None:
    """Raises this process's limit as far as it is needed and allowed."""
    each = sum(_OVER_HTTP if isinstance(target, Endpoint) else _OVER_STDIO for target in targets)
    needed = sessions * each + _SPARE_DESCRIPTORS
    if (allowed := allow_open_files(2 * needed)) < needed:
        fewer = (allowed - _SPARE_DESCRIPTORS) // each
        raise Unavailable(
            f"{count(sessions, 'session')} need about {needed:,} file descriptors, and mcprig may open only "
            f"{allowed:,}. Raise the limit with `ulimit -n`"
            + f", or use --sessions {fewer}" * (fewer > 0)
            + "."
        )


def require_memory(started: Sequence[ServerSession], sessions: int) -> None:
    """On stdio each session is a process, and `started` are the first of them."""
    each = sum(_own_memory(pid) for session in started if (pid := session.process_id))
    if each * (sessions - 1) > (free := psutil.virtual_memory().available):
        raise Unavailable(
            f"on stdio each session is a process, and this one takes {each // MEGABYTE:,} MB. The "
            f"{free // MEGABYTE:,} MB that are free hold only {free // each + 1:,} of {sessions:,}."
        )


def _own_memory(pid: int) -> int:
    try:
        root = psutil.Process(pid)
        return sum(each.memory_full_info().uss for each in (root, *root.children(recursive=True)))
    except (psutil.Error, OSError):  # macOS tells only root, so there the load is tried
        return 0
