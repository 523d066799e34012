"""Writes EDF+ and BDF+. Each channel's range is taken from its values, so nothing clips."""

import math
from contextlib import ExitStack

import numpy as np

from natgrad_cli.formats import edf_scales
from natgrad_cli.formats.blocks import block_rows, spans
from natgrad_cli.formats.columns import in_ascii, listed
from natgrad_cli.formats.edf_annotations import AnnotationChannel
from natgrad_cli.formats.edf_header import (
    BDF_VERSION,
    BYTES,
    CHANNEL_WIDTHS,
    EDF_VERSION,
    NO_START,
    PADDING,
    Channel,
    General,
    Header,
)
from natgrad_cli.formats.edf_source import EdfSource
from natgrad_cli.formats.extent import Extent
from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import CODES, Annotation, Array, Block, Column
from natgrad_cli.problems import Problem

MISSING = "BAD_missing"
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
# The years that the header's two digits stand for.
YEARS = range(1985, 2085)
# The header has six decimals at most. Values that fill less of their range than this would be flattened.
LEAST_FILL = 1 / 64
# MNE reads annotations to the microsecond, which must be enough to find the row where padding starts.
FASTEST_PADDED = 500_000


class Writer(Output):
    keeps = ("names", "units", "rate", "annotations", "start time")

    def holds(self, column: Column) -> bool:
        # The records keep time themselves, and far more finely than a channel could.
        return column.role not in ("text", "time")

    def begin(self, handles: ExitStack) -> None:
        self._rate = self.needed_rate()
        self._width = 3 if self.format == "BDF" else 2
        self._top = 2 ** (8 * self._width - 1) - 1
        native, signals = self.plan.source.native, self.plan.source.signals
        self._native = native if isinstance(native, EdfSource) else None
        self._narrows = self._native is None or self._native.header.sample_bytes > self._width
        self._mixed = self._native if self._native and self._can_copy_from(self._native) else None
        self._samples, self._seconds = edf_scales.record_shape(self._rate, self.plan.rows)
        if self._mixed:
            self._samples = self.plan.rows // self._mixed.records
            self._seconds = self._mixed.header.general.seconds.replace(",", ".")
            self.notes.append("the channels at other rates were copied as they are")
        if not float(self._seconds) or (self.plan.rows % self._samples and self._rate > FASTEST_PADDED):
            raise Problem(f"{self.format} cannot hold these rows at {self._rate:g} Hz; write .fif or .npy")
        if not math.isclose(stated := self._samples / float(self._seconds), self._rate, rel_tol=1e-12):
            self.notes.append(f"{self.format} states the rate of {self._rate:.12g} Hz as {stated:.12g} Hz")
        self._passing = [i for i, origin in enumerate(self.origins) if origin not in (None, *signals)]
        self._auxiliary = [index for index in self._passing if self.columns[index].role != "signal"]
        self._emptied = False
        self._whole = np.ones(len(self._passing), bool)
        self._channels = self._labelled()
        if self._narrows:
            self._check_codes()
        # Single precision halves the disk traffic. It has bits enough for EDF, once a value of each column
        # is taken off as its origin.
        self._spool = self.new_spool(handles, np.float32 if self._width == 2 else float)
        self._origin = np.full(len(self.columns), np.nan)
        self._extent = Extent(len(self.columns))

    def append(self, block: Block) -> None:
        values = block.values
        if np.isnan(values[:, self._auxiliary]).any():
            # A column of markers is empty between its events, which is no reason to call the signals bad.
            values, self._emptied = values.copy(), True
            values[:, self._auxiliary] = np.nan_to_num(
                values[:, self._auxiliary], posinf=np.inf, neginf=-np.inf
            )
        self._extent.add(values)
        self._origin = np.where(np.isfinite(self._origin), self._origin, self._extent.low)
        with np.errstate(invalid="ignore", over="ignore"):
            self._spool.append(values - self._origin)
        passing = block.values[:, self._passing]
        self._whole &= ~(np.floor(passing) < passing).any(axis=0)

    def finish(self) -> None:
        rows, start = self.written, self.plan.source.start
        records = math.ceil(rows / self._samples)
        channels = self._scaled()
        late = start.microsecond / 1e6 if start else 0
        marks = AnnotationChannel(self._marks(records), records, self._seconds, late, self._width)
        last = Channel(f"{self.format} Annotations", samples=str(marks.samples))
        last = edf_scales.ranged(last, -1, 1, -self._top - 1, self._top)
        every = self._mixed.with_unread_channels(channels) if self._mixed else channels
        header = Header(self._general(records, len(every) + 1), [*every, last])
        gains, offsets = np.array([channel.scale() for channel in channels]).T
        with self.plan.path.open("wb") as file:
            file.write(header.to_bytes())
            for first, stop in spans(0, rows, self._samples * block_rows(sum(int(c.samples) for c in every))):
                samples = self._records(self._spooled(first, stop), gains, offsets)
                record = first // self._samples
                if self._mixed:
                    samples = self._mixed.with_unread_bytes(samples, record)
                file.write(np.hstack([samples, marks.between(record, record + len(samples))]).data)

    def _can_copy_from(self, native: EdfSource) -> bool:
        """Whether it has channels at other rates, and this output is its like, record for record."""
        plan = self.plan
        alike = (self.columns, plan.rate, plan.rows) == (
            plan.source.columns,
            plan.source.rate,
            native.samples * native.records,
        )
        return alike and bool(native.unread) and native.header.sample_bytes == self._width

    def _spooled(self, start: int, stop: int) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(self._spool.read(start, stop) + self._origin)

    def _records(self, values: Array, gains: Array, offsets: Array) -> Array:
        """(records, bytes): in each, one channel's samples after another's."""
        if self._extent.missing:
            filler = np.clip(0, *self._range())
            values = np.where(np.isfinite(values), values, filler)
        if short := -len(values) % self._samples:
            values = np.pad(values, ((0, short), (0, 0)), "edge")
        values -= offsets
        values /= gains
        digits = np.rint(values, out=values).astype("<i4" if self._width == 3 else "<i2")
        digits = np.ascontiguousarray(digits.reshape(-1, self._samples, len(gains)).transpose(0, 2, 1))
        return digits[..., None].view(np.uint8)[..., : self._width].reshape(len(digits), -1)

    def _labelled(self) -> list[Channel]:
        own = list(self._native.read.values()) if self._native else []
        channels = [
            own[origin] if own and origin is not None else _described(column)
            for column, origin in zip(self.columns, self.origins, strict=True)
        ]
        labels = [channel.label for channel in channels]
        changed = []
        for index, (column, channel) in enumerate(zip(self.columns, channels, strict=True)):
            label = channel.label
            if label != column.name and labels.count(label) > 1:
                label = f"{label[: CHANNEL_WIDTHS[0] - len(str(index)) - 1]}~{index}"
            if label != column.name:
                changed.append(f"{column.name} to {label}")
            channels[index] = channel._replace(label=label, samples=str(self._samples))
        if changed:
            self.notes.append(f"names were changed to fit 16 ASCII characters: {listed(changed)}")
        return channels

    def _check_codes(self) -> None:
        """Looks through the input, so that codes which cannot be kept exactly are refused before any work."""
        source = self.plan.source
        codes = [index for index in self._passing if self.columns[index].role in CODES]
        if not codes:
            return
        places = np.array([self.origins[index] for index in codes])
        extent = Extent(len(codes))
        for block in source.blocks():
            extent.add(np.nan_to_num(block.values[:, places].real))
        for index, least, most in zip(codes, extent.low, extent.high, strict=True):
            if not edf_scales.for_whole_numbers(Channel(""), least, most, self._top):
                others = ".bdf or .fif" if self.format == "EDF" else ".fif"
                raise Problem(
                    f"{self.format} cannot hold {self.columns[index].name!r} exactly, as it runs from "
                    f"{least:.0f} to {most:.0f}; write {others}"
                )

    def _range(self) -> tuple[Array, Array]:
        empty = self._extent.low > self._extent.high
        return np.where(empty, 0, self._extent.low), np.where(empty, 0, self._extent.high)

    def _scaled(self) -> list[Channel]:
        whole = dict(zip(self._passing, self._whole, strict=True))
        scaled, rounded = [], []
        for index, (channel, low, high) in enumerate(zip(self._channels, *self._range(), strict=True)):
            exact = None
            if index in whole and self._native and edf_scales.covers(channel, low, high, self._top):
                exact = channel
            elif whole.get(index):
                exact = edf_scales.for_whole_numbers(channel, low, high, self._top)
            fitted = exact or edf_scales.for_any_numbers(channel, low, high, self._top)
            if not fitted or (not exact and 0 < high - low < LEAST_FILL * fitted.scale()[0] * 2 * self._top):
                raise Problem(
                    f"{self.format} cannot state the range of {channel.label!r}, {low:.9g} to {high:.9g}; "
                    "write .fif, .csv or .npy"
                )
            scaled.append(fitted)
            if not exact and high > low:
                rounded.append((fitted.scale()[0], self.columns[index]))
        if rounded and self._narrows:
            step, column = max(rounded)
            size = f"{step:.3g} {column.unit}".strip()
            self.notes.append(
                f"values were rounded to {8 * self._width} bits: steps of {size} in {column.name}"
            )
        return scaled

    def _marks(self, records: int) -> list[Annotation]:
        rate, rows, extent = self._rate, self.written, self._extent
        marks = [Annotation(start / rate, (stop - start) / rate, MISSING) for start, stop in extent.missing]
        if marks:
            self.notes.append(
                f"{self.format} has no missing value: in {extent.missing_rows} rows, annotated {MISSING}, "
                "the value nearest 0 within the channel's range stands in"
            )
        if self._emptied:
            self.notes.append("missing values in columns that are not signals were written as 0")
        if padding := records * self._samples - rows:
            marks.append(Annotation(rows / rate, padding / rate, PADDING))
            self.notes.append(
                f"no length of record divides {rows} rows, so the last row is repeated {padding} "
                f"times and annotated {PADDING}; natgrad leaves those out when it reads the file"
            )
        return self.annotations + marks

    def _general(self, records: int, channels: int) -> General:
        start = self.plan.source.start
        patient, recording, date, time = "X X X X", "Startdate X X X X", *NO_START
        if start:
            recording = f"Startdate {start.day:02}-{MONTHS[start.month - 1]}-{start.year:04} X X X"
            date, time = f"{start:%d.%m.%y}" if start.year in YEARS else date, f"{start:%H.%M.%S}"
        if self._native:
            old = self._native.header.general
            # Plain EDF has free text here, which EDF+ allows after its own subfields.
            plus = old.variant[3:4] == "+"
            patient = old.patient if plus else f"{patient} {old.patient}"
            recording = old.recording if plus else f"{recording} {old.recording}"
        version = BDF_VERSION if self.format == "BDF" else EDF_VERSION
        size, variant = str(BYTES * (channels + 1)), f"{self.format}+C"
        return General(
            version, patient, recording, date, time, size, variant, str(records), self._seconds, str(channels)
        )


def _described(column: Column) -> Channel:
    return Channel(in_ascii(column.name)[: CHANNEL_WIDTHS[0]].strip(), unit=in_ascii(column.unit))
