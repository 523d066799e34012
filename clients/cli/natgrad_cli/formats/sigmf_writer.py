"""Writes SigMF, as 32-bit floats."""

import hashlib
from contextlib import ExitStack
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np

from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import Block, Column
from natgrad_cli.problems import require

# These describe the input's bytes, and would be false of the output's.
OF_THE_BYTES = (
    "datatype",
    "sha512",
    "num_channels",
    "dataset",
    "trailing_bytes",
    "header_bytes",
    "collection",
)


class Writer(Output):
    keeps = ("rate", "annotations", "start time")
    holds_complex = True

    @staticmethod
    def files(path: Path) -> list[Path]:
        return [path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data")]

    def holds(self, column: Column) -> bool:
        return column.role not in ("text", "time")

    def begin(self, handles: ExitStack) -> None:
        self._sigmf = require("sigmf", "radio")
        self._meta, data = self.files(self.plan.path)
        self._file = handles.enter_context(data.open("wb"))
        self._hash = hashlib.sha512()

    def append(self, block: Block) -> None:
        samples = np.ascontiguousarray(block.values, "<c8" if self.plan.is_complex else "<f4").data
        self._file.write(samples)
        self._hash.update(samples)

    def finish(self) -> None:
        plan = self.plan
        # Its positions count rows, so they hold only at the input's rate.
        own = isinstance(plan.source.native, dict) and plan.rate == plan.source.rate
        parts = plan.source.native if own else self._described()
        described = _still_true(parts["global"]) | {
            "core:datatype": "cf32_le" if plan.is_complex else "rf32_le",
            "core:num_channels": len(self.columns),
            "core:sha512": self._hash.hexdigest(),
        }
        if plan.rate:
            described["core:sample_rate"] = plan.rate
        captures = [_still_true(segment) for segment in parts["captures"]]
        capture = self._sigmf.SigMFFile(parts | {"global": described, "captures": captures})
        self._meta.write_text(capture.dumps(), "utf-8")

    def _described(self) -> dict[str, Any]:
        source, rate = self.plan.source, self.plan.rate or 0
        parts = source.native if isinstance(source.native, dict) else {"global": {}, "captures": []}
        first = {key: value for segment in parts["captures"][:1] for key, value in segment.items()}
        first["core:sample_start"] = 0
        if source.start:
            first["core:datetime"] = f"{source.start.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        annotations = [
            {
                "core:sample_start": max(round(mark.onset * rate), 0),
                "core:sample_count": round(mark.duration * rate),
                "core:label": mark.text,
            }
            for mark in sorted(self.annotations)
        ]
        return {
            "global": parts["global"] | {"core:offset": 0},
            "captures": [first],
            "annotations": annotations,
        }


def _still_true(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key.removeprefix("core:") not in OF_THE_BYTES}
