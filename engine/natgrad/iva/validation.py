"""Checks a restored state: the kernels trust every index in it."""

from natgrad.iva.config import IVAConfig
from natgrad.iva.learning import WARM_UP
from natgrad.iva.state import STORED, State
from natgrad.state import named_arrays, require_range

# No stream makes a number anywhere near this, and NaN and infinity are outside it.
_LARGEST = 1e100


def check_state(config: IVAConfig, state: State, position: int) -> None:
    for name, values in named_arrays(state):
        require_range(name, [float(values.min()), float(values.max())], -_LARGEST, _LARGEST)
    counts, frames = state.past.counts, position // config.hop
    require_range("the hop's fill", state.framing.counts["fill"], *[position % config.hop] * 2)
    require_range("the frame count", [counts["stored"], counts["seen"]], 0, frames)
    stored = int(counts["stored"])
    require_range("the oldest frame", counts["first"], max(stored - STORED + 1, 0), stored)
    require_range("the replay's cursor", counts["cursor"], counts["first"], stored)
    require_range("the onset of a change", state.watch.marks["onset"], 0, stored)
    ages = [counts["age"], state.model.fit["age"], state.fallback.fit["age"]]
    require_range("the memory", ages, 0, frames + WARM_UP)
    require_range("the level", counts["level"], 0, _LARGEST)
    require_range("the outputs", state.output.shown, 0, config.channels - 1)
    require_range("the reference microphone", state.output.plan["reference"], 0, config.channels - 1)
    require_range("the microphones in use", [*state.inputs.active, *state.microphones.used], 0, 1)
    require_range("the switch of microphones", state.inputs.counts["switch_due"], 0, 0)
