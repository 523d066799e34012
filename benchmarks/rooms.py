"""Talkers in rooms, and how well each comes out.

A scene is an array of images, (talkers, samples, microphones): each talker alone, at each microphone.
"""

from itertools import permutations

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from benchmarks.recordings import DATA

RATE = 16_000
SECONDS = 30
NOISE_DB = -50
SYLLABLE_ROWS = RATE // 4


def speech(rng, talkers, seconds):
    """(talkers, samples) of equal power, each from a random place in another talker's recording."""
    voices = []
    for path in rng.permutation(sorted((DATA / "speech").glob("*.flac")))[:talkers]:
        voice = soundfile.read(path)[0]
        voice = np.resize(np.roll(voice, rng.integers(len(voice))), seconds * RATE)
        voices.append(voice / voice.std())
    return np.array(voices)


def simulated_room(rng, places, microphones):
    """Responses (places, taps, microphones) of a random shoebox, to a ring of microphones 6 to 16 cm wide."""
    import pyroomacoustics as pra  # Only benchmarks have it.

    size = rng.uniform([5, 4.5, 2.6], [8, 6, 3.2])
    absorption, order = pra.inverse_sabine(rng.uniform(0.15, 0.3), size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=order)
    centre = np.append(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), 1.3)

    def around(angle, radius):
        return centre + radius * np.array([np.cos(angle), np.sin(angle), 0])

    radius = rng.uniform(0.03, 0.08)
    room.add_microphone_array(
        np.transpose([around(2 * np.pi * m / microphones, radius) for m in range(microphones)])
    )
    for angle in rng.permutation(np.linspace(30, 150, max(places, 3)))[:places]:
        room.add_source(around(np.radians(angle + rng.uniform(-12, 12)), rng.uniform(1, 1.8)))
    room.compute_rir()
    taps = min(len(response) for responses in room.rir for response in responses)
    return np.transpose([[response[:taps] for response in responses] for responses in room.rir], (1, 2, 0))


def measured_room(rng, places, microphones):
    """Responses at the two ears of a dummy head, from directions 45° or more apart."""
    angles = rng.permutation(np.arange(-75, 61, 45) + 15 * rng.integers(2))[:places]
    paths = [DATA / "rooms" / f"surrey_roomA_az{angle:+03d}.wav" for angle in angles]
    return np.array([soundfile.read(path)[0][:, :microphones] for path in paths])


def scene(seed, room=measured_room, talkers=2, microphones=2, seconds=SECONDS, moves_at=None):
    """The images. From second `moves_at` on, talker 0 speaks from another place."""
    rng = np.random.default_rng(seed)
    voices, responses = speech(rng, talkers, seconds), room(rng, talkers + bool(moves_at), microphones)
    if moves_at:
        after = np.arange(seconds * RATE) >= moves_at * RATE
        voices = np.vstack([voices[0] * ~after, voices[1:], voices[0] * after])
    images = fftconvolve(voices[:, :, None], responses, axes=1)[:, : seconds * RATE]
    if moves_at:
        images[0] += images[-1]
    return images[:talkers]


def mixed(images):
    """What the microphones hear, with their own noise."""
    x = images.sum(axis=0)
    return x + 10 ** (NOISE_DB / 20) * x.std() * np.random.default_rng(0).normal(size=x.shape)


def babble(seed, rows, talkers):
    """As many microphones, and talkers who need no recording: noise whose level changes by the syllable."""
    rng = np.random.default_rng(seed)
    levels = rng.exponential(size=(talkers, rows // SYLLABLE_ROWS + 1)).repeat(SYLLABLE_ROWS, axis=1)
    voices = levels[:, :rows] * rng.laplace(size=(talkers, rows))
    responses = simulated_room(rng, talkers, talkers)
    return mixed(fftconvolve(voices[:, :, None], responses, axes=1)[:, :rows])


def aligned(learner, x):
    """A learner's signals for the rows `x`, with its delay taken out."""
    return np.vstack([learner.process(x).signals, learner.flush().signals])[learner.delay :]


def si_sdr(truth, estimate):
    """Scale-invariant signal-to-distortion ratio in dB (Le Roux and others, 2019)."""
    target = truth * (truth @ estimate) / (truth @ truth)
    return 10 * np.log10((target @ target + 1e-300) / (np.sum((estimate - target) ** 2) + 1e-200))


def improvement(images, signals, start, stop, rate=RATE, microphone=0):
    """The mean SI-SDR improvement between two times in seconds, and the output that each talker is on."""
    span = slice(int(start * rate), int(stop * rate))
    truths = images[:, span, microphone]
    gains = np.array(
        [[si_sdr(t, y) - si_sdr(t, truths.sum(axis=0)) for y in signals[span].T] for t in truths]
    )
    rows = range(len(truths))
    order = max(permutations(range(signals.shape[1]), len(truths)), key=lambda p: gains[rows, p].sum())
    return gains[rows, order].mean(), order
