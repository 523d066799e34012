"""Databases as each version of the tables and records left them still open, whole.

A file in stored/ is never written again. `python -m tests.service.test_released_storage` adds this version's.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import natgrad
from natgrad_client import Client
from natgrad_service.server import Server
from natgrad_service.settings import Settings
from natgrad_service.storage.database import FILE_NAME
from natgrad_service.storage.schema import REVISION

STORED = Path(__file__).with_name("stored")
CONFIGS = {
    "ica": {"channels": 2},
    "deconvolution": {"channels": 1, "taps": 4},
    "iva": {"channels": 2, "sample_rate": 2000},
    "perceptron": {"inputs": 1},
    "mlp": {"inputs": 1, "hidden": 2},
}
CHECKPOINT_ROWS, LOG_ROWS = 600, 100


def rows_for(learner):
    return np.random.default_rng(0).laplace(size=(CHECKPOINT_ROWS + LOG_ROWS, learner.layout.columns))


def test_this_version_has_its_file():
    assert (STORED / f"{REVISION}.db").is_file()


@pytest.mark.parametrize("file", sorted(STORED.glob("*.db")), ids=lambda file: file.name)
def test_every_kind_opens_with_its_checkpoint_log_and_settings(file, tmp_path, own_server):
    (tmp_path / "data").mkdir()
    shutil.copy(file, tmp_path / "data" / FILE_NAME)
    with Client(own_server()) as client:
        for kind, config in CONFIGS.items():
            learner = client.learner(kind)
            info, restored = learner.info(), natgrad.restore(learner.snapshot())
            assert (info.kind, info.durable, info.config["frozen"]) == (
                kind,
                CHECKPOINT_ROWS + LOG_ROWS,
                True,
            )
            assert config.items() <= info.config.items()
            with learner.stream() as stream:
                signals = stream.process(rows_for(restored)).signals
            assert np.isfinite(signals).all()
            assert signals.any()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Server(Settings(data_dir=Path(folder))).in_background() as url, Client(url) as client:
            for kind, config in CONFIGS.items():
                local = natgrad.create({"kind": kind, **config})
                local.process(rows_for(local)[:CHECKPOINT_ROWS])
                with client.restore(kind, local.snapshot()).stream() as stream:
                    stream.process(rows_for(local)[CHECKPOINT_ROWS:])
                    stream.update(frozen=True)
        with (STORED / f"{REVISION}.db").open("xb") as file:
            file.write(Path(folder, FILE_NAME).read_bytes())
