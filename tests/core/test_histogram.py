import math

import msgspec
from hypothesis import given, strategies as st

from mcprig.core.histogram import Histogram, Percentiles

durations = st.lists(st.floats(0, 3600), min_size=1, max_size=300)


def histogram_of(values):
    histogram = Histogram()
    for value in values:
        histogram.add(value)
    return histogram


@given(durations)
def test_each_percentile_is_within_half_a_percent_of_the_exact_one(values):
    found, ordered = histogram_of(values).in_ms(), sorted(values)

    for given_ms, share in ((found.p50, 0.5), (found.p95, 0.95), (found.p99, 0.99), (found.max, 1)):
        exact = 1000 * ordered[math.ceil(share * len(values)) - 1]
        assert abs(given_ms - exact) <= exact * 0.005 + 0.001


@given(st.lists(durations, min_size=1, max_size=4))
def test_histograms_that_went_through_json_add_up_exactly(parts):
    sent = (msgspec.json.encode(histogram_of(values)) for values in parts)

    merged = Histogram.of_all(msgspec.json.decode(each, type=Histogram) for each in sent)

    assert merged == histogram_of(value for values in parts for value in values)


def test_its_size_does_not_grow_with_the_number_of_values():
    assert len(histogram_of(number / 100_000 for number in range(100_000)).counts) < 2000


def test_an_empty_one_has_zeros():
    assert Histogram().in_ms() == Percentiles(0, 0, 0, 0)
