"""What is learned from each frame, and when the past is let go."""

import numpy as np

from natgrad.eta import AUTO
from natgrad.iva.config import DEFAULT_FRAME_SECONDS, OVERLAP, IVAConfig
from natgrad.iva.memory import begin_pass, forget, rate, remember, replay
from natgrad.iva.projection import project
from natgrad.iva.recall import recall
from natgrad.iva.state import STORED, State
from natgrad.iva.steering import align, steer
from natgrad.iva.watch import compare, leakage
from natgrad.jit import prepare
from natgrad.result import Event
from natgrad.state import copy_state, scalars

# Frames replayed for each new one. The step at the end of a pass counts as STEP_COST of them.
REPLAYS, STEP_COST = 12, 8
# A memory younger than this has the most to gain, and gets this many instead.
_EAGER, _EAGER_REPLAYS = 128, 60
# Spans that follow from the pace of speech are in frames of the default length. With shorter frames
# they are stretched, by at most this.
_MOST_STRETCH = 32
# Under `auto` the memory stops growing here, a minute, so a slow drift is followed.
_LONGEST = 2048
# No η makes it shorter than this: fewer frames determine nothing.
_SHORTEST = 16
# Frames gathered before the first step.
WARM_UP = 12
# The diagonal loading: the least keeps float32 and twin microphones solvable; the rest, which fades as
# 1 / age² from _YOUNG frames on, keeps a few frames from being fitted exactly.
_LEAST_LOADING, _EARLY_LOADING, _YOUNG = 1e-5, 0.1, 8
# A frame this far below the usual level is a pause, and one with this share of flawed rows is spoiled.
_PAUSE, _SPOILED = 0.1, 1 / 8
# A frame this far above it is a click, and no talker, if one row holds this share of its energy.
_SUDDEN, _CLICK = 4.0, 0.25
# The usual level follows speech in 3 s, and a pause only in a minute.
_LEVEL_FRAMES, _PAUSE_FRAMES = 100, 2000
# Frames nearer than this overlap too much to test one on another.
_WATCH_EVERY = 2
# Leakage above the allowance adds up to evidence. A room at rest stays well short of the alarm.
_ALLOWANCE, ALARM = 0.05, 0.5
# With more than one pair of outputs, the largest leakage is by this much larger at rest.
_CROWDED = 1.8
# No change is looked for in a memory younger than this, which is still finding the room.
_SETTLING = 48
# After a change: frames kept from before its first sign, the frames that all earlier ones then count as
# (enough to hold talkers on their channels), and the frames for which the status is `tracking`.
_LEAD, _ANCHOR, _TRACKING = 2, 0.5, 160
# Frames after a change at which the outputs are matched with those from before it.
_RECALLS = (16, 32, 48)
# Frames over which the filters' movement is measured: 2 s.
_PERIOD = 64
# A hidden output must be this much louder than a shown one to take its column.
_LOUDER = 1.5


