"""`auto`: η falls as 1/t, and climbs the gradient of the likelihood with respect to ln η.

m = ∂θ / ∂ ln η is carried along with θ. A residual r that agrees with J · m would have been smaller under a
higher η. At the start, and after a surge of the residuals, η is held high so that the units can part.
"""

import math

from natgrad.jit import jit
from natgrad.state import Record, record

# η × parameters: the most, and the least while it is held.
MOST, HELD = 1.0, 0.5
# Rows for each parameter for which η is held. Decay that starts too early leaves a unit idle.
_HOLD_EACH = 100
# Unpushed, η falls as this over t.
_FALL = 3.0
# ln η moves by about this much in 1/η rows of noise.
_GAIN = 0.4
# The push is measured against its own size over so many rows, and clipped.
_PUSH_ROWS, _MOST_PUSH = 100, 3.0
# A surge: the residuals' variance is this many times its mean over so many rows.
_SURGE, _CALM_ROWS = 4.0, 1000


def new_pace() -> Record:
    return record(hold=0, squares=0.0, calm=0.0)


@jit
def auto_eta(pace: Record, eta: float, push: float, variance: float, rows: int, parameters: int) -> float:
    """The next η, given push = r J · m and the residuals' variance after `rows` rows."""
    pace.squares += (push * push - pace.squares) / min(rows, _PUSH_ROWS)
    pace.calm += (variance - pace.calm) / min(rows, _CALM_ROWS)
    if rows == 1 or variance > _SURGE * pace.calm:
        pace.hold = _HOLD_EACH * parameters
    push = min(max(push / (math.sqrt(pace.squares) + 1e-300), -_MOST_PUSH), _MOST_PUSH)
    eta *= math.exp(_GAIN * math.sqrt(eta) * push) / (1 + eta / _FALL)
    if pace.hold > 0:
        pace.hold -= 1
        eta = max(eta, HELD / parameters)
    return min(max(eta, 1 / (rows + parameters)), MOST / parameters)
