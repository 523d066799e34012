"""Recordings made in memory, and whole files read or written in one call."""

from pathlib import Path

import numpy as np

from natgrad_cli.formats.blocks import spans
from natgrad_cli.formats.columns import chosen
from natgrad_cli.formats.recording import Column, Recording
from natgrad_cli.formats.writing import open_output

EEG = [Column("Fz", unit="µV"), Column("Cz", unit="µV"), Column("Status", "status")]


def made(values, columns=EEG, rate=250.0, **more):
    def read(start, stop):
        return values[start:stop].copy()

    more |= {"signals": chosen(columns), "is_complex": np.iscomplexobj(values)}
    return Recording(Path("made"), columns, rate, len(values), read, **more)


def eeg(rows=1000):
    rng = np.random.default_rng(rows)
    return np.column_stack([rng.normal([0, 60_000], 30, (rows, 2)), rng.integers(0, 2**16, rows)])


def values_of(recording, size=97):
    return np.concatenate([recording.read(*span) for span in spans(0, recording.rows, size)])


def gaps_of(recording):
    blocks = list(recording.blocks())
    starts = np.cumsum([0, *(len(block.values) for block in blocks)])
    return [start for start, block in zip(starts, blocks, strict=False) if block.gap]


def copied(source, path):
    """The notes on writing `source` to `path`."""
    with open_output(path, source, source.columns, source.rate, source.rows, source.is_complex) as output:
        for first, last in source.unbroken(0, source.rows):
            for span in spans(first, last, 113):
                output.write(source.block(*span))
    return " ".join(output.notes)
