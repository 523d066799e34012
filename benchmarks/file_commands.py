"""`natgrad separate` and `natgrad predict` on each case, beside one pass of a new learner in the library."""

import io
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import natgrad
from benchmarks.cases import SIZES, every_case
from benchmarks.report import table, wall_seconds
from benchmarks.starts import python
from natgrad_cli.main import app

ROWS = 2**15
# A file must have the square of the components in rows, so a wide one is reduced to this many.
_MOST_COMPONENTS = 32


def _config(case):
    is_wide = case.kind == "ica" and case.size > _MOST_COMPONENTS
    return case.config | ({"components": _MOST_COMPONENTS} if is_wide else {})


def _arguments(case, folder):
    config, source = _config(case), folder / "in.npy"
    np.save(source, case.rows[:ROWS])
    words = ["predict", "--target", case.size] if "inputs" in config else ["separate"]
    words += [source, "-o", folder / "out.npy", "--kind", case.kind]
    words += ["--rate", config["sample_rate"]] if "sample_rate" in config else []
    words += [f"--set={name}={config[name]}" for name in ("components", "hidden") if name in config]
    return list(map(str, words))


def _in_this_process(arguments):
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        status = app(arguments, standalone_mode=False)
    if status:
        raise RuntimeError(said.getvalue())


def _rows(seed, folder):
    for case in every_case(seed):
        arguments, start = _arguments(case, folder), ""
        work = partial(_in_this_process, arguments)
        if case.size == SIZES[case.kind][0]:
            work()  # Imports what the command needs.
            start = f"{wall_seconds(python, '-m', 'natgrad_cli', *arguments) - wall_seconds(work):.2f}"
        ours = wall_seconds(work)
        library = wall_seconds(natgrad.create(_config(case)).process, case.rows[:ROWS])
        times = (f"{seconds * 1e3:,.0f}" for seconds in (ours, library))
        yield f"`{arguments[0]}`", case.kind, case.size, *times, f"{ours / library:.1f}", start


def run(seed, _seconds):
    with TemporaryDirectory() as folder:
        table(
            "File commands",
            ["Command", "Kind", "n", "Work, ms", "Library, ms", "÷ library", "Start-up, s"],
            _rows(seed, Path(folder)),
            f"{ROWS:,} rows from NPY to NPY. Work is the command in a process that has run it before, and "
            f"start-up what a new process adds. ICA keeps at most {_MOST_COMPONENTS} components here.",
        )
    return {}
