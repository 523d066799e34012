"""The public recordings that are kept beside the checkout."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def biosignal(name):
    """The rows, the sample rate and the channel names."""
    with np.load(DATA / "biosignals" / f"{name}.npz") as archive:
        return archive["x"], float(archive["rate"]), archive["channels"].tolist()