class Learning:
    """Drives the kernels. `handle` stands for `state` in them."""

    def __init__(self, config: IVAConfig, state: State, handle: State) -> None:
        self.state, self._handle = state, handle
        self._counts, self._marks = scalars(state.past.counts), scalars(state.watch.marks)
        self._fit, self._schedule = scalars(state.model.fit), scalars(state.schedule)
        self._hop = config.hop
        self._stretch = min(max(round(config.frames_in(DEFAULT_FRAME_SECONDS) / OVERLAP), 1), _MOST_STRETCH)
        self.period = _PERIOD * self._stretch
        self._allowance = _ALLOWANCE * (_CROWDED if config.channels > 2 else 1)
        self._hides = config.outputs < config.channels
        for entry in (align, project, leakage):
            prepare(entry, handle)
        prepare(replay, handle, 0)
        prepare(steer, handle, 0.0)
        prepare(compare, handle, 0.0, 0.0)

    def learn(self, level: float, row: int) -> list[Event]:
        """Learn from the present frame, whose level is given."""
        state, counts = self.state, self._counts
        if state.framing.flaws.sum() > _SPOILED * state.framing.heard.shape[1]:
            return []
        if level > _SUDDEN * counts.level and self._is_click():
            return []
        weight = self._relative(level)
        if weight < _PAUSE:
            return []
        weight = min(weight, 1.0)
        watched = self._fit.steps and counts.stored % (_WATCH_EVERY * self._stretch) == 0
        events = self._watch(weight, row) if watched else []
        automatic = self._schedule.rule == AUTO
        asked = _LONGEST * self._stretch if automatic else 1 / (rate(self._handle, self._hop) * self._hop)
        counts.age = min(counts.age + 1, max(asked, _SHORTEST))
        remember(state, weight, 1 / counts.age)
        self._recall()
        budget = 0 if counts.age < WARM_UP else _EAGER_REPLAYS if counts.age < _EAGER else REPLAYS
        while budget > 0:
            budget -= replay(self._handle, budget)
            if counts.cursor == counts.stored:
                self.step()
                budget -= STEP_COST
        return events

    def step(self) -> None:
        """End a pass: move the weights, and put them in force."""
        state, counts = self.state, self._counts
        age = counts.age
        np.add(state.tally.covariances, state.past.archive, out=state.model.covariances)
        steer(self._handle, _LEAST_LOADING + _EARLY_LOADING * (_YOUNG / max(age, _YOUNG)) ** 2)
        # Only stored frames have a say in the order, and a few must not overrule a long archive.
        if counts.stored - counts.first >= min(age, STORED) / 2:
            align(self._handle)
        self.publish()
        begin_pass(state)
        self._fit.steps += 1
        self._fit.age = age

    def publish(self) -> None:
        project(self._handle)

    def unsettle(self) -> None:
        """What was measured under the old weights says nothing of the new."""
        watch = self.state.watch
        watch.gradient.fill(0)
        watch.curvature.fill(0)
        self._marks.evidence, self._marks.movement = 0.0, 1.0
        self._marks.onset = self._counts.stored

    def _recall(self) -> None:
        since = _TRACKING + (self._counts.stored - self._marks.calm_at) / self._stretch
        if since in _RECALLS:
            recall(self.state, restore=since == _RECALLS[-1])
            begin_pass(self.state)
            self.publish()

    def _is_click(self) -> bool:
        heard = self.state.framing.heard
        power = np.square(heard - heard.mean(axis=1, keepdims=True)).sum(axis=0)
        return bool(power.max() > _CLICK * power.sum())

    def _relative(self, level: float) -> float:
        """A frame's level over the usual one, a geometric mean that it then joins."""
        counts = self._counts
        usual = counts.level or level
        ratio = float(level / usual)
        counts.seen += 1
        counts.level = usual * ratio ** (
            1 / min(counts.seen, self._stretch * (_PAUSE_FRAMES if ratio < _PAUSE else _LEVEL_FRAMES))
        )
        return ratio

    def _watch(self, weight: float, row: int) -> list[Event]:
        state, marks = self.state, self._marks
        stored, age = self._counts.stored, self._counts.age
        compare(self._handle, weight, _WATCH_EVERY / max(age / self._stretch / 2, _YOUNG))
        if stored % self.period == 0:
            marks.movement = marks.moved / marks.power if marks.power else 1.0
            marks.moved = marks.power = 0.0
            state.watch.earlier[:] = state.output.filters
        if self._hides:
            self._show_the_loudest()
        marks.evidence = min(max(marks.evidence + leakage(self._handle) - self._allowance, 0.0), ALARM)
        if not marks.evidence or age < _SETTLING * self._stretch:
            marks.evidence, marks.onset = 0.0, stored
        if marks.evidence < ALARM or self._schedule.rule != AUTO:
            return []
        copy_state(state.model, state.previous)
        forget(state, stored - marks.onset + _LEAD * self._stretch, state.model.covariances, _ANCHOR)
        self.unsettle()
        marks.calm_at = stored + _TRACKING * self._stretch
        return [Event(row, "change_detected", "The room has changed: learning it afresh.")]

    def _show_the_loudest(self) -> None:
        shown, loudness = self.state.output.shown, self.state.model.loudness
        hidden = loudness.copy()
        hidden[shown] = 0
        column = loudness[shown].argmin()
        if hidden.max() > _LOUDER * loudness[shown[column]]:
            shown[column] = hidden.argmax()
