"""The supervised kinds through a real server, with no special case in the service."""

import numpy as np
import pytest

import natgrad
from benchmarks.teachers import lesson
from tests.comparing import assert_same, bits


@pytest.mark.parametrize("settings", [{"kind": "perceptron"}, {"kind": "mlp", "hidden": 2}])
def test_predictions_and_weights_come_back_with_the_librarys_bits(client, settings):
    rows = lesson(0, 1000, inputs=3, raw=True).rows
    rows[::7, -1] = rows[500, 0] = np.nan
    local = natgrad.create({"inputs": 3, **settings})
    remote = client.create(f"supervised-{settings['kind']}", inputs=3, **settings)
    with remote.stream() as stream:
        for chunk in np.array_split(rows, 30):
            assert_same(stream.process(chunk), local.process(chunk))
    assert bits(remote.weights()) == bits(local.learned())


def test_a_logistic_target_out_of_range_is_refused_over_http(client, http):
    learner = client.create("logistic", kind="perceptron", inputs=1, activation="logistic")
    reply = http.post("/v1/learners/logistic/process", json={"samples": [[0.5, 1], [0.1, 2]]})
    assert reply.is_client_error and "from 0 to 1, got 2" in reply.json()["message"]
    assert learner.info().position == 0
