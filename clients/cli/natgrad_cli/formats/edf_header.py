"""The header of EDF and BDF. MNE hides each channel's rate and scale, and no library writes as a stream."""

from pathlib import Path
from typing import NamedTuple

from natgrad_cli.problems import Problem

BYTES = 256
EDF_VERSION, BDF_VERSION = "0", "\xffBIOSEMI"
# What MNE, too, calls the rows that fill a last record.
PADDING = "BAD_ACQ_SKIP"
# The date and time that EDF+ gives a recording whose start is not known.
NO_START = ("01.01.85", "00.00.00")


class General(NamedTuple):
    version: str
    patient: str
    recording: str
    date: str
    time: str
    header_bytes: str
    variant: str
    records: str
    seconds: str
    channels: str


class Channel(NamedTuple):
    label: str
    transducer: str = ""
    unit: str = ""
    physical_min: str = "-1"
    physical_max: str = "1"
    digital_min: str = "-32768"
    digital_max: str = "32767"
    filters: str = ""
    samples: str = "1"
    reserved: str = ""

    @property
    def is_annotations(self) -> bool:
        return self.label in ("EDF Annotations", "BDF Annotations")

    def scale(self) -> tuple[float, float]:
        """physical = gain · digital + offset"""
        low, high, bottom, top = map(number, self[3:7])
        gain = ((high - low) or 1) / ((top - bottom) or 1)
        return gain, low - gain * bottom


GENERAL_WIDTHS = (8, 80, 80, 8, 8, 8, 44, 8, 8, 4)
CHANNEL_WIDTHS = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)


class Header(NamedTuple):
    general: General
    channels: list[Channel]

    @property
    def sample_bytes(self) -> int:
        return 3 if self.general.version == BDF_VERSION else 2

    def place(self, record: int, channel: int = 0) -> int:
        """The byte at which a channel's samples start within a record."""
        samples = [int(each.samples) for each in self.channels]
        return BYTES * (len(samples) + 1) + self.sample_bytes * (
            record * sum(samples) + sum(samples[:channel])
        )

    def to_bytes(self) -> bytes:
        fields = [*zip(self.general, GENERAL_WIDTHS, strict=True)]
        for index, width in enumerate(CHANNEL_WIDTHS):
            fields += [(channel[index], width) for channel in self.channels]
        return "".join(text[:width].ljust(width) for text, width in fields).encode("latin-1")


def read_header(path: Path) -> Header:
    with path.open("rb") as file:

        def field(width: int) -> str:
            return file.read(width).decode("latin-1").split("\0")[0].strip()

        general = General(*map(field, GENERAL_WIDTHS))
        if general.version not in (EDF_VERSION, BDF_VERSION) or not general.channels.isdecimal():
            raise Problem(f"{path} does not start with an EDF or BDF header")
        count = int(general.channels)
        if path.stat().st_size < BYTES * (count + 1):
            raise Problem(f"{path} is cut short within its header")
        fields = [[field(width) for _ in range(count)] for width in CHANNEL_WIDTHS]
    return Header(general, [Channel(*channel) for channel in zip(*fields, strict=True)])


def number(field: str) -> float:
    return float(field.replace(",", "."))
