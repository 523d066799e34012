import re

import numpy as np
import pytest

import natgrad
from tests.clients.files.scenes import numbers, read_table, sensor_log, write_table


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--set lags=1", {"kind": "perceptron", "lags": 1}),
        ("--kind mlp", {"kind": "mlp", "hidden": 8}),
    ],
)
def test_predictions_are_the_streams_beside_the_labels_and_the_error_is_theirs(run, flags, settings):
    log = sensor_log() | {"site": ["north", "south, upper"] * 1500}
    log["reading"][[100, *range(2900, 3000)]] = np.nan
    write_table("in.csv", log)
    said = run(f"predict in.csv --target reading -o out.csv {flags}")
    table = read_table("out.csv")
    assert list(table) == ["time", "site", "reading", "reading_predicted"]
    assert (list(table["time"]), list(table["site"])) == (list(log["time"]), log["site"])
    np.testing.assert_array_equal(numbers(table["reading"]), log["reading"])
    rows = np.column_stack([log[name] for name in ("temperature", "humidity", "reading")])
    expected = natgrad.create(settings | {"inputs": 2}).process(rows).signals[:, 0]
    np.testing.assert_array_equal(numbers(table["reading_predicted"]), expected)
    rmse = np.sqrt(np.nanmean((expected - log["reading"])[1:] ** 2))
    assert float(re.search(r"RMSE ([\d.]+),", said)[1]) == pytest.approx(rmse, rel=1e-3)
    assert "101 rows have no target" in said


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        (2, "--target reading --channels temperature,humidity", "too short"),
        (50, "--target pressure", "pressure"),
        (50, "--target humidity,reading", "one column"),
        (50, "--target reading --channels reading", "no column to predict from"),
        (50, "--target reading --set activation=logistic", "logistic"),
    ],
)
def test_what_cannot_be_predicted_is_refused_with_the_cause(run, rows, flags, words):
    write_table("in.csv", sensor_log(rows))
    assert words in run.refusal(f"predict in.csv -o out.csv {flags}")
