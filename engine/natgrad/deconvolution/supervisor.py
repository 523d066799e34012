"""The rare work between blocks: acquiring sources, giving up lost ones, and measuring the metric again."""

import numpy as np

from natgrad.deconvolution import acquisition
from natgrad.deconvolution.config import DeconvolutionConfig
from natgrad.deconvolution.fir import advanced, covariance
from natgrad.deconvolution.offset import find_offset, follow_offset
from natgrad.deconvolution.refinement import TOLERANCE
from natgrad.deconvolution.score import BLOCK, gaussian_contrast
from natgrad.deconvolution.state import State, samples
from natgrad.deconvolution.window import HELD_OUT, Scores, Window, inverse
from natgrad.inputs import switch_inputs
from natgrad.result import Array, Event
from natgrad.state import NEVER

STAGES_A_BLOCK = 2
# Replay needs this many symbols for each weight of an output, and never fewer than the second figure.
_SYMBOLS_A_WEIGHT, _FEWEST_SYMBOLS = 6, 384
# After a failed attempt the next waits for 8, 16, … blocks, up to this many: an idle link must stay cheap.
_LONGEST_WAIT = 256
# At two samples a symbol half the directions hold only noise, and a larger ridge keeps steps out of them.
_RIDGES = {1: 1e-4, 2: 1e-2}
# A filter that has drifted by two symbols or more, to within this share of its end, is moved back.
_MARGIN = 0.2


