"""Telling steady growth from warm-up, collection and load."""

import pytest

from mcprig.core.resource_evidence import ResourceSample, ResourceSeries, growth_in

MB = 1 << 20


def series(megabytes=lambda step: 50, steps=60, written=0, **others):
    """Each step is 100 calls, and the runtime's warm-up is up to 100 MB."""
    samples, peak = [], 0
    for step in range(steps):
        peak = max(peak, memory := int(megabytes(step) * MB))
        warm_up = min(100 * MB, peak - int(megabytes(0) * MB))
        fields = {"descriptors": 20, "children": 0} | {name: of(step) for name, of in others.items()}
        samples.append(ResourceSample(step * 100, 0, memory, warm_up_memory=warm_up, **fields))
    return ResourceSeries(samples, written=written)


@pytest.mark.parametrize(
    ("shape", "trend"),
    [
        (series(), "bounded"),
        (series(lambda step: 50 + 5 * step), "grows"),
        (series(lambda step: 50 + 5 * step + step % 7 * 10), "grows"),
        (series(lambda step: 50 + step // 4 * 20), "grows"),
        (series(lambda step: 50 + step), "undecided"),
        (series(lambda step: 50 + min(step, 20) * 20), "bounded"),
        (series(lambda step: 50 + step % 10 * 40), "bounded"),
        (series(lambda step: 50 + bool(step) * 400 + step / 5), "undecided"),
        (series(lambda step: 50 + (step > 40) * 400), "undecided"),
        (series(lambda step: 50 + 5 * step, written=60 * MB), "undecided"),
        (series(lambda step: 50 + 5 * step, own_descriptors=lambda step: 5 * step), "undecided"),
        (series(lambda step: 50 + 5 * step, generation=lambda step: step // 3), "too_few_samples"),
        (series(lambda step: 50 + 100 * step, steps=5), "too_few_samples"),
    ],
    ids=[
        *("flat", "leak", "leak under a collector", "leak in steps", "warm-up", "full cache", "collector"),
        *("first call loads a library", "one jump", "stored", "more connections", "new processes", "short"),
    ],
)
def test_memory(shape, trend):
    assert growth_in(shape)["memory"].trend == trend


def test_growth_is_given_for_each_call():
    growth = growth_in(series(descriptors=lambda step: 20 + 50 * step))["descriptors"]
    assert (growth.grows, growth.first, growth.peak) == (True, 20, 2970)
    assert (growth.per_call, growth.per_session) == (0.5, None)


def test_the_sockets_of_mcprigs_own_connections_are_no_leak():
    shape = series(descriptors=lambda step: 20 + 10 * step, own_descriptors=lambda step: 10 * step)
    assert not growth_in(shape)["descriptors"].grows
