"""The state of an IVA learner, and the sizes that follow from its settings."""

from typing import NamedTuple

import numpy as np

from natgrad.eta import new_schedule
from natgrad.inputs import Inputs, new_inputs
from natgrad.iva.config import SPAN, IVAConfig
from natgrad.iva.framing import Framing, new_framing, windows
from natgrad.result import Array
from natgrad.simd import LANES, padded, zeros
from natgrad.state import Record, record

# Frames kept for replay: 8 s at the default frame. Older ones live on in the archive.
STORED = 256
# The slot of the frame that has just come.
PRESENT = STORED
# Speech has little above this, so bins beyond follow the others and have no say.
SPEECH_HZ = 8000


class Past(NamedTuple):
    frames: Array  # (STORED + 1, channels, 2, bins), each of unit power
    masses: Array  # each stored frame's share of the memory
    archive: Array  # the covariances of frames no longer stored, weighted as when they left
    # stored: frames learned; frame n is in slot n % STORED. first: the oldest still in use.
    # cursor: the next to replay. age: the frames that the memory stands for.
    # level: the usual root mean square of a frame, over `seen` frames.
    counts: Record


class Tally(NamedTuple):
    """Sums over the frames replayed so far in this pass."""

    # Vₖ = Σ mass · x xᴴ / σₖ²: (channels, channels, channels, bins).
    # For i ≤ j, [k, i, j] holds the real part of element (i, j), and for i < j, [k, j, i] the imaginary.
    covariances: Array
    # [i, k] = Σ mass · (output i's share of a bin) · (output k's activity). The last of each is 1.
    agreement: Array


class Model(NamedTuple):
    weights: Array  # W: (channels, channels, 2, bins)
    covariances: Array  # those of the whole memory, as at the latest step
    loudness: Array  # the power of each output
    fit: Record  # steps: taken so far. age: the memory's, at the latest of them.


class Output(NamedTuple):
    filters: Array  # W with each row scaled to its talker's level at the reference microphone
    shown: Array  # the row of `filters` behind each column of `signals`
    plan: Record


class Microphones(NamedTuple):
    used: Array  # 1 if active and no copy
    marks: Record  # copies: a bit for each that is set aside as one. run: frames in which another has been.


class Watch(NamedTuple):
    gradient: Array  # the recent sum of yᵢ yⱼ* / σᵢ²
    curvature: Array  # the recent sum of |yⱼ|² / σᵢ²
    earlier: Array  # the filters at the start of this period
    # evidence: of a change at frame `onset`. calm_at: the frame at which the latest change is over.
    # moved, power: this period's sums, whose ratio in the period before is `movement`.
    marks: Record


class Scratch(NamedTuple):
    heard: Array  # (channels, bins), complex
    spoken: Array  # (outputs, bins), complex
    constant: Array  # the spectrum of a constant, scaled to 1 in bin 0
    y: Array  # (2, channels, 2, bins): the outputs, and others to compare them with
    shares: Array  # (channels + 1, bins); the last is 1
    activity: Array  # (channels + 1, bins / LANES); the last is 1
    precision: Array  # 1 / σ²: (channels, bins)
    matrices: Array  # the covariances of eight bins in full
    system: Array


class State(NamedTuple):
    inputs: Inputs
    microphones: Microphones
    framing: Framing
    past: Past
    tally: Tally
    model: Model
    fallback: Model  # as it was when all microphones last worked
    previous: Model  # as it was before the latest change
    output: Output
    watch: Watch
    schedule: Record
    scratch: Scratch


def _new_model(m: int, width: int) -> Model:
    model = Model(zeros((m, m, 2, width)), zeros((m, m, m, width)), np.zeros(m), record(steps=0, age=0.0))
    model.weights[range(m), range(m), 0] = 1
    return model


def _new_scratch(config: IVAConfig) -> Scratch:
    m, width = config.channels, padded(config.bins)
    constant = np.fft.rfft(windows(config.frame_rows)[0])
    scratch = Scratch(
        np.zeros((m, config.bins), complex),
        np.zeros((config.outputs, config.bins), complex),
        constant / constant[0].real,
        zeros((2, m, 2, width)),
        zeros((m + 1, width)),
        zeros((m + 1, width // LANES)),
        zeros((m, width)),
        zeros((m * m, m, 2, LANES)),
        np.zeros((m, m + 1), complex),
    )
    scratch.shares[m] = scratch.activity[m] = 1
    return scratch


def new_state(config: IVAConfig) -> State:
    m, width = config.channels, padded(config.bins)
    speech = padded(min(int(SPEECH_HZ * SPAN * config.hop / config.sample_rate), config.bins))
    filters = zeros((m, m, 2, width))
    filters[0, 0, 0] = 1
    return State(
        new_inputs(m, np.float64),
        Microphones(np.ones(m, np.int64), record(copies=0, run=0)),
        new_framing(config),
        Past(
            zeros((STORED + 1, m, 2, width)),
            np.zeros(STORED),
            zeros((m, m, m, width)),
            record(stored=0, first=0, cursor=0, age=0.0, level=0.0, seen=0),
        ),
        Tally(zeros((m, m, m, width)), zeros((m + 1, m + 1, width))),
        _new_model(m, width),
        _new_model(m, width),
        _new_model(m, width),
        Output(filters, np.arange(config.outputs), record(reference=0, eta=0.0)),
        Watch(
            zeros((m, m, 2, speech)),
            zeros((m, m, speech)),
            filters.copy(),
            record(evidence=0.0, onset=0, calm_at=0, moved=0.0, power=0.0, movement=1.0),
        ),
        new_schedule(),
        _new_scratch(config),
    )