class Supervisor:
    """Works on the state whenever the kernel stops. It holds nothing of its own between calls."""

    def __init__(self, config: DeconvolutionConfig, state: State) -> None:
        self._config, self._state, self._counts, self._outputs = config, state, state.counts, state.outputs
        self._weights, self._kept = samples(state.weights, config), samples(state.kept.weights, config)
        self.stages = acquisition.stages(config.outputs)
        self._needed = max(_SYMBOLS_A_WEIGHT * config.width // config.samples_per_symbol, _FEWEST_SYMBOLS)
        self._row = 0
        self._events: list[Event] = []

    def begin(self) -> None:
        self._weights[:] = acquisition.centre_taps(self._config, self._state.inputs.active, 0)
        self._release(np.ones(self._config.outputs, bool))

    def attend(self, row: int) -> list[Event]:
        """Do what the kernel stopped for, before this row of the stream."""
        state, counts, outputs = self._state, self._counts, self._outputs
        self._row, self._events = row, []
        if state.inputs.counts["switch_due"]:
            self._events += switch_inputs(state.inputs, row)
            self._release(np.ones(self._config.outputs, bool))
        elif (lost := (outputs.suspicion >= 1) & (outputs.locked == 1)).any():
            # What takes one source away has mostly begun to show in the others.
            self._lose(lost | (outputs.suspicion >= TOLERANCE) & (outputs.locked == 1))
        elif counts["blocks"] >= counts["due"]:
            self._acquire()
        else:
            self._review()
        counts["revised"] = 1
        return self._events

    def _report(self, code: str, message: str, outputs: Array, **data: int) -> None:
        numbers = np.flatnonzero(outputs).tolist()
        text = f"Output {', '.join(map(str, numbers))}: {message}"
        self._events.append(Event(self._row, code, text, {"outputs": numbers, **data}))

    def _lose(self, lost: Array) -> None:
        self._report("source_lost", "the channel has changed, so acquisition starts again.", lost)
        self._release(lost)

    def _release(self, outputs: Array) -> None:
        """Start to acquire these outputs, from the rows to come."""
        counts = self._counts
        self._outputs.locked[outputs] = self._outputs.suspicion[outputs] = 0
        counts["fresh_from"], counts["due"] = counts["blocks"], counts["blocks"] + self._needed // BLOCK + 1
        counts["stage"] = counts["attempts"] = 0

    def _acquire(self) -> None:
        config, counts, outputs = self._config, self._counts, self._outputs
        window, free = Window(config, self._state), outputs.locked == 0
        if free.all() and find_offset(window, self._state):
            window = Window(config, self._state)
        counts["due"] = counts["blocks"] + 1
        if window.symbols < self._needed:
            counts["stage"], counts["due"] = 0, counts["due"] + 1
            return
        counts["search_eta"] = 1 / window.symbols
        if counts["stage"] == 0 and self._resume(window, free):
            return
        weights = _rescaled(self._weights, window)
        if counts["stage"] == len(self.stages):
            self._conclude(window, weights, free)
            return
        if counts["stage"] == 0:
            weights[free] = acquisition.centre_taps(config, window.live, counts["attempts"])[free]
            # The search moves all outputs together, so it is no use once some have their sources.
            counts["stage"] = 0 if free.all() else self.stages.index(("deflate", 0))
        for stage in self.stages[counts["stage"] :][:STAGES_A_BLOCK]:
            acquisition.run_stage(stage, window, weights, outputs.shape, free)
            counts["stage"] += 1
        self._weights[free] = (weights * window.units)[free]
        if counts["stage"] == len(self.stages):
            counts["due"] = counts["blocks"] + HELD_OUT

    def _resume(self, window: Window, free: Array) -> bool:
        """Go back to the last good filters, where they work as they did. True if any do."""
        kept = self._state.kept
        tried = free & (kept.memory > 0)
        if not tried.any():
            return False
        weights = _rescaled(np.where(tried[:, None], self._kept, self._weights), window)
        shapes = np.where(tried, kept.shape, self._outputs.shape)
        scores = window.scores(weights, shapes)
        distance = self._gaussian(shapes) - kept.contrast
        good = tried & (scores.contrast - kept.contrast < TOLERANCE * distance)
        good &= acquisition.with_sources(window, scores, free)
        if good.any():
            self._outputs.shape[good] = shapes[good]
            self._lock(window, weights, scores, good, kept.memory)
        return bool(good.any())

    def _conclude(self, window: Window, weights: Array, free: Array) -> None:
        counts, shapes = self._counts, self._outputs.shape
        if self._state.kept.memory[free].any():
            old = window.scores(_rescaled(self._kept, window), shapes).u[:, free]
            order = acquisition.former_places(window, window.scores(weights, shapes).u[:, free], old)
            weights[free], shapes[free] = weights[free][order], shapes[free][order]
        scores = window.scores(weights, shapes)
        found = free & acquisition.with_sources(window, scores, free) & acquisition.confirmed(scores, shapes)
        self._weights[free] = (weights * window.units / np.sqrt(scores.power)[:, None])[free]
        counts["due"] = counts["blocks"] + min(8 << min(counts["attempts"], 8), _LONGEST_WAIT)
        counts["stage"], counts["attempts"] = 0, counts["attempts"] + 1
        if found.any():
            # The rows that many weights were fitted to flatter them. Were that the usual contrast, every
            # new block would fall short of it, and the source would be given up as lost.
            scores = scores._replace(contrast=np.maximum(scores.contrast, scores.latest_contrast))
            self._lock(window, weights, scores, found, np.full(len(found), window.symbols))

    def _lock(self, window: Window, weights: Array, scores: Scores, found: Array, memory: Array) -> None:
        """Hand these outputs over to the kernel."""
        state, outputs = self._state, self._outputs
        self._weights[found] = (weights * window.units / np.sqrt(scores.power)[:, None])[found]
        for name in ("curvature", "noise", "contrast", "scatter"):
            getattr(outputs, name)[found] = getattr(scores, name)[found]
        outputs.gaussian[found], outputs.memory[found] = self._gaussian(outputs.shape)[found], memory[found]
        outputs.centre[found] = self._centres(weights)[found]
        outputs.locked[found] = outputs.power[found] = 1
        outputs.suspicion[found] = outputs.odd_power[found] = outputs.drift[found] = 0
        state.level_sums[:] = state.level_squares[:] = self._counts["levels"] = 0
        self._counts["acquisitions"] += 1
        if outputs.locked.all():
            self._counts["due"] = NEVER
        self._measure(window)
        self._report("acquired", "a source is found, and its delay is settled.", found)

    def _review(self) -> None:
        """Check the outputs that have a source, and follow what has drifted."""
        outputs, locked = self._outputs, self._outputs.locked == 1
        follow_offset(self._state)
        window = Window(self._config, self._state)
        # Should the window be of no use, the next review comes soon.
        self._counts["wear"] = 0.9
        if (
            window.symbols < len(self._state.past) // (4 * window.stride)
            or outputs.suspicion.max() >= TOLERANCE
        ):
            return
        weights = _rescaled(self._weights, window)
        lost = locked & ~acquisition.with_sources(window, window.scores(weights, outputs.shape), ~locked)
        if lost.any():
            self._lose(lost)
        centres, span = self._centres(weights), window.taps / window.stride
        for i in np.flatnonzero(locked & ~lost & (np.abs(centres / span - 0.5) > 0.5 - _MARGIN)):
            if abs(slip := round(outputs.centre[i] - centres[i])) >= 2:
                self._weights[i] = advanced(self._weights[i], slip * window.stride * self._config.channels)
                message = f"the clocks have drifted apart, so its symbols move by {slip}."
                self._report("symbol_slip", message, np.arange(len(locked)) == i, symbols=slip)
        self._measure(window)

    def _measure(self, window: Window) -> None:
        """Give the kernel the window's metric, and keep the filters that work."""
        state, outputs, parts = self._state, self._outputs, self._config.parts
        # Averaged over both phases of a symbol: that of one phase goes stale as the clocks drift apart.
        metric = inverse(covariance(window.x, window.taps, 1) / len(window.x), _RIDGES[window.stride])
        if parts == 2:
            metric = np.stack([metric, 1j * metric], axis=1).reshape(-1, len(metric)).view(np.float64)
        state.metric[:, : len(metric)], state.units[:] = metric, np.repeat(window.units, parts)
        state.gradient[:] = state.trend[:] = outputs.pending[:] = outputs.trend_norm[:] = 0
        outputs.gain[:], self._counts["wear"] = 1, 0
        # What is learned without a channel must not replace what will work again when it is back.
        good = (outputs.locked == 1) & (state.inputs.active.all() | (state.kept.memory == 0))
        self._kept[good] = self._weights[good]
        for name in ("shape", "contrast", "memory"):
            getattr(state.kept, name)[good] = getattr(outputs, name)[good]

    def _gaussian(self, shapes: Array) -> Array:
        return np.array([gaussian_contrast(shape, self._config.parts) for shape in shapes])

    def _centres(self, weights: Array) -> Array:
        """Where each filter's energy lies, in symbols from its oldest tap."""
        energy = np.abs(weights) ** 2
        places = np.arange(weights.shape[1]) / (self._config.channels * self._config.samples_per_symbol)
        centres: Array = energy @ places / (energy.sum(axis=1) + 1e-300)
        return centres


def _rescaled(weights: Array, window: Window) -> Array:
    """Weights for the input, as weights for the window's rows."""
    rescaled: Array = weights * np.tile(window.level * window.live, window.taps)
    return rescaled
