"""Latencies in bounded memory. Histograms from several machines add up with no loss."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

_BITS = 8  # a bucket is at most 1/128 as wide as its value


class Percentiles(Struct):
    p50: float = 0.0
    p95: float = 0.0
    p99: float = 0.0
    max: float = 0.0


class Histogram(Struct):
    counts: dict[int, int] = {}  # by the lowest value of each bucket, in microseconds
    highest: int = 0

    def add(self, seconds: float) -> None:
        value = int(seconds * 1e6)
        if value > self.highest:
            self.highest = value
        if (dropped := value.bit_length() - _BITS) > 0:
            value = value >> dropped << dropped
        self.counts[value] = self.counts.get(value, 0) + 1

    @classmethod
    def of_all(cls, histograms: Iterable["Histogram"]) -> "Histogram":
        counts, highest = Counter[int](), 0
        for histogram in histograms:
            counts.update(histogram.counts)
            highest = max(highest, histogram.highest)
        return cls(dict(counts), highest)

    def in_ms(self) -> Percentiles:
        p50, p95, p99 = (self._at(share) / 1000 for share in (0.5, 0.95, 0.99))
        return Percentiles(p50, p95, p99, self.highest / 1000)

    def _at(self, share: float) -> int:
        """By nearest rank: the middle of the first bucket that brings the count up to this share."""
        missing = math.ceil(share * sum(self.counts.values()))
        for lowest, count in sorted(self.counts.items()):
            if (missing := missing - count) <= 0:
                width = 1 << max(0, lowest.bit_length() - _BITS)
                return min(lowest + width // 2, self.highest)
        return 0
