"""Measures what some processes and their descendants hold, cheaply enough to do it on the event loop."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
from msgspec import Struct

from mcprig.core.limits import MEGABYTE

# How far a healthy process may grow before its allocator or its collector settles.
_PYTHON_WARM_UP = 24 * MEGABYTE
_DEFAULT_WARM_UP = 200 * MEGABYTE
_SIZES_ITS_HEAP_BY_THE_MACHINE = ("java", "dotnet")
# These pass the port on to a container or another machine, and what they hold is not the server's.
_FORWARDERS = ("docker", "com.docker", "podman", "rootless", "gvproxy", "vpnkit", "ssh", "kubectl", "socat")


class ProcessUsage(Struct):
    memory: int = 0
    descriptors: int = 0
    children: int = 0
    warm_up_memory: int = 0


class _WatchedProcess:
    def __init__(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        self._least = sys.maxsize
        self._most = 0
        self._warm_up: int | None = None

    def add_to(self, usage: ProcessUsage) -> None:
        info = self.process.memory_info()
        memory = info.rss - getattr(info, "shared", 0)  # the system takes mapped files back by itself
        self._least, self._most = min(self._least, memory), max(self._most, memory)
        usage.memory += memory
        if self._most > self._least:  # by now a forked child has become the program that it will be
            self._warm_up = self._warm_up or _warm_up_of(self.process, self._least)
            usage.warm_up_memory += min(self._warm_up, self._most - self._least)
        usage.descriptors += descriptors_of(self.process)


class UsageMeter:
    """Only a process that is new since the last time is asked for its parent, since asking all is slow."""

    def __init__(self) -> None:
        self._roots: set[int] = set()
        self._known: set[int] = set()
        self._members: dict[int, _WatchedProcess] = {}

    def measure(self, roots: Collection[int]) -> ProcessUsage:
        if self._roots != set(roots):
            self._roots, self._known = set(roots), set()
        self._update_members()
        usage = ProcessUsage()
        for pid, member in self._members.items():
            with suppress(psutil.Error):
                if pid not in self._roots:
                    if self._is_anothers_zombie(member.process):
                        continue
                    usage.children += 1
                member.add_to(usage)
        return usage

    def _update_members(self) -> None:
        running = set(psutil.pids())
        self._members = {pid: member for pid, member in self._members.items() if pid in running}
        children: dict[int, list[int]] = {}
        for pid in running - self._known - {os.getpid()}:
            with suppress(psutil.Error, OSError):
                children.setdefault(psutil.Process(pid).ppid(), []).append(pid)
                if sys.platform != "win32":  # this finds a grandchild whose parent has exited
                    children.setdefault(os.getsid(pid), []).append(pid)
        self._known = running
        waiting = [*self._roots, *self._members]
        while waiting:
            waiting += children.pop(pid := waiting.pop(), ())
            if pid not in self._members:
                with suppress(psutil.Error):
                    self._members[pid] = _WatchedProcess(pid)

    def _is_anothers_zombie(self, process: psutil.Process) -> bool:
        """An orphan is left to mcprig or to init, which may be slow to collect it."""
        with process.oneshot():
            return process.status() == psutil.STATUS_ZOMBIE and process.ppid() not in self._members


def descriptors_of(process: psutil.Process) -> int:
    if sys.platform == "win32":
        return process.num_handles()
    return process.num_fds()


def can_be_measured(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        descriptors_of(process)
        return not process.name().lower().startswith(_FORWARDERS)
    except psutil.Error:
        return False


def listeners_on(host: str, port: int) -> set[int]:
    """The user's processes that listen there, without those that another of them has forked.

    Each process is asked, since the system's own table needs root on macOS and names one process a socket.
    """
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            sockets = (each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
            if any(each.laddr.port == port and _serves(each.laddr.ip, host) for each in sockets):
                found[process.pid] = process.ppid()
    if os.getpid() in found:
        return set()
    return {pid for pid, parent in found.items() if parent not in found}


def _serves(bound: str, host: str) -> bool:
    address = ip_address(bound)
    return address.is_unspecified or bound == host or (address.is_loopback and host.endswith("localhost"))


def _warm_up_of(process: psutil.Process, size: int) -> int:
    """A collector lets garbage grow in proportion to what is alive."""
    name = process.name()
    with suppress(psutil.Error):
        name = Path(process.exe()).name or name  # a server may give itself a title
    if name.lower().startswith("python"):
        return _PYTHON_WARM_UP + size // 4
    if name.lower().startswith(_SIZES_ITS_HEAP_BY_THE_MACHINE):
        return int(psutil.virtual_memory().total) // 4
    return _DEFAULT_WARM_UP + size
