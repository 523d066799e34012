"""`natgrad separate` and `natgrad predict` on each case, beside one pass of a new learner in the library."""

import os
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import natgrad
from benchmarks.cases import SIZES, every_case
from benchmarks.mixtures import mixture
from benchmarks.report import table, wall_seconds
from benchmarks.starts import python
from natgrad_cli.main import app

ROWS = 2**15
# A file needs the square of its sources in rows, so a wide one has only this many.
_MOST_SOURCES = 32


def _recording(case):
    """Its rows, and the config of a learner for them."""
    if case.kind == "ica" and case.size > _MOST_SOURCES:
        rows = mixture(case.seed, ROWS, case.size, count=_MOST_SOURCES)[0].astype(np.float32)
        return rows, case.config | {"components": _MOST_SOURCES}
    return case.rows[:ROWS], case.config


def _arguments(config, source):
    words = ["predict", "--target", config["inputs"]] if "inputs" in config else ["separate"]
    words += [source, "-o", source.with_stem("out"), "--kind", config["kind"]]
    words += ["--rate", config["sample_rate"]] if "sample_rate" in config else []
    words += [f"--set={name}={config[name]}" for name in ("components", "hidden") if name in config]
    return list(map(str, words))


def _in_this_process(arguments):
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        app(arguments, standalone_mode=False)


def _rows(seed, source):
    for case in every_case(seed):
        rows, config = _recording(case)
        np.save(source, rows)
        arguments, start = _arguments(config, source), ""
        work = partial(_in_this_process, arguments)
        if case.size == SIZES[case.kind][0]:
            work()  # Imports what the command needs.
            start = f"{wall_seconds(python, '-m', 'natgrad_cli', *arguments) - wall_seconds(work):.2f}"
        ours = wall_seconds(work)
        library = wall_seconds(natgrad.create(config).process, rows)
        times = (f"{seconds * 1e3:,.0f}" for seconds in (ours, library))
        yield f"`{arguments[0]}`", case.kind, case.size, *times, f"{ours / library:.1f}", start


def run(seed, _seconds):
    with TemporaryDirectory() as folder:
        table(
            "File commands",
            ["Command", "Kind", "n", "Work, ms", "Library, ms", "÷ library", "Start-up, s"],
            _rows(seed, Path(folder, "in.npy")),
            f"{ROWS:,} rows from NPY to NPY. Work is the command in a process that has run it before, and "
            f"start-up what a new process adds. The widest ICA has {_MOST_SOURCES} sources here.",
        )
    return {}
