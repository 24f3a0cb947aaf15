"""Latencies in bounded memory. Histograms from several machines add up with no loss."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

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
        """By nearest rank: each is the middle of the first bucket that brings the count up to its share."""
        if not self.counts:
            return Percentiles()
        buckets = sorted(self.counts)
        totals = list(accumulate(map(self.counts.__getitem__, buckets)))

        def at(share: float) -> float:
            lowest = buckets[bisect_left(totals, math.ceil(share * totals[-1]))]
            width = 1 << max(0, lowest.bit_length() - _BITS)
            return min(lowest + width // 2, self.highest) / 1000

        return Percentiles(at(0.5), at(0.95), at(0.99), self.highest / 1000)
