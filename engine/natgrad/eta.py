"""The rules for the learning rate η: their settings, and the arithmetic that every kind shares."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from natgrad.config import LIVE, Settings
from natgrad.jit import jit
from natgrad.state import Record, record

AUTO, CONSTANT, INVERSE_TIME, AMARI = range(4)
_CODES = {"auto": AUTO, "constant": CONSTANT, "inverse_time": INVERSE_TIME, "amari": AMARI}


class Auto(Settings):
    """Falls as 1/t while the stream is stationary, and rises when it changes."""

    rule: Literal["auto"] = "auto"


class Constant(Settings):
    """The same η for every row."""

    rule: Literal["constant"] = "constant"
    value: float = Field(gt=0, le=1)


class InverseTime(Settings):
    """η = 1/t (eq. 4.4)."""

    rule: Literal["inverse_time"] = "inverse_time"


class Amari(Settings):
    """η ← η exp(α (β l − η)) (eq. 5.2), for a loss l that vanishes at the optimum."""

    rule: Literal["amari"] = "amari"
    alpha: float = Field(gt=0)
    beta: float = Field(gt=0)


def _refuse_amari(value: Any) -> Any:
    if isinstance(value, dict) and value.get("rule") == "amari":
        raise ValueError("the amari rule needs a loss that vanishes at the optimum, so a supervised learner")
    return value


_FIELD = Field(discriminator="rule", description="The rule for the learning rate.", json_schema_extra=LIVE)
BlindEta = Annotated[Auto | Constant | InverseTime, _FIELD, BeforeValidator(_refuse_amari)]
SupervisedEta = Annotated[Auto | Constant | InverseTime | Amari, _FIELD]


def new_schedule() -> Record:
    return record(rule=AUTO, frozen=0, value=0.0, alpha=0.0, beta=0.0)


def set_schedule(schedule: Record, eta: Auto | Constant | InverseTime | Amari, frozen: bool) -> None:
    schedule["rule"], schedule["frozen"] = _CODES[eta.rule], frozen
    for name in ("value", "alpha", "beta"):
        schedule[name] = getattr(eta, name, 0.0)


@jit
def next_eta(schedule: Record, t: float, eta: float, loss: float) -> float:
    """η after `t` rows, given the last η and loss. Under `auto`, which is each kind's own, `eta` stands."""
    if schedule.rule == CONSTANT:
        return float(schedule.value)
    if schedule.rule == INVERSE_TIME:
        return 1 / max(t, 1.0)
    if schedule.rule == AMARI:
        return eta * math.exp(schedule.alpha * (schedule.beta * loss - eta))
    return eta
