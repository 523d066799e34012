"""Which components are taken out of `cleaned`. A choice is bound to a pattern over the channels."""

from typing import NamedTuple

import numpy as np

from natgrad.ica.artefacts import HISTORY_RATE, blink_evidence, reference_evidence
from natgrad.ica.config import Clean, ICAConfig
from natgrad.ica.past import RECENT_ROWS
from natgrad.ica.removal import ADRIFT
from natgrad.ica.revision import Reviser
from natgrad.result import Array
from natgrad.simd import zeros
from natgrad.state import NEVER, Record, record

# UNBOUND waits for its index to exist. SEARCHING is suspended. MATCHED has found a component in weights
# that are still young, and must go on matching. FOLLOWING lets its pattern move as the weights improve.
UNUSED, UNBOUND, SEARCHING, MATCHED, FOLLOWING = range(5)
_HISTORY_ROWS = 4096
_LEAST_HISTORY = 320
# An automatic choice stands while its evidence is this share of what it takes to be chosen.
_KEEP = 0.7
# A component matches a pattern if their cosine over standardised channels is this high, and it takes
# this share of the pattern's amplitude among the components.
_LIKENESS = 0.95
_SHARE = 0.85


class Choices(NamedTuple):
    """Slot i is the user's choice of index i. The second half of the slots are automatic choices."""

    stages: Array
    components: Array  # the component that each slot stands for now
    patterns: Array
    history: Array  # a ring of rows averaged down to about HISTORY_RATE, for automatic choice
    # epoch: the reviser's at the last review. disturbed: a change of mixing is suspected.
    marks: Record


def new_choices(config: ICAConfig) -> Choices:
    slots = 2 * config.outputs
    return Choices(
        np.zeros(slots, np.int64),
        np.zeros(slots, np.int64),
        zeros((slots, config.channels), np.float64),
        zeros((_HISTORY_ROWS, config.channels)),
        record(review_at=0, select_at=0, copied_to=0, history_from=0, kept=0, epoch=0, disturbed=0),
    )


