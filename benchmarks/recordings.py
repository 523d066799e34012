"""The public recordings that are kept beside the checkout."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def biosignal(name):
    """The rows, the sample rate and the channel names."""
    with np.load(DATA / "biosignals" / f"{name}.npz") as archive:
        return archive["x"], float(archive["rate"]), archive["channels"].tolist()


def regression(name):
    """Rows of inputs and then the target."""
    table = np.genfromtxt(DATA / "regression" / f"{name}.csv", delimiter=",", names=True)
    if name == "gas_turbine":
        return np.column_stack([table[column] for column in (*table.dtype.names[:9], "NOX")])
    drive, response = (
        np.lib.stride_tricks.sliding_window_view(table[column], 4)[:, ::-1] for column in ("V1", "V2")
    )
    return np.column_stack([drive, response[:, 1:], response[:, 1] ** 3, response[:, 0]])
