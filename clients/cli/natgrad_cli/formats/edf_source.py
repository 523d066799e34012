"""An EDF or BDF input as it is stored, from which a writer can copy the channels that were not read."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from natgrad_cli.formats.edf_header import Channel, Header
from natgrad_cli.formats.recording import Array


class EdfSource(NamedTuple):
    path: Path
    header: Header
    records: int
    # The channels that were read, by their place in the header.
    read: dict[int, Channel]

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
        start, size = self.header.place(0), self.header.place(1) - self.header.place(0)
        stored = np.fromfile(self.path, np.uint8, len(records) * size, offset=self.header.place(first))
        ends = [self.header.place(0, place) - start for place in range(1, len(self.header.channels))]
        parts = np.hsplit(stored.reshape(-1, size), ends)
        placed = dict(zip(self.read, np.hsplit(records, len(self.read)), strict=True))
        return np.hstack([placed.get(place, parts[place]) for place in sorted([*placed, *self.unread])])
