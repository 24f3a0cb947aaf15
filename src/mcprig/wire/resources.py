"""Samples the memory, descriptors and children of a server that runs on this machine."""

import time
from collections.abc import Callable, Sequence
from typing import Self
from urllib.parse import urlsplit

import psutil

from mcprig.core.resource_evidence import ResourceKind, ResourceSample, ResourceSeries
from mcprig.core.target import Endpoint
from mcprig.sandbox.usage import UsageMeter, can_be_measured, listeners_on
from mcprig.system.usage import descriptors_of
from mcprig.wire.session import SessionProtocol

_MAX_SAMPLES = 256
_CHEAP_SECONDS = 0.01
_MAX_SHARE_OF_TIME = 0.05


class ResourceMonitor:
    def __init__(self, process_ids: Callable[[], set[int]], may_skip: bool = True) -> None:
        self._may_skip = may_skip
        self._process_ids = process_ids
        self._roots: set[int] = set()
        self._generation = 0
        self._meter = UsageMeter()
        self._own = psutil.Process()
        self._samples: list[ResourceSample] = []
        self._latest: ResourceSample | None = None
        self._peaks = dict.fromkeys(ResourceKind, 0)
        self._taken = 0
        self._stride = 1
        self._not_before = 0.0

    @classmethod
    def of(cls, sessions: Sequence[SessionProtocol]) -> Self | None:
        """None if there is no process to watch. Call it once the server runs."""

        def started() -> set[int]:
            return {pid for session in sessions if (pid := session.process_id)}

        if any(map(can_be_measured, started())):
            return cls(started)
        target = sessions[0].target if sessions else None
        if not isinstance(target, Endpoint) or not target.is_loopback or target.launch or target.proxy:
            return None
        url = urlsplit(target.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        listeners = set(filter(can_be_measured, listeners_on(url.hostname or "", port)))
        return cls(lambda: set(filter(psutil.pid_exists, listeners))) if listeners else None

    def taking_every_sample(self) -> Self:
        """A new monitor of the same processes, for a caller that measures no latency."""
        return type(self)(self._process_ids, may_skip=False)

    def warm_up_limit(self) -> int:
        """How many bytes the server's runtime may grow by before it settles."""
        self._meter.measure(self._process_ids())
        return self._meter.largest_warm_up()

    def sample(self, calls: int, sessions: int) -> None:
        """Takes running totals. With so many processes that a sample is slow, some are left out."""
        if time.monotonic() < self._not_before:
            return
        began, roots = time.thread_time(), self._process_ids()
        self._generation += roots != self._roots
        self._roots = roots
        usage = self._meter.measure(roots)
        if usage.memory:
            held = (usage.memory, usage.descriptors, usage.children, usage.warm_up_memory)
            self._keep(ResourceSample(calls, sessions, *held, descriptors_of(self._own), self._generation))
        if self._may_skip and self._taken > 1 and (cost := time.thread_time() - began) > _CHEAP_SECONDS:
            self._not_before = time.monotonic() + cost / _MAX_SHARE_OF_TIME

    def series(self) -> ResourceSeries:
        is_kept = self._latest is None or self._latest is self._samples[-1]
        latest = [self._latest] if self._latest and not is_kept else []
        return ResourceSeries([*self._samples, *latest], dict(self._peaks))

    def _keep(self, sample: ResourceSample) -> None:
        self._latest = sample
        self._peaks = {each: max(peak, getattr(sample, each)) for each, peak in self._peaks.items()}
        if self._taken % self._stride == 0:
            self._samples.append(sample)
        self._taken += 1
        if len(self._samples) >= _MAX_SAMPLES:
            del self._samples[1::2]
            self._stride *= 2
