"""Online regression from other libraries. Each takes rows of inputs and target, and gives its predictions."""

import tempfile
from pathlib import Path

import numpy as np
import padasip
from river import linear_model, optim, preprocessing
from vowpalwabbit import Workspace

from benchmarks.report import cpu_seconds

_TIMED_ROWS = 4096


def river_model(rate):
    return preprocessing.StandardScaler() | linear_model.LinearRegression(optim.SGD(rate), intercept_lr=rate)


def river(rows, rate):
    model = river_model(rate)
    predictions = []
    for *inputs, target in rows.tolist():
        x = dict(enumerate(inputs))
        predictions.append(model.predict_one(x))
        model.learn_one(x, target)
    return np.array(predictions)


def padasip_rls(rows, forgetting):
    x = np.column_stack([rows[:, :-1], np.ones(len(rows))])
    with np.errstate(all="ignore"):
        return padasip.filters.FilterRLS(x.shape[1], mu=forgetting, eps=1e-6, w="zeros").run(rows[:, -1], x)[
            0
        ]


def rls_rate(rows, _config):
    """Rows a second."""
    return _TIMED_ROWS / cpu_seconds(padasip_rls, rows[:_TIMED_ROWS].astype(float), 1, repeats=2)[0]


def vowpal_wabbit_seconds(rows):
    """CPU time for one pass of its own driver over its own binary cache, which is its fastest input."""
    with tempfile.TemporaryDirectory() as folder:
        text, cache = Path(folder, "rows.txt"), Path(folder, "rows.cache")
        lines = (
            f"{row[-1]} | " + " ".join(f"{j}:{x:.6g}" for j, x in enumerate(row[:-1]))
            for row in rows.tolist()
        )
        text.write_text("\n".join(lines) + "\n")

        def one_pass():
            Workspace(arg_list=["--quiet", "--data", str(text), "--cache_file", str(cache)]).finish()

        one_pass()
        return cpu_seconds(one_pass, repeats=3)[0]
