import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from natgrad_cli.live.alignment import Alignment


@given(st.integers(0, 9), st.integers(0, 7), st.integers(1, 3), st.lists(st.integers(1, 9), min_size=1))
def test_each_output_row_meets_the_input_row_that_it_stands_for(start, delay, decimation, sizes):
    alignment, position, matched = Alignment(start, None, delay, decimation), start, []
    for size in sizes:
        rows = np.arange(position, position + size)
        alignment.expect(10 * rows[:, None], rows / 4)
        stands_for = rows[rows % decimation == 0] - delay
        if out := alignment.match(stands_for[:, None], -(-position // decimation)):
            matched += np.column_stack([out.values, out.times]).tolist()
        position += size
    expected = [row for row in range(start, position - delay) if (row + delay) % decimation == 0]
    assert matched == [[row, 10 * row, row / 4] for row in expected]
