"""A process with all that it starts: a process group on Linux and macOS, and a job on Windows."""

import sys
from typing import Any, Protocol


class ProcessTree(Protocol):
    def record_descendants(self) -> None:
        """Call this before the leader exits."""

    def running_names(self) -> tuple[str, ...]: ...

    def terminate(self) -> None:
        """What a host does to a stdio server that has not exited by itself."""

    def interrupt(self) -> None:
        """Asks it to clean up and exit."""

    def kill(self) -> None: ...

    def is_ending(self) -> bool:
        """After `kill`, whether there is still something to wait for."""

    def reap(self) -> None: ...


def start_options() -> dict[str, Any]:
    """For Popen. `tree_of` must follow, or the process may never run."""
    if sys.platform == "win32":
        from mcprig.system.windows.trees import START_OPTIONS

        return START_OPTIONS
    return {"start_new_session": True}


def tree_of(leader: int) -> ProcessTree:
    if sys.platform == "win32":
        from mcprig.system.windows.trees import JobTree

        return JobTree(leader)
    else:
        from mcprig.system.posix.group_killer import GroupKiller

        group_killer = GroupKiller(leader)
        from mcprig.system.posix.trees import GroupTree  # psutil loads while the child is starting

        return GroupTree(leader, group_killer)
