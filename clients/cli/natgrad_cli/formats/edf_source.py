"""An EDF or BDF input as it is stored.

MNE gives samples only after scaling them by factors that it keeps to itself, and cannot give a writer the
bytes of the channels that were not read. So both are taken from the records here.
"""

from pathlib import Path

import numpy as np

from natgrad_cli.formats.edf_header import Channel, Header
from natgrad_cli.formats.recording import Array


class EdfSource:
    def __init__(self, path: Path, header: Header, records: int, read: dict[int, Channel]) -> None:
        """`read` has the channels that are read, all of one rate, by their place in the header."""
        self.path, self.header, self.records, self.read = path, header, records, read
        # Rows in a record.
        self.samples = int(next(iter(read.values())).samples)
        self._start = header.place(0)
        self._ends = np.cumsum([int(each.samples) for each in header.channels]) * header.sample_bytes
        self._gains, self._offsets = np.array([channel.scale() for channel in read.values()]).T

    def between(self, start: int, stop: int) -> Array:
        """These rows of the channels that are read, in the file's units."""
        first, late = divmod(start, self.samples)
        parts = self._stored(first, -(-stop // self.samples) - first)
        stored = np.stack([parts[place] for place in self.read], axis=1)
        digits = stored.view("<i2") if self.header.sample_bytes == 2 else _widened(stored)
        values: Array = digits.transpose(0, 2, 1).reshape(-1, len(self.read))[late : late + stop - start]
        values = values.astype(float, order="C")
        values *= self._gains
        values += self._offsets
        return values

    @property
    def unread(self) -> dict[int, Channel]:
        """The channels at other rates."""
        channels = enumerate(self.header.channels)
        return {place: each for place, each in channels if place not in self.read and not each.is_annotations}

    def with_unread_channels(self, channels: list[Channel]) -> list[Channel]:
        """`channels` stand for those that were read. All come back in the file's order."""
        placed = dict(zip(self.read, channels, strict=True)) | self.unread
        return [placed[place] for place in sorted(placed)]

    def with_unread_bytes(self, records: Array, first: int) -> Array:
        """The same for the bytes of some records, from record `first` on."""
        parts = self._stored(first, len(records))
        placed = dict(zip(self.read, np.hsplit(records, len(self.read)), strict=True))
        return np.hstack([placed.get(place, parts[place]) for place in sorted([*placed, *self.unread])])

    def _stored(self, first: int, count: int) -> list[Array]:
        """For each channel of the header, (records, bytes)."""
        size = self._ends[-1]
        stored = np.fromfile(self.path, np.uint8, count * size, offset=self._start + first * size)
        return np.hsplit(stored.reshape(count, size), self._ends[:-1])


def _widened(stored: Array) -> Array:
    """Integers of three bytes, as the upper ones of four, so that a shift keeps their signs."""
    words = np.zeros((stored.size // 3, 4), np.uint8)
    words[:, 1:] = stored.reshape(-1, 3)
    return np.asarray(words.view("<i4").reshape(*stored.shape[:-1], -1) >> 8)
