"""When the kernel stops for the supervisor's routine checks: an audit, or the end of replay.

A stop costs as much as a thousand rows of a few channels, so it is made only if a check may pay.
"""

from natgrad.ica.state import REPLAYING
from natgrad.jit import jit
from natgrad.result import Array
from natgrad.state import Record

AUDIT_PERIOD = 4096
HAND_OVER_PERIOD = 4 * AUDIT_PERIOD
# Up to this rank a block has too few pairs to show every change.
FEW = 3
# Until this age a change can pass for the stream's nature, and make an ideal stream look real.
_YOUNG_ROWS = 32768
# Outputs that stay this many times too loud or too quiet will not come back to scale by learning. It is
# 80 dB, more than lies between a sound and the noise in its pauses.
GAIN_RANGE = 1e4


@jit
def is_check_due(fit: Record, clock: int, outputs: Array, capacity: int) -> bool:
    """`outputs` is one of the latest rows, and `capacity` the reservoir's."""
    if clock % AUDIT_PERIOD:
        return False
    size = 0.0
    for i in range(fit.rank):
        size += abs(outputs[i])
    off_scale = not 1 / GAIN_RANGE < size / fit.rank < GAIN_RANGE
    few = 2 <= fit.rank <= FEW and (fit.ideal > 0 or fit.age < _YOUNG_ROWS)
    full = fit.phase == REPLAYING and fit.age >= capacity and clock % HAND_OVER_PERIOD == 0
    return bool(off_scale or few or full)
