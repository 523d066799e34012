"""Carries on without a microphone that has failed or only copies another, and takes it back."""

import numpy as np

from natgrad.inputs import switch_inputs
from natgrad.iva.learning import Learning
from natgrad.iva.memory import forget
from natgrad.iva.state import PRESENT, State
from natgrad.jit import kernel
from natgrad.result import Event
from natgrad.state import copy_state

# A microphone is a copy if another explains all but this share of its power. No two real ones come close.
_UNEXPLAINED = 1e-6
# It is set aside after this many such frames: half a second at the default frame.
_COPY_FRAMES = 16


@kernel
def find_copies(state: State) -> int:
    """Bit j says that in the present frame microphone j is a multiple of an earlier one."""
    heard, copies = state.scratch.heard, 0
    for j in range(len(heard)):
        for i in range(j):
            own = other = shared = 0.0
            for f in range(1, heard.shape[1]):
                a, b = heard[j, f], heard[i, f]
                own += a.real * a.real + a.imag * a.imag
                other += b.real * b.real + b.imag * b.imag
                shared += a.real * b.real + a.imag * b.imag
            if (shared / own) * (shared / other) > 1 - _UNEXPLAINED:
                copies |= 1 << j
    return copies


def screen_copies(learning: Learning, copies: int, row: int) -> list[Event]:
    """Follow what `find_copies` says of each frame, and take the known copies out of it.

    Left in, a copy lets one output be exactly zero, which no later frame could outweigh.
    """
    state, marks = learning.state, learning.state.microphones.marks
    known, events = int(marks["copies"]), []
    if not (copies or known or marks["run"]):
        return []
    marks["run"] = marks["run"] + 1 if copies & ~known else 0
    now = marks["copies"] = copies if marks["run"] >= _COPY_FRAMES else copies & known
    for j in range(len(state.inputs.active)):
        if (now & ~known) >> j & 1:
            message = f"Channel {j} is a copy of another, and is set aside."
            events.append(Event(row, "channel_duplicated", message, {"channel": j}))
        elif (known & ~now) >> j & 1:
            events.append(Event(row, "channel_distinct", f"Channel {j} is no longer a copy.", {"channel": j}))
        if now >> j & 1:
            state.past.frames[PRESENT, j] = 0
    if marks["run"]:
        state.framing.flaws[0] = state.framing.heard.shape[1]
    return events + _adapt(learning, row) if events else []


def switch_microphones(learning: Learning, row: int) -> list[Event]:
    return switch_inputs(learning.state.inputs, row) + _adapt(learning, row)


def _adapt(learning: Learning, row: int) -> list[Event]:
    """Fit the model to the microphones that now work."""
    state = learning.state
    model, plan, (used, marks) = state.model, state.output.plan, state.microphones
    before = used > 0
    working = (state.inputs.active > 0) & (marks["copies"] >> np.arange(len(used)) & 1 == 0)
    used[:] = working
    if before.all():
        copy_state(model, state.fallback)
    if (working & ~before).any():  # Nothing learned since it failed says anything of this microphone.
        copy_state(state.fallback, model)
        before[:] = True
    for gone, channel in enumerate(np.flatnonzero(before & ~working).tolist(), int((~before).sum())):
        _do_without(state, channel, gone)
    reference, earlier = int(working.argmax()), plan["reference"]
    plan["reference"] = reference
    forget(state, 0, model.covariances, model.fit["age"])
    if model.fit["steps"] and not working.all():
        learning.step()
    else:
        learning.publish()
    learning.unsettle()
    state.framing.flaws[-1] = state.framing.heard.shape[1]
    message = f"Talkers are now given as heard at microphone {reference}."
    return [] if reference == earlier else [Event(row, "reference_changed", message, {"channel": reference})]


def _do_without(state: State, channel: int, gone: int) -> None:
    """Give the microphone to the quietest output, after the `gone` that others set aside have."""
    weights, covariances, loudness, _ = state.model
    output = np.argsort(loudness)[gone] if loudness.any() else channel
    weights[:, channel] = weights[output] = loudness[output] = 0
    weights[output, channel, 0] = 1
    covariances[:, channel] = covariances[:, :, channel] = 0
