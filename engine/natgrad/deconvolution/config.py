"""The settings of a deconvolution learner."""

from typing import Literal, Self

from pydantic import Field, model_validator

from natgrad.config import Config, Count, OptionalCount
from natgrad.eta import Auto, BlindEta

MOST_CHANNELS = 8
# The metric is a square matrix of this side, and is inverted within one call.
MOST_WEIGHTS = 512
DEFAULT_SYMBOLS = 32


class DeconvolutionConfig(Config):
    """Undoes echoes and cross-talk between white sources, such as the symbols of a radio link."""

    kind: Literal["deconvolution"] = "deconvolution"
    channels: Count = Field(ge=1, le=MOST_CHANNELS, description="Columns in a row.")
    sources: OptionalCount = Field(
        default=None, ge=1, description="Columns of `signals`. By default, one for each channel."
    )
    taps: OptionalCount = Field(
        default=None, ge=2, description=f"Rows that a filter spans. By default, {DEFAULT_SYMBOLS} symbols."
    )
    iq: bool = Field(default=False, description="Samples are complex.")
    samples_per_symbol: Count = Field(default=1, ge=1, le=2, description="Rows in for each row of `signals`.")
    eta: BlindEta = Auto()

    @property
    def outputs(self) -> int:
        return self.sources or self.channels

    @property
    def span(self) -> int:
        """The taps in use."""
        return self.taps or DEFAULT_SYMBOLS * self.samples_per_symbol

    @property
    def width(self) -> int:
        """The weights of one output."""
        return self.span * self.channels

    @property
    def parts(self) -> int:
        """The real numbers in a sample."""
        return 2 if self.iq else 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.outputs > self.channels:
            raise ValueError(f"{self.outputs} sources cannot come from {self.channels} channels")
        if self.width > MOST_WEIGHTS:
            raise ValueError(f"taps × channels must be at most {MOST_WEIGHTS}, got {self.width}")
        return self
