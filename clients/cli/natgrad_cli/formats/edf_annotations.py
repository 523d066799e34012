"""The channel of EDF+ that holds each record's time, and the annotations."""

import math
import re
from decimal import Decimal

import numpy as np

from natgrad_cli.formats.recording import Annotation, Array

# Onsets are written to a tenth of a microsecond.
PLACES = 7


class AnnotationChannel:
    def __init__(self, marks: list[Annotation], records: int, seconds: str, late: float, width: int) -> None:
        """The first row comes `late` seconds after the header's time. A sample has `width` bytes."""
        self._seconds, self._late = Decimal(seconds), Decimal(f"{late:.6f}")
        # Any record may hold any annotation, and all are as large as the fullest, so they are spread out.
        lists = [_encoded(mark, late) for mark in sorted(marks)]
        each = max(1, math.ceil(len(lists) / records))
        self._lists = [b"".join(lists[first : first + each]) for first in range(0, len(lists), each)]
        longest = len(self._stamp(records)) + max(map(len, self._lists), default=0)
        self.samples = math.ceil(longest / width)
        self._bytes = self.samples * width

    def between(self, first: int, last: int) -> Array:
        """(records, bytes)"""
        lists = self._lists[first:last]
        lists += [b""] * (last - first - len(lists))
        records = [self._stamp(record) + marks for record, marks in enumerate(lists, first)]
        return np.array(records, f"S{self._bytes}").view(np.uint8).reshape(-1, self._bytes)

    def _stamp(self, record: int) -> bytes:
        return f"+{self._late + record * self._seconds:.6f}\x14\x14\0".encode()


def _encoded(mark: Annotation, late: float) -> bytes:
    duration = f"\x15{np.format_float_positional(mark.duration, PLACES, trim='-')}" if mark.duration else ""
    onset = np.format_float_positional(mark.onset + late, PLACES, trim="-", sign=True)
    text = re.sub(r"[\x00-\x1f]", " ", mark.text)
    return f"{onset}{duration}\x14{text}\x14\0".encode()
