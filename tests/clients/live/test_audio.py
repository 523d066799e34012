"""Real PortAudio, on an ALSA device that records from one file and plays into another."""

import ctypes.util
import signal

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    not (ctypes.util.find_library("portaudio") and ctypes.util.find_library("asound")),
    reason="needs PortAudio and ALSA",
)

CONFIG = """
pcm.from_file {{ type file; slave.pcm {{ type null }}; file "/dev/null"; infile "{0}/heard"; format raw }}
pcm.to_file {{ type file; slave.pcm {{ type null }}; file "{0}/played"; format raw }}
"""


@pytest.fixture
def card(tmp_path):
    (tmp_path / "alsa.conf").write_text(CONFIG.format(tmp_path))
    # PortAudio does not start without the system's definitions.
    return {"ALSA_CONFIG_PATH": f"/usr/share/alsa/alsa.conf:{tmp_path}/alsa.conf"}


@pytest.fixture
def sound():
    return (np.random.default_rng(0).integers(-9, 10, (4000, 2)) / 2**14).astype("<f4")


def test_what_the_card_hears_reaches_the_learner(bridge, card, sound, tmp_path):
    (tmp_path / "heard").write_bytes(sound.tobytes())
    command = bridge("--from audio:from_file --rate 8000 --buffer 1e6 --kind summer --to raw", **card)
    command.until(lambda: len(command.out) >= sound.nbytes)
    command.finish(signal=signal.SIGINT)
    assert command.out[: sound.nbytes] == np.cumsum(sound, axis=0).tobytes()


def test_the_learners_output_is_played_to_its_end(bridge, card, sound, tmp_path):
    (tmp_path / "heard").touch()
    flags = "--from raw:f32 --columns 2 --rate 8000 --kind summer --to audio:to_file"
    bridge(flags, **card).finish(sound.tobytes())
    played = np.fromfile(tmp_path / "played", "<f4").reshape(-1, 2)
    np.testing.assert_array_equal(np.trim_zeros(played, axis=0), np.cumsum(sound, axis=0))


def test_an_unknown_card_is_named(bridge, card):
    assert "No input device matching 'absent'" in bridge("--from audio:absent", **card).finish(status=1).err
