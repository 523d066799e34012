"""Carries on without a microphone that has failed, and takes it back."""

import numpy as np

from natgrad.inputs import switch_inputs
from natgrad.iva.learning import Learning
from natgrad.iva.memory import forget
from natgrad.iva.state import State
from natgrad.result import Event
from natgrad.state import copy_state


def switch_microphones(learning: Learning, row: int) -> list[Event]:
    state = learning.state
    before, model, plan = state.inputs.active > 0, state.model, state.output.plan
    events = switch_inputs(state.inputs, row)
    active = state.inputs.active > 0
    if before.all():
        copy_state(model, state.fallback)
    if (active & ~before).any():  # Nothing learned since it failed says anything of this microphone.
        copy_state(state.fallback, model)
        before = np.ones_like(active)
    for gone, channel in enumerate(np.flatnonzero(before & ~active).tolist(), int((~before).sum())):
        _do_without(state, channel, gone)
    if (reference := int(active.argmax())) != plan["reference"]:
        plan["reference"] = reference
        message = f"Talkers are now given as heard at microphone {reference}."
        events.append(Event(row, "reference_changed", message, {"channel": reference}))
    forget(state, 0, model.covariances, model.fit["age"])
    if model.fit["steps"] and not active.all():
        learning.step()
    else:
        learning.publish()
    learning.unsettle()
    state.framing.flaws[-1] = state.framing.heard.shape[1]
    return events


def _do_without(state: State, channel: int, gone: int) -> None:
    """Give the dead microphone to the quietest output, after the `gone` that other dead ones have."""
    weights, covariances, loudness, _ = state.model
    output = np.argsort(loudness)[gone] if loudness.any() else channel
    weights[:, channel] = weights[output] = loudness[output] = 0
    weights[output, channel, 0] = 1
    covariances[:, channel] = covariances[:, :, channel] = 0
