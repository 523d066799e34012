"""Recordings made in memory, and whole files read or written in one call."""

from pathlib import Path

import numpy as np

from natgrad_cli.formats.blocks import blocks_from
from natgrad_cli.formats.columns import signals_of
from natgrad_cli.formats.recording import Column, Recording
from natgrad_cli.formats.writing import open_output

EEG = [Column("Fz", unit="µV"), Column("Cz", unit="µV"), Column("Status", "status")]


def made(values, columns=EEG, rate=250.0, **more):
    blocks = blocks_from(lambda start, stop: values[start:stop], *values.shape)
    is_complex = np.iscomplexobj(values)
    return Recording(
        Path("made"), columns, rate, len(values), blocks, signals_of(columns), is_complex, **more
    )


def eeg(rows=1000):
    rng = np.random.default_rng(rows)
    return np.column_stack([rng.normal([0, 60_000], 30, (rows, 2)), rng.integers(0, 2**16, rows)])


def values_of(recording, size=97):
    return np.concatenate([block.values for block in recording.blocks(size)])


def gaps_of(recording):
    blocks = list(recording.blocks(97))
    starts = np.cumsum([0, *(len(block.values) for block in blocks)])
    return [start for start, block in zip(starts, blocks, strict=False) if block.gap]


def copied(source, path):
    """The notes on writing `source` to `path`."""
    with open_output(path, source, source.columns, source.rate, source.rows, source.is_complex) as output:
        for block in source.blocks(113):
            output.write(block)
    return " ".join(output.notes)
