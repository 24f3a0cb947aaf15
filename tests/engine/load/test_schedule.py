import pytest

from mcprig.core.load import LoadSettings, share_of
from mcprig.engine.load.schedule import Schedule


def test_calls_that_are_given_back_do_not_restart_a_load_that_was_stopped():
    schedule = Schedule(LoadSettings(calls=100))
    schedule.take(3)
    assert schedule.has_more

    schedule.stop()
    schedule.take(-3)

    assert not schedule.has_more


@pytest.mark.parametrize(("parts", "specs"), [(1, 1), (3, 1), (1, 4), (3, 4)])
def test_the_shares_add_up_to_the_whole(parts, specs):
    whole = LoadSettings(sessions=7, calls=101, duration=12, arrival_rate=90)

    shares = [
        [share_of(whole, (part, parts), (spec, specs)) for part in range(parts)] for spec in range(specs)
    ]

    assert sum(share.calls for of_a_spec in shares for share in of_a_spec) == 101
    assert sum(of_a_spec[0].duration for of_a_spec in shares) == 12
    assert sum(share.sessions for share in shares[0]) == 7
    assert sum(share.arrival_rate for share in shares[0]) == 90
