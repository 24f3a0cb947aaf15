from fractions import Fraction
from random import Random

import pytest

from mcprig.core.statistics import chance_of_gain, clustered_interval, pass_hat_k, wilson


def test_wilsons_interval():
    assert wilson(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_repeats_that_always_agree_add_no_certainty():
    assert clustered_interval([(100, 100), (100, 100), (0, 100)]) == pytest.approx(wilson(2 / 3, 3))
    assert clustered_interval([(50, 100)] * 3) == pytest.approx(wilson(0.5, 300))


def test_pass_hat_k():
    assert pass_hat_k([(3, 3), (2, 3), (1, 1)], 2) == pytest.approx((1 + 1 / 3) / 2)
    assert pass_hat_k([(3, 3), (0, 2), (1, 2), (2, 2)], 3) == pytest.approx(1 / 3)


def test_the_sign_flip_test_is_exact():
    assert chance_of_gain([Fraction(1)] * 5) == 1 / 32
    assert chance_of_gain([Fraction(1), Fraction(1), Fraction(-1, 3)]) == 2 / 8


def test_two_equal_servers_are_seldom_told_apart():
    random, alarms = Random(1), 0
    for _ in range(400):
        rates = [random.random() for _ in range(15)]
        moves = [
            Fraction(sum((random.random() < rate) - (random.random() < rate) for _ in range(5)), 5)
            for rate in rates
        ]
        alarms += chance_of_gain(moves) < 0.05
    assert alarms <= 0.05 * 400
