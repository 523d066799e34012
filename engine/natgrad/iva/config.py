"""The settings of an IVA learner."""

from typing import Literal, Self

from pydantic import Field, model_validator

from natgrad.config import Config, Count, OptionalCount
from natgrad.eta import Auto, BlindEta

MOST_CHANNELS = 8
SHORTEST_FRAME, LONGEST_FRAME = 64, 16_384
# Bounds the stored frames, at about 1.5 KiB for each sample of a frame.
MOST_FRAME_SAMPLES = 49_152
DEFAULT_FRAME_SECONDS = 0.128
# Frames that cover each row.
OVERLAP = 4
# Hops that the transform takes in: the frame, and half as much again before it. Looking back costs no
# delay, and lets the filters span more of the room's response.
SPAN = 6
# Lengths whose FFT is fast, no more than a fifth apart.
_FAST_FRAMES = [odd << power for odd in (1, 3, 5, 7) for power in range(4, 15)]


class IVAConfig(Config):
    """Separates talkers in a reverberant room."""

    kind: Literal["iva"] = "iva"
    channels: Count = Field(ge=1, le=MOST_CHANNELS, description="Microphones: the columns in a row.")
    sample_rate: float = Field(ge=1000, le=384_000, description="Rows a second.")
    frame: OptionalCount = Field(
        default=None,
        ge=SHORTEST_FRAME,
        le=LONGEST_FRAME,
        multiple_of=OVERLAP,
        description="Rows in a frame, and the delay. By default, up to 128 ms.",
    )
    talkers: OptionalCount = Field(
        default=None, ge=1, description="Columns of `signals`. By default, one for each microphone."
    )
    eta: BlindEta = Auto()

    @property
    def outputs(self) -> int:
        return self.talkers or self.channels

    @property
    def frame_rows(self) -> int:
        most = min(
            DEFAULT_FRAME_SECONDS * self.sample_rate, LONGEST_FRAME, MOST_FRAME_SAMPLES / self.channels
        )
        return self.frame or max(rows for rows in _FAST_FRAMES if rows <= most)

    @property
    def hop(self) -> int:
        return self.frame_rows // OVERLAP

    @property
    def bins(self) -> int:
        return SPAN * self.hop // 2 + 1

    def frames_in(self, seconds: float) -> float:
        return seconds * self.sample_rate / self.hop

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.outputs > self.channels:
            raise ValueError(f"{self.outputs} talkers cannot be separated with {self.channels} microphones")
        if (samples := self.channels * self.frame_rows) > MOST_FRAME_SAMPLES:
            raise ValueError(f"channels × frame must be at most {MOST_FRAME_SAMPLES}, got {samples}")
        return self
