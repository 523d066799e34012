"""Reads SigMF, with fixed-point samples on a scale of −1 to 1."""

import warnings
from datetime import datetime
from pathlib import Path

import numpy as np

from natgrad_cli.formats.columns import numbered
from natgrad_cli.formats.recording import Annotation, Array, Recording
from natgrad_cli.problems import Problem, require


def read(path: Path, channels: str | None) -> Recording:
    sigmf = require("sigmf", "radio")
    files = [path] if path.suffix == ".sigmf" else [path.with_suffix(".sigmf-meta")]
    if not files[0].is_file():
        raise Problem(f"{path} needs its description, {files[0]}")
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always", UserWarning)
        # The checksum, where there is one, is the only sign that the samples were cut short.
        capture = sigmf.fromfile(files[0])
    if capture.data_file is None and capture.data_buffer is None:
        raise Problem(f"{path} has no samples beside it, in {path.with_suffix('.sigmf-data')}")
    files += [Path(capture.data_file)] if capture.data_file else []
    described, segments = capture.get_global_info(), capture.get_captures()
    if any(segment.get("core:header_bytes") for segment in segments[1:]):
        raise Problem(f"{path} has headers between its samples; convert it to a conforming SigMF dataset")
    rate, rows, width = described.get("core:sample_rate"), int(capture.sample_count), capture.num_channels
    offset = described.get("core:offset", 0)
    is_complex = described["core:datatype"].startswith("c")

    def between(start: int, stop: int) -> Array:
        values = capture.read_samples(start, stop - start)
        return np.array(values, complex if is_complex else float).reshape(-1, width)

    annotations = [
        Annotation(
            (mark["core:sample_start"] - offset) / rate,
            mark.get("core:sample_count", 0) / rate,
            mark.get("core:label") or mark.get("core:comment", ""),
        )
        for mark in capture.get_annotations()
        if rate
    ]
    start = segments[0].get("core:datetime") if segments else None
    # A new segment is a retuning or a loss of samples.
    gaps = [segment["core:sample_start"] - offset for segment in segments[1:]]
    return Recording(
        path,
        numbered(width),
        float(rate) if rate else None,
        rows,
        between,
        gaps=gaps,
        is_complex=is_complex,
        annotations=annotations,
        start=datetime.fromisoformat(start) if start else None,
        files=files,
        notes=[str(doubt.message) for doubt in doubts if doubt.category is UserWarning],
        native={"global": described, "captures": segments, "annotations": capture.get_annotations()},
    )
