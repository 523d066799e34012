"""The settings of an ICA learner."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from natgrad.config import LIVE, Config, Count, OptionalCount, Settings
from natgrad.eta import Auto, BlindEta

MOST_CHANNELS = 512
DEFAULT_HIGHPASS_HZ = 1.0

# Without `fail_fast`, a million wrong entries would each be described before the length is looked at.
_ONE_A_CHANNEL = Field(max_length=MOST_CHANNELS, fail_fast=True)

Index = Annotated[Count, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=128)]
Channels = Annotated[tuple[Index | Name, ...], _ONE_A_CHANNEL]


def _as_lists(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


Names = Annotated[tuple[Name, ...], _ONE_A_CHANNEL]
Weights = Annotated[tuple[float, ...], _ONE_A_CHANNEL]
Matrix = Annotated[tuple[Weights, ...], _ONE_A_CHANNEL, BeforeValidator(_as_lists)]


class Clean(Settings):
    """Which components to take out of the `cleaned` output. The three ways add up."""

    components: Annotated[tuple[Index, ...], _ONE_A_CHANNEL] = Field(
        default=(), description="These, by their index at the time of choosing."
    )
    references: Channels = Field(
        default=(), description="Those that correlate with these channels, such as EOG or ECG leads."
    )
    blinks: bool = Field(default=False, description="Those shaped like blinks. Needs `sample_rate`.")


class ICAConfig(Config):
    """Unmixes instantaneous mixtures, such as EEG and ECG."""

    kind: Literal["ica"] = "ica"
    channels: Count = Field(ge=1, le=MOST_CHANNELS, description="Columns in a row.")
    sample_rate: float | None = Field(default=None, ge=1e-6, le=1e10, description="Rows a second.")
    components: OptionalCount = Field(
        default=None, ge=1, description="Columns of `signals`. By default, one for each unmixed channel."
    )
    highpass_hz: float | None = Field(
        default=None,
        ge=0,
        description="Cut-off of the high-pass: 1 Hz if `sample_rate` is known. 0 removes a running mean.",
    )
    channel_names: Names | None = Field(default=None, description="One name for each channel.")
    passthrough: Channels = Field(
        default=(), description="Channels, by name or index, that are not unmixed, such as triggers."
    )
    initial_unmixing: Matrix | None = Field(
        default=None, description="Weights to start from: components × channels."
    )
    eta: BlindEta = Auto()
    clean: Clean | None = Field(
        default=None, description="Adds the `cleaned` output.", json_schema_extra=LIVE
    )

    @property
    def unmixed_channels(self) -> list[int]:
        return sorted(set(range(self.channels)) - set(self.indices(self.passthrough)))

    @property
    def outputs(self) -> int:
        return self.components or len(self.initial_unmixing or self.unmixed_channels)

    @property
    def cutoff(self) -> float:
        """The high-pass cut-off in cycles a row, or 0 for a running mean."""
        if self.sample_rate is None:
            return 0.0
        if self.highpass_hz is not None:
            return self.highpass_hz / self.sample_rate
        # For a slow sensor, or at radio rates, 1 Hz is either most of the band or no filter at all.
        return DEFAULT_HIGHPASS_HZ / self.sample_rate if 10 <= self.sample_rate <= 1e6 else 0.0

    def indices(self, channels: tuple[int | str, ...]) -> list[int]:
        names = self.channel_names or ()
        for channel in channels:
            if isinstance(channel, str) and channel not in names:
                raise ValueError(f"no channel is named {channel!r}; names come from channel_names")
            if isinstance(channel, int) and channel >= self.channels:
                raise ValueError(f"there is no channel {channel}: they run from 0 to {self.channels - 1}")
        return [names.index(channel) if isinstance(channel, str) else channel for channel in channels]

    def label(self, channel: int) -> str:
        return self.channel_names[channel] if self.channel_names else str(channel)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.channel_names is not None:
            if len(self.channel_names) != self.channels:
                raise ValueError(f"channel_names has {len(self.channel_names)} for {self.channels} channels")
            if len(set(self.channel_names)) != self.channels:
                raise ValueError("channel_names has the same name twice")
        available = len(self.unmixed_channels)
        if not available:
            raise ValueError("passthrough leaves no channel to unmix")
        if self.outputs > available:
            raise ValueError(f"{self.outputs} components cannot come from {available} unmixed channels")
        if self.highpass_hz:
            if self.sample_rate is None:
                raise ValueError("highpass_hz needs sample_rate")
            if not 1e-7 <= self.cutoff < 0.5:
                raise ValueError("highpass_hz must lie between sample_rate / 1e7 and sample_rate / 2")
        if self.initial_unmixing is not None:
            self._check_initial(self.initial_unmixing)
        if self.clean is not None:
            self._check_clean(self.clean)
        return self

    def _check_initial(self, rows: Matrix) -> None:
        if len(rows) != self.outputs or any(len(row) != self.channels for row in rows):
            got = f"{len(rows)} rows of {' or '.join(map(str, sorted({len(row) for row in rows}))) or 0}"
            raise ValueError(f"initial_unmixing must be {self.outputs} rows of {self.channels}, got {got}")
        matrix = np.array(rows)
        if matrix[:, self.indices(self.passthrough)].any():
            raise ValueError("initial_unmixing must be zero in the columns of passthrough channels")
        if np.abs(matrix).max() > 1e30:
            raise ValueError("initial_unmixing has a value above 1e30")
        # Rows of zeros at the end are what a learner of lower rank exports.
        live = np.trim_zeros(matrix, "b", axis=0)
        if not len(live) or np.linalg.matrix_rank(live / (np.abs(live).max(axis=0) + 1e-300)) < len(live):
            raise ValueError("the rows of initial_unmixing must be linearly independent")

    def _check_clean(self, clean: Clean) -> None:
        self.indices(clean.references)
        if max(clean.components, default=0) >= self.outputs:
            raise ValueError(f"clean.components must lie between 0 and {self.outputs - 1}")
        if clean.blinks and not 16 <= (self.sample_rate or 0) <= 50_000:
            raise ValueError(
                "clean.blinks needs a sample_rate from 16 to 50,000, to tell how long a blink lasts"
            )
