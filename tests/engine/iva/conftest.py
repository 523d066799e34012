import numpy as np
import pytest

from benchmarks import recordings, rooms
from natgrad_cli.demo.room import RATE, heard, room, voices


@pytest.fixture
def generated():
    """Images of generated voices, at 8 kHz."""

    def images(talkers=2, microphones=2, seconds=12, seed=0):
        rng = np.random.default_rng(seed)
        return heard(voices(rng, talkers, seconds * RATE), room(rng, talkers, microphones))

    return images


@pytest.fixture
def measured():
    """Images of real speech in the measured room, at 16 kHz."""
    if not recordings.DATA.is_dir():
        pytest.skip(f"needs the recordings in {recordings.DATA}")
    return rooms.scene
