"""Measures what some processes and their descendants hold, cheaply enough to do it on the event loop."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
from msgspec import Struct

from mcprig.core.limits import MEGABYTE
from mcprig.system.usage import descriptors_of, parents_at_first, parents_of

# How far a healthy process may grow before its allocator or its collector settles.
_PYTHON_WARM_UP = 12 * MEGABYTE
_OLDER_NODE_WARM_UP = 110 * MEGABYTE  # up to Node 22, whose young generation is a quarter as large
_DEFAULT_WARM_UP = 240 * MEGABYTE
_SIZES_ITS_HEAP_BY_THE_MACHINE = ("java", "dotnet")
_MAX_MEASURED_CHILDREN = 200  # later ones are only counted
_MIN_RUNTIME_BYTES = 2 * MEGABYTE
# These pass the port on to a container or another machine, and what they hold is not the server's.
_FORWARDERS = (
    *("docker", "com.docker", "podman", "rootless", "gvproxy", "vpnkit", "ssh", "kubectl", "socat"),
    *("wsl", "svchost", "orbstack", "limactl"),
)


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

    @property
    def is_sizeable(self) -> bool:
        """Not a shell, a zombie or the like."""
        return self._most > _MIN_RUNTIME_BYTES

    def warm_up(self) -> int:
        self._warm_up = self._warm_up or _warm_up_of(self.process, self._least)
        return self._warm_up

    def add_to(self, usage: ProcessUsage) -> None:
        info = self.process.memory_info()
        memory = info.rss - getattr(info, "shared", 0)  # the system takes mapped files back by itself
        self._least, self._most = min(self._least, memory), max(self._most, memory)
        usage.memory += memory
        if self._most > self._least:  # by now a forked child has become the program that it will be
            usage.warm_up_memory += min(self.warm_up(), self._most - self._least)
        usage.descriptors += descriptors_of(self.process)


class UsageMeter:
    """Only a process that is new since the last time is asked for its parent, since asking all is slow."""

    def __init__(self) -> None:
        self._parents: dict[int, tuple[int, ...]] = {}  # of every process on the machine
        self._members: dict[int, _WatchedProcess] = {}

    def measure(self, roots: Collection[int]) -> ProcessUsage:
        self._update_members(roots)
        usage = ProcessUsage()
        for pid, member in self._members.items():
            is_child = pid not in roots
            if is_child and usage.children >= _MAX_MEASURED_CHILDREN:
                usage.children += 1
                continue
            with suppress(psutil.Error):
                if is_child and self._is_anothers_zombie(member.process):
                    self._parents[pid] = ()
                    continue
                usage.children += is_child
                member.add_to(usage)
        return usage

    def largest_warm_up(self) -> int:
        """Of the processes that were last measured."""
        sizes = [0]
        for member in self._members.values():
            with suppress(psutil.Error):
                sizes += [member.warm_up()] if member.is_sizeable else []
        return max(sizes)

    def _update_members(self, roots: Collection[int]) -> None:
        known = self._parents or parents_at_first(roots)
        self._parents = {pid: known[pid] if pid in known else parents_of(pid) for pid in psutil.pids()}
        children: dict[int, list[int]] = {}
        for pid, parents in self._parents.items():
            for parent in parents:
                children.setdefault(parent, []).append(pid)
        earlier, self._members = self._members, {}
        for pid in (found := list(roots)):
            found += children.pop(pid, ())
            with suppress(psutil.Error):
                self._members[pid] = self._members.get(pid) or earlier.get(pid) or _WatchedProcess(pid)

    def _is_anothers_zombie(self, process: psutil.Process) -> bool:
        """An orphan is left to mcprig or to init, which may be slow to collect it."""
        with process.oneshot():
            return process.status() == psutil.STATUS_ZOMBIE and process.ppid() not in self._members


def can_be_measured(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        descriptors_of(process)
        return not _program_of(process).name.lower().startswith(_FORWARDERS)
    except psutil.Error:
        return False


def listeners_on(host: str, port: int) -> set[int]:
    """The user's processes that listen there, without those that another of them has forked.

    Each process is asked, since the system's own table needs root on macOS and names one process a socket.
    """
    found = {}
    for pid in psutil.pids():  # `process_iter` keeps its objects, and loses a process whose id is reused
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            sockets = (each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
            if any(each.laddr.port == port and _serves(each.laddr.ip, host) for each in sockets):
                found[process.pid] = process.ppid()
    if os.getpid() in found:
        return set()
    return {pid for pid, parent in found.items() if parent not in found}


def _serves(bound: str, host: str) -> bool:
    address = ip_address(bound)
    return address.is_unspecified or bound == host or (address.is_loopback and host.endswith("localhost"))


def _program_of(process: psutil.Process) -> Path:
    """A server may give itself a title. What the system will not name can still be measured."""
    for ask in (process.exe, process.name):
        with suppress(psutil.AccessDenied, OSError):
            if program := ask():
                return Path(program)
    return Path()


def _warm_up_of(process: psutil.Process, size: int) -> int:
    """A collector lets garbage grow in proportion to what is alive."""
    name = (program := _program_of(process)).stem.lower()
    if name.startswith("python"):
        return _PYTHON_WARM_UP + size // 8
    if name.startswith(_SIZES_ITS_HEAP_BY_THE_MACHINE):
        return int(psutil.virtual_memory().total) // 4
    return size + (_OLDER_NODE_WARM_UP if name == "node" and _is_older_node(program) else _DEFAULT_WARM_UP)


def _is_older_node(program: Path) -> bool:
    """Node's headers are installed beside it, and reading them spares running it."""
    with suppress(OSError):
        headers = (program.parent.parent / "include/node/node_version.h").read_bytes()
        return (major := re.search(rb"NODE_MAJOR_VERSION (\d+)", headers)) is not None and int(major[1]) <= 22
    return False