class Chooser:
    """Keeps the choices up to date, and sets the kernel's filters from them."""

    def __init__(self, reviser: Reviser, choices: Choices) -> None:
        config = self._config = reviser.config
        self._reviser, self._core, self._choices, self._block = reviser, reviser.core, choices, reviser.block
        rate = config.sample_rate or HISTORY_RATE
        self._second = int(min(max(rate, 256, self._block), RECENT_ROWS // 4))
        # A power of two, so that it divides a block.
        self._stride = min(1 << max(round(np.log2(rate / HISTORY_RATE)), 0), self._block)
        self._history_rate = rate / self._stride
        self._clean = config.clean

    @property
    def due_at(self) -> int:
        return NEVER if self._clean is None else int(self._choices.marks["review_at"])

    def removed(self) -> list[int]:
        """The components now taken out."""
        slots = zip(self._choices.components.tolist(), self._choices.stages.tolist(), strict=True)
        return sorted({component for component, stage in slots if stage >= MATCHED})

    def suspended(self) -> list[int]:
        """The user's choices, by the index that was given, which match no component at present."""
        stages = self._choices.stages[: len(self._choices.stages) // 2].tolist()
        return [slot for slot, stage in enumerate(stages) if stage == SEARCHING]

    def choose(self, clean: Clean | None, previous: Clean | None) -> None:
        """Take up a new setting. An index that was chosen before stays bound to its pattern."""
        choices, outputs = self._choices, self._config.outputs
        self._clean = clean
        if previous is None:
            self._core.removal.counts["seen"] = 0
        clean, previous = clean or Clean(), previous or Clean()
        choices.stages[list(set(previous.components) - set(clean.components))] = UNUSED
        choices.stages[list(set(clean.components) - set(previous.components))] = UNBOUND
        if (clean.references, clean.blinks) != (previous.references, previous.blinks):
            choices.stages[outputs:] = UNUSED
            choices.marks["select_at"] = 0
        choices.marks["review_at"] = 0
        unmixing, mixing = self._reviser.unmixing(), self._reviser.mixing()
        for slot in np.flatnonzero(choices.stages == UNBOUND):
            self._follow(int(slot), unmixing, mixing, shuffled=False)
        choices.marks["epoch"] = self._reviser.marks["epoch"]
        self._set_filters(unmixing, mixing)

    def review(self) -> None:
        """Follow the chosen components, choose anew if that is due, and set the kernel's filters."""
        choices, marks = self._choices, self._choices.marks
        clock, clean, epoch = self._core.past.counts["clock"], self._clean, self._reviser.marks["epoch"]
        if clean is None or (clock < marks["review_at"] and epoch == marks["epoch"]):
            return
        unmixing, mixing = self._reviser.unmixing(), self._reviser.mixing()
        self._notice_disturbance()
        for slot in np.flatnonzero(choices.stages):
            self._follow(int(slot), unmixing, mixing, shuffled=epoch != marks["epoch"])
        marks["epoch"] = epoch
        if clean.references or clean.blinks:
            self._extend_history()
            if clock >= marks["select_at"] and len(unmixing) and not marks["disturbed"]:
                self._select(clean, unmixing, mixing)
                marks["select_at"] = clock + self._stride * min(marks["kept"] // 16, _HISTORY_ROWS // 16)
        self._set_filters(unmixing, mixing)
        watchful = marks["disturbed"] or self._core.monitor["suspicion"] > 0
        marks["review_at"] = clock + (self._block if watchful else self._second)

    def _set_filters(self, unmixing: Array, mixing: Array) -> None:
        removed, removal, channels = self.removed(), self._core.removal, self._config.channels
        more, removal.counts["chosen"] = len(removed) > removal.counts["chosen"], len(removed)
        removal.filters[: len(removed), :channels] = unmixing[removed]
        removal.patterns[: len(removed), :channels] = mixing[:, removed].T
        offsets = removal.filters[: len(removed)] @ (self._core.sensors.held - removal.baseline)
        if more and np.abs(offsets).max() > ADRIFT:
            removal.counts["seen"] = 0  # Or the output would jump by what the baseline lags.

    def _notice_disturbance(self) -> None:
        """Until a change is confirmed the old weights stay in force, and would remove the wrong thing."""
        monitor, marks = self._core.monitor, self._choices.marks
        enough = monitor["patience"] / (8 if self._core.model.fit["ideal"] else 2)
        marks["disturbed"] = monitor["suspicion"] >= enough and monitor["widespread"]

    def _follow(self, slot: int, unmixing: Array, mixing: Array, shuffled: bool) -> None:
        choices, stage = self._choices, self._choices.stages[slot]
        disturbed = choices.marks["disturbed"]
        # While a change is suspected, the weights may be moving on to other sources.
        doubtful = self._core.monitor["alarm"] == NEVER
        if stage == UNBOUND:
            if slot < len(unmixing):
                self._bind(slot, slot, mixing)
        elif stage == FOLLOWING and not (shuffled or disturbed or doubtful):
            self._bind(slot, choices.components[slot], mixing)
        elif disturbed or (component := matching_component(choices.patterns[slot], unmixing, mixing)) is None:
            choices.stages[slot] = SEARCHING
            if stage != SEARCHING:
                message = "No component matches the pattern chosen as {}, so it is not being removed."
                self._report("clean_suspended", message, choices.components[slot])
        else:
            settled = self._core.model.fit["age"] >= RECENT_ROWS and not doubtful
            choices.stages[slot], choices.components[slot] = FOLLOWING if settled else MATCHED, component
            choices.patterns[slot] /= unmixing[component] @ choices.patterns[slot]
            if stage == SEARCHING:
                self._report(
                    "clean_resumed", "Component {} matches a chosen pattern, and is removed.", component
                )

    def _bind(self, slot: int, component: int, mixing: Array) -> None:
        choices, seen = self._choices, mixing.any(axis=1)
        choices.stages[slot], choices.components[slot] = FOLLOWING, component
        # What is known of a channel that is set aside is kept for its return.
        choices.patterns[slot, seen] = mixing[seen, component]

    def _extend_history(self) -> None:
        past, marks = self._core.past, self._choices.marks
        if marks["history_from"] != past.counts["usable_from"]:
            marks["history_from"], marks["kept"], marks["copied_to"] = past.counts["usable_from"], 0, 0
        rows = self._reviser.latest(past.counts["clock"] - marks["copied_to"])
        means = rows.reshape(-1, self._stride, rows.shape[1]).mean(axis=1)[-_HISTORY_ROWS:]
        self._choices.history[(marks["kept"] + np.arange(len(means))) % _HISTORY_ROWS] = means
        marks["kept"] += len(means)
        marks["copied_to"] = past.counts["clock"]

    def _select(self, clean: Clean, unmixing: Array, mixing: Array) -> None:
        choices, outputs = self._choices, self._config.outputs
        rows = choices.history[: min(choices.marks["kept"], _HISTORY_ROWS)]
        if len(rows) < max(_LEAST_HISTORY, min(4 * self._history_rate, _HISTORY_ROWS)):
            return
        components = rows @ unmixing.T.astype(np.float32)
        evidence = np.zeros(len(unmixing))
        if clean.references:
            evidence = reference_evidence(components, rows[:, self._config.indices(clean.references)])
        if clean.blinks:
            evidence = np.maximum(evidence, blink_evidence(components, rows, mixing, self._history_rate))
        automatic = outputs + np.flatnonzero(choices.stages[outputs:])
        held = {int(choices.components[slot]): slot for slot in automatic if choices.stages[slot] >= MATCHED}
        # With no artefact in the history there is no evidence against a choice either.
        if evidence.max() >= 1:
            choices.stages[automatic] = UNUSED
            for component in range(len(unmixing)):
                if evidence[component] >= (_KEEP if component in held else 1):
                    self._bind(outputs + component, component, mixing)
                    if component not in held:
                        self._report(
                            "clean_chosen", "Component {} is an artefact, and is removed.", component
                        )
                elif component in held:
                    self._report(
                        "clean_released", "Component {} no longer looks like an artefact.", component
                    )

    def _report(self, code: str, message: str, component: int) -> None:
        self._reviser.report(code, message.format(component), component=int(component))


def matching_component(pattern: Array, unmixing: Array, mixing: Array) -> int | None:
    """The component that has this pattern, if one has."""
    amplitudes = np.abs(unmixing @ pattern)
    if not amplitudes.any():
        return None
    best, seen = int(amplitudes.argmax()), mixing.any(axis=1)
    sizes = np.linalg.norm(mixing[seen], axis=1)
    wanted, found = pattern[seen] / sizes, mixing[seen, best] / sizes
    alike = abs(wanted @ found) >= _LIKENESS * np.linalg.norm(wanted) * np.linalg.norm(found)
    return best if alike and amplitudes[best] >= _SHARE * np.linalg.norm(amplitudes) else None
