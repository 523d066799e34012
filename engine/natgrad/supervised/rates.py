"""The rules for η as a supervised learner applies them."""

from natgrad.eta import AMARI, Amari, Auto, Constant, InverseTime, next_eta
from natgrad.jit import inline
from natgrad.state import Record

# Converged: η × parameters, the share that the weights' own error adds to the noise, is below this.
CONVERGED = 0.02
# Eq. 5.2 multiplies η, so it could never leave zero.
_LEAST = 1e-30


def first_eta(rule: Auto | Constant | InverseTime | Amari, rows: int, carried: float) -> float:
    """η when a rule takes over after `rows` rows. One that adapts goes on from `carried`."""
    if isinstance(rule, Constant):
        return rule.value
    return 1 / (rows + 1) if isinstance(rule, InverseTime) else carried


@inline
def guarded_eta(schedule: Record, rows: int, eta: float, loss: float, most: float) -> float:
    """η for the row after `rows`. Eq. 5.2 is held to `most`: unguarded, it diverges for α ≥ 2.5 and β ≥ 1."""
    eta = next_eta(schedule, rows + 1.0, eta, loss)
    return max(min(eta, most), _LEAST) if schedule.rule == AMARI else eta
