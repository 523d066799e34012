"""The learner of docs/extending.md obeys the laws, and is served like any other."""

import importlib
import sys

import numpy as np
import pytest

from benchmarks.launch import SERVE, launched
from natgrad import registry
from natgrad_client import Client
from tests.comparing import assert_same
from tests.engine import test_laws
from tests.test_docs import DOCS, examples

CONFIG = {"kind": "oja", "channels": 3}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("extension")
    (path / "oja.py").write_text(examples(DOCS / "extending.md", "python")[0], "utf-8")
    return path


@pytest.fixture
def oja(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    learner_type = importlib.import_module("oja").Oja
    monkeypatch.setitem(registry._kinds, "oja", learner_type)
    return learner_type


@pytest.mark.usefixtures("oja")
def test_it_obeys_the_laws():
    test_laws.test_any_chunking_gives_the_same_bits(CONFIG)
    test_laws.test_a_restored_learner_continues_with_the_same_bits(CONFIG, 1700)
    test_laws.test_an_output_never_depends_on_a_later_row(CONFIG)
    test_laws.test_units_do_not_matter(CONFIG, 1e-6)
    test_laws.test_bad_rows_are_counted_and_do_not_poison_it(CONFIG)
    test_laws.test_a_frozen_learner_keeps_its_weights_and_learns_again_when_thawed(CONFIG)


def test_served_it_finds_the_principal_component_and_outlives_a_kill(oja, folder):
    rows = np.random.default_rng(0).normal(size=(20_000, 3)) @ [[3, -1, 0], [0, 1, 0], [1, 0, 1]]
    local, path = oja(channels=3), ":".join([str(folder), *sys.path])
    with launched("oja", *SERVE[1:], PYTHONPATH=path) as server, Client(server.url) as client:
        learner = client.create("strongest", **CONFIG)
        with learner.stream() as stream:
            for number, chunk in enumerate(np.split(rows, 20)):
                if number == 10:
                    server.restart()
                assert_same(stream.process(chunk), local.process(chunk))
        direction = learner.weights()["direction"]
    assert abs(direction @ np.linalg.eigh(rows.T @ rows)[1][:, -1]) > 0.999
