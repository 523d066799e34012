"""Writes FIF through MNE, with the input's sensor positions where it had any."""

from contextlib import ExitStack
from datetime import UTC
from typing import Any

import numpy as np

from natgrad_cli.formats.columns import in_ascii, listed
from natgrad_cli.formats.extent import Extent
from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import Array, Block, Column
from natgrad_cli.formats.sensors import SI_FACTORS, SI_UNITS, VOLTAGE_SENSORS
from natgrad_cli.problems import require

# Single precision holds whole numbers exactly up to here.
EXACT_IN_SINGLE = 2**24
# FIF counts the seconds since 1970 in 32 bits.
LATEST_SECOND = 2**31


class Writer(Output):
    keeps = ("names", "units", "rate", "annotations", "start time")

    def begin(self, handles: ExitStack) -> None:
        self._mne = require("mne", "eeg")
        native = self.plan.source.native
        self._raw = native if isinstance(native, self._mne.io.BaseRaw) else None
        self._first = 0
        with self._mne.use_log_level("error"):
            self._info = self._carried_info() or self._new_info()
        units = [SI_UNITS.get(sensor, "") for sensor in self._info.get_channel_types()]
        pairs = [*zip(self.columns, units, strict=True)]
        self._factors = np.array([SI_FACTORS.get(c.unit, 1) if unit == "V" else 1 for c, unit in pairs])
        if lost := [f"{column.name} ({column.unit})" for column, unit in pairs if column.unit and not unit]:
            self.notes.append(f"FIF keeps the values but not the units of {listed(lost)}")
        self._spool, self._extent = self.new_spool(handles), Extent(len(self.columns))

    def append(self, block: Block) -> None:
        self._spool.append(block.values)
        self._extent.add(block.values)

    def finish(self) -> None:
        spool, factors, first = self._spool, self._factors, self._first

        class Spooled(self._mne.io.BaseRaw):  # type: ignore[misc, name-defined]
            """MNE saves a recording that is not in memory piece by piece, asking this method for each."""

            def _read_segment_file(
                self, data: Array, picks: Any, _: int, start: int, stop: int, *__: Any
            ) -> None:
                data[:] = (spool.read(start - first, stop - first) * factors).T[picks]

        large = np.maximum(self._extent.high, -self._extent.low) >= EXACT_IN_SINGLE
        exact = [column.role != "signal" for column in self.columns]
        with self._mne.use_log_level("error"):
            raw = Spooled(self._info, first_samps=[first], last_samps=[first + self.written - 1])
            raw.set_annotations(self._annotations())
            raw.save(self.plan.path, fmt="double" if np.any(large & exact) else "single")
        if outside := len(self.annotations) - len(raw.annotations):
            self.notes.append(f"FIF does not keep the {outside} annotations that lie outside the recording")

    def _annotations(self) -> Any:
        onsets, durations, texts = ([mark[part] for mark in self.annotations] for part in range(3))
        channels = None
        if self._raw and self._info.ch_names == self._raw.ch_names:
            # Annotations of gaps may follow the input's own, and belong to no channel.
            channels = [*self._raw.annotations.ch_names, *[()] * len(onsets)][: len(onsets)]
        return self._mne.Annotations(onsets, durations, texts, ch_names=channels)

    def _carried_info(self) -> Any:
        if not self._raw or self.plan.rate != self.plan.source.rate or None in self.origins:
            return None
        info = self._mne.pick_info(self._raw.info, self.origins)
        # The input's integers needed a calibration. Floats need none, and codes stay exact without one.
        for channel in info["chs"]:
            channel["cal"] = channel["range"] = 1.0
        self._first = int(self._raw.first_samp)
        return info

    def _new_info(self) -> Any:
        names = [column.name for column in self.columns]
        info = self._mne.create_info(
            [in_ascii(name) for name in names], self.needed_rate(), list(map(_sensor, self.columns))
        )
        if changed := [new for old, new in zip(names, info.ch_names, strict=True) if old != new]:
            self.notes.append(f"FIF needs distinct ASCII names, so some became {listed(changed)}")
        start = self.plan.source.start
        if start and abs(start.timestamp()) < LATEST_SECOND:
            info.set_meas_date(start.astimezone(UTC))
        elif start:
            self.notes.append(f"FIF cannot hold a start in {start.year}")
        return info


def _sensor(column: Column) -> str:
    if column.role in ("status", "marker"):
        return "stim"
    # MNE would take the values of any other sensor for volts, whatever they are.
    if column.unit in SI_FACTORS:
        return column.sensor if column.sensor in VOLTAGE_SENSORS else "eeg"
    return column.sensor if column.unit and SI_UNITS.get(column.sensor) == column.unit else "misc"
