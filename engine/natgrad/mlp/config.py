"""The settings of a multilayer perceptron."""

from typing import Literal, Self

from pydantic import Field, model_validator

from natgrad.config import Count
from natgrad.supervised.config import SupervisedConfig

# A row takes the square of this in time, and the metric 8 MiB.
MOST_PARAMETERS = 1024


class MLPConfig(SupervisedConfig):
    """Predicts a target from inputs, through one layer of bipolar sigmoids and a linear output."""

    kind: Literal["mlp"] = "mlp"
    hidden: Count = Field(ge=1, description="Hidden units.")
    seed: Count = Field(default=0, ge=0, lt=2**63, description="Chooses the first weights.")

    @property
    def parameters(self) -> int:
        return self.hidden * (self.features + 2) + 1

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if self.parameters > MOST_PARAMETERS:
            raise ValueError(
                f"{self.hidden} hidden units on {self.features} features make {self.parameters} parameters; "
                f"the limit is {MOST_PARAMETERS}"
            )
        return self
