"""Checks a restored state: the kernels trust every index in it."""

from natgrad.inputs import check_inputs
from natgrad.iva.config import IVAConfig
from natgrad.iva.learning import WARM_UP
from natgrad.iva.state import STORED, State
from natgrad.state import require_range

# No stream makes a level or a filter anywhere near this, and NaN and infinity are outside it.
_LARGEST = 1e38


def check_state(config: IVAConfig, state: State, position: int) -> None:
    check_inputs(state.inputs)
    require_range("the filters", state.output.filters, -_LARGEST, _LARGEST)
    require_range("η", state.output.plan["eta"], 0, 1)
    counts, frames = state.past.counts, position // config.hop
    require_range("the hop's fill", state.framing.counts["fill"], *[position % config.hop] * 2)
    require_range("the frame count", [counts["stored"], counts["seen"]], 0, frames)
    stored = int(counts["stored"])
    require_range("the oldest frame", counts["first"], max(stored - STORED + 1, 0), stored)
    require_range("the replay's cursor", counts["cursor"], counts["first"], stored)
    require_range("the onset of a change", state.watch.marks["onset"], 0, stored)
    ages = [counts["age"], state.model.fit["age"], state.fallback.fit["age"]]
    require_range("the memory", ages, 0, frames + WARM_UP)
    if counts["age"] < WARM_UP:  # Until then nothing frees a slot, so the frames to come must find room.
        require_range("the frames of a young memory", stored - counts["first"], 0, counts["age"])
    require_range("the level", counts["level"], 0, _LARGEST)
    require_range("the outputs", state.output.shown, 0, config.channels - 1)
    require_range("the reference microphone", state.output.plan["reference"], 0, config.channels - 1)
    require_range("the microphones in use", state.microphones.used, 0, 1)
    require_range("the copies", state.microphones.marks["copies"], 0, 2**config.channels - 1)
