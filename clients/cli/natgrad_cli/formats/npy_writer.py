"""Writes NumPy's arrays, as rows × columns in double precision."""

from contextlib import ExitStack

import numpy as np

from natgrad_cli.formats.output import Output
from natgrad_cli.formats.recording import Block


class Writer(Output):
    keeps = ()
    holds_complex = True

    def begin(self, handles: ExitStack) -> None:
        self._file = handles.enter_context(self.plan.path.open("wb"))
        self._dtype = "<c16" if self.plan.is_complex else "<f8"
        shape = (int(self.plan.rows), len(self.columns))
        header = {"descr": self._dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)

    def append(self, block: Block) -> None:
        self._file.write(np.ascontiguousarray(block.values, self._dtype).data)

    def finish(self) -> None:
        self._file.flush()
