"""Finds and ends everything that a process has started."""

import os
import signal
import sys
from contextlib import suppress

import psutil

assert sys.platform != "win32"

from mcprig.system.posix.children import descendants, is_alive
from mcprig.system.posix.group_killer import GroupKiller


class GroupTree:
    """A process group, and the descendants that were seen to leave it."""

    def __init__(self, leader: int, group_killer: GroupKiller) -> None:
        self._leader = leader
        self._known: set[psutil.Process] = set()
        self._ended = False
        self._group_killer = group_killer
        with suppress(psutil.Error):
            self._known.add(psutil.Process(leader))

    def record_descendants(self) -> None:
        """Once their parent has exited, nothing else links the descendants to this tree."""
        seen: set[psutil.Process] = set()
        for process in self._known:
            if process not in seen:
                seen.update(descendants(process))
        self._known |= seen

    def running_names(self) -> tuple[str, ...]:
        names = []
        for process in self._known:
            with suppress(psutil.Error):
                if is_alive(process):
                    names.append(process.name())
        return tuple(sorted(names))

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    interrupt = terminate

    def kill(self) -> None:
        if not self._ended:  # the group's number may be someone else's later
            self._ended = True
            self.record_descendants()
            self._signal(signal.SIGKILL)
            self._group_killer.dismiss()

    def is_ending(self) -> bool:
        return False

    def reap(self) -> None:
        """Under `reaping_orphans`, descendants whose parent died first are left to us as zombies."""
        for process in self._known:
            if process.pid != self._leader and process.is_running():
                with suppress(psutil.Error):
                    process.wait(0)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
            os.killpg(self._leader, number)
        for process in self._known:
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) != self._leader:
                    process.send_signal(number)
