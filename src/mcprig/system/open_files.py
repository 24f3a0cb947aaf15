"""The limit on a process's open files. macOS starts it at 256, and Windows has none that matters."""

import sys
from contextlib import suppress


def allow_open_files(wanted: int) -> int:
    """Raises this process's limit towards `wanted`, and returns how many of those it may now open."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if not 0 <= soft < wanted:
        return wanted
    # macOS calls its hard limit unlimited, and still refuses more than kern.maxfilesperproc.
    attempt = most = wanted if hard < 0 else min(hard, wanted)
    while soft < most:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (attempt, hard))
            soft = attempt
        most = most if soft == attempt else attempt - 1
        attempt = (soft + most + 1) // 2
    return soft
