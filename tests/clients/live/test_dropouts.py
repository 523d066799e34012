import numpy as np
import pytest

from natgrad_cli.live.dropouts import Dropouts

RATE, ROWS = 250, 5000


def regular(rng):
    return np.arange(ROWS) / RATE


def drifting(rng):
    return np.arange(ROWS) / RATE * 1.005 + rng.normal(0, 0.001, ROWS)


def each_row_jittered(rng):
    return regular(rng) + rng.normal(0, 0.004, ROWS)


def chunks_jittered(rng):
    """Each chunk is dated back from its arrival, as liblsl does."""
    return regular(rng) + np.repeat(rng.exponential(0.015, ROWS // 10), 10)


def bursts(rng):
    """Each row is stamped on arrival, and they arrive 125 at once."""
    return np.repeat(np.arange(ROWS // 125) / 2 + rng.normal(0, 0.01, ROWS // 125), 125)


def stalled(rng):
    """A second's rows come late, but they all come."""
    times = regular(rng)
    times[2000:2250] = times[2250]
    return times


def gaps(times, kept, chunk=10):
    """The rows lost before each row that follows a gap. Every row must come out, in order and unchanged."""
    dropouts, values, times = Dropouts(RATE), np.arange(ROWS)[kept, None], 1e5 + times[kept]
    out = [
        rows
        for first in range(0, len(times), chunk)
        for rows in dropouts.feed(values[first : first + chunk], times[first : first + chunk])
    ]
    out += dropouts.finish()
    np.testing.assert_array_equal(np.concatenate([rows.values for rows in out]), values)
    np.testing.assert_array_equal(np.concatenate([rows.times for rows in out]), times)
    return {int(rows.values[0, 0]): rows.lost for rows in out if rows.lost is not None}


@pytest.mark.parametrize("stamps", [regular, drifting, each_row_jittered, chunks_jittered, bursts, stalled])
def test_jitter_is_no_gap_and_hides_no_dropout(stamps):
    for seed in range(3):
        times = stamps(np.random.default_rng(seed))
        assert gaps(times, np.r_[:ROWS]) == {}
        assert gaps(times, np.r_[:3000, 3500:ROWS]) == {3500: pytest.approx(500, abs=12)}


@pytest.mark.parametrize("chunk", [1, 7, ROWS])
def test_regular_timestamps_show_each_lost_row(chunk):
    kept = np.r_[:3, 4:1000, 1001:1010, 1030:4990, 4995:ROWS]
    assert gaps(regular(None), kept, chunk) == {4: 1, 1001: 1, 1030: 20, 4995: 5}


def test_a_late_last_chunk_is_no_gap():
    times = chunks_jittered(np.random.default_rng(0))
    times[-10:] = regular(None)[-10:] + 0.1
    assert gaps(times, np.r_[:ROWS]) == {}


def test_a_clock_that_is_set_back_is_a_gap_of_unknown_length():
    times = regular(None)
    times[3000:] -= 1000
    assert gaps(times, np.r_[:ROWS]) == {3000: 0}


def test_regular_rows_are_not_held():
    (rows,) = Dropouts(RATE).feed(np.zeros((3, 1)), np.arange(3) / RATE)
    assert len(rows.values) == 3
