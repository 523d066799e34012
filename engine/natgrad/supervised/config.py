"""The settings that every supervised learner has."""

from typing import Self

from pydantic import Field, model_validator

from natgrad.config import Config, Count
from natgrad.eta import Auto, SupervisedEta

MOST_FEATURES = 8192


class SupervisedConfig(Config):
    inputs: Count = Field(ge=1, le=MOST_FEATURES, description="Columns in a row before the target.")
    lags: Count = Field(default=0, ge=0, description="Earlier rows of the inputs that are features too.")
    target_lags: Count = Field(default=0, ge=0, description="Earlier targets that are features too.")
    eta: SupervisedEta = Auto()

    @property
    def features(self) -> int:
        """The inputs at lag 0, then at lag 1, …, then the targets from lag 1 on."""
        return self.inputs * (self.lags + 1) + self.target_lags

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.features > MOST_FEATURES:
            raise ValueError(f"inputs and lags make {self.features} features; the limit is {MOST_FEATURES}")
        return self
