"""Writes WAV as 32-bit floats and FLAC as 24-bit integers, at a level that can be heard and does not clip."""

from contextlib import ExitStack

import numpy as np

from natgrad_cli.formats.blocks import block_rows, spans
from natgrad_cli.formats.extent import Extent
from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import Block, Column
from natgrad_cli.problems import Problem, require

# A peak under −40 dB of full scale is hard to hear. One that had to be moved is put at −1 dB.
QUIET_PEAK, NEW_PEAK = 0.01, 0.89
# Beyond about 4 GiB a WAV's lengths overflow, and RF64 takes over.
WAV_BYTES = 2**32 - 2**16
MOST_CHANNELS = {"WAV": 1024, "FLAC": 8}


class Writer(Output):
    keeps = ("rate",)

    def holds(self, column: Column) -> bool:
        # A counter or a clock would set the level of the whole file.
        return column.role == "signal" or (column.role != "text" and column in self._chosen())

    def _chosen(self) -> list[Column]:
        return [self.plan.source.columns[index] for index in self.plan.source.signals]

    def begin(self, handles: ExitStack) -> None:
        soundfile = require("soundfile", "audio")
        rate, width = self.needed_rate(), len(self.columns)
        if rate != round(rate):
            raise Problem(f"{self.format} needs a whole number of rows a second, not {rate:g}; write .npy")
        if width > MOST_CHANNELS[self.format]:
            raise Problem(f"{self.format} holds {MOST_CHANNELS[self.format]} channels at most, not {width}")
        container, subtype = self.format, "FLOAT" if self.format == "WAV" else "PCM_24"
        if container == "WAV" and 4 * width * self.plan.rows > WAV_BYTES:
            container = "RF64"
        try:
            file = soundfile.SoundFile(self.plan.path, "w", round(rate), width, subtype, format=container)
        except soundfile.LibsndfileError as error:
            raise Problem(f"{self.format} cannot be written at {rate:g} Hz: {error.error_string}") from None
        self._file = handles.enter_context(file)
        self._spool, self._extent = self.new_spool(handles), Extent(width)

    def append(self, block: Block) -> None:
        self._spool.append(block.values)
        self._extent.add(block.values)

    def finish(self) -> None:
        extent = self._extent
        peak = float(max(extent.high.max(), -extent.low.min(), 0))
        gain = NEW_PEAK / peak if peak > 1 or 0 < peak < QUIET_PEAK else 1
        if gain != 1:
            reason = "would clip" if peak > 1 else "would be too quiet"
            self.notes.append(f"every channel was multiplied by {gain:.6g}, as a peak of {peak:.3g} {reason}")
        if extent.missing:
            self.notes.append(f"missing values in {extent.missing_rows} rows were written as silence")
        for start, stop in spans(0, self.written, block_rows(len(self.columns))):
            self._file.write(np.nan_to_num(gain * self._spool.read(start, stop), posinf=0, neginf=0))
