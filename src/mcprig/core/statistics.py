"""Pass rates and their uncertainty. The repeats of one test are not independent, so the test is the unit."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

Z_95 = 1.959964
SIGNIFICANCE = 0.05
MIN_CHANGED_TESTS = 5  # tests that must all change one way for a p-value under 0.05
PassCount = tuple[int, int]  # one test's passes, and its decided trials
_MAX_EXACT_TRIALS = 400
_STEPS = 2520  # differences are counted in these parts of 1, which is exact for up to 10 runs


def wilson(rate: float, count: float) -> tuple[float, float]:
    """The 95% score interval."""
    spread = Z_95**2 / count
    centre = (rate + spread / 2) / (1 + spread)
    half = Z_95 * math.sqrt(rate * (1 - rate) / count + spread / (4 * count)) / (1 + spread)
    return round(centre - half, 12) + 0.0, round(centre + half, 12)


def clustered_interval(tests: Sequence[PassCount]) -> tuple[float, float]:
    """The Wilson interval at the effective sample size, which is between the counts of tests and trials."""
    trials = sum(count for _, count in tests)
    rate = sum(passes for passes, _ in tests) / trials
    size = float(len(tests))
    if len(tests) > 1 and 0 < rate < 1:
        squares = sum((passes - rate * count) ** 2 for passes, count in tests)
        variance = len(tests) / (len(tests) - 1) * squares / trials**2
        size = min(trials, max(size, rate * (1 - rate) / variance)) if variance else trials
    return wilson(rate, size)


def pass_hat_k(tests: Sequence[PassCount], k: int) -> float | None:
    """The chance that k tries of a test all pass, over the tests for which that is known.

    Of k tries with fewer verdicts, it is known only if one failed.
    """
    chances = [
        math.comb(passes, k) / math.comb(max(count, k), k)
        for passes, count in tests
        if count >= k or passes < count
    ]
    return sum(chances) / len(chances) if chances else None


def chance_of_gain(differences: Sequence[Fraction]) -> float:
    """How often a sum this high would come if each test were as likely to move the other way.

    It is the one-sided sign-flip test: exact, or by the normal curve for over 200 tests that moved.
    """
    moves = [round(each * _STEPS) for each in differences if each]
    if not any(moves):
        return 1.0
    if len(moves) > 200:
        return math.erfc(sum(moves) / math.sqrt(2 * sum(move**2 for move in moves))) / 2
    unit = math.gcd(*moves)
    counts = Counter({0: 1})  # how many choices of signs give each sum of the upward moves
    for move in moves:
        counts += Counter({total + abs(move) // unit: count for total, count in counts.items()})
    seen = sum(move // unit for move in moves if move > 0)
    return float(sum(count for total, count in counts.items() if total >= seen) / 2 ** len(moves))


def chance_of_fall(old: PassCount, new: PassCount) -> float:
    """Fisher's test: how often the new trials would get so few of the passes, were all independent."""
    passes, trials = old[0] + new[0], old[1] + new[1]
    if trials > _MAX_EXACT_TRIALS:
        rate = passes / trials
        spread = math.sqrt(rate * (1 - rate) * (1 / old[1] + 1 / new[1]))
        return math.erfc((old[0] / old[1] - new[0] / new[1]) / spread / math.sqrt(2)) / 2 if spread else 1.0
    ways = sum(math.comb(passes, k) * math.comb(trials - passes, new[1] - k) for k in range(new[0] + 1))
    return ways / math.comb(trials, new[1])
