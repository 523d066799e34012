"""The settings of a perceptron."""

from typing import Literal, Self

from pydantic import Field, model_validator

from natgrad.supervised.config import SupervisedConfig

# The recursive metric takes the square of this in time and memory.
MOST_RECURSIVE = 1024


class PerceptronConfig(SupervisedConfig):
    """Predicts a target from inputs, as f(weights · inputs + bias)."""

    kind: Literal["perceptron"] = "perceptron"
    activation: Literal["linear", "bipolar", "logistic"] = Field(
        default="linear", description="f. `bipolar` is (1 − e⁻ᵘ) / (1 + e⁻ᵘ), and `logistic` a probability."
    )
    metric: Literal["recursive", "closed_form"] = Field(
        default="recursive",
        description="`closed_form` takes time linear in the features, and assumes them uncorrelated.",
    )

    @model_validator(mode="after")
    def _check_metric(self) -> Self:
        if self.metric == "recursive" and self.features > MOST_RECURSIVE:
            raise ValueError(
                f"the recursive metric takes up to {MOST_RECURSIVE} features, not {self.features}; "
                'set metric="closed_form"'
            )
        return self
