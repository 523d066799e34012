"""Forges snapshots, and runs those that `restore` takes between fences. A fault ends the process.

    python -m tests.engine.fuzzer SEED ROUNDS

In a round, every second array of each config is altered, at times along with others, and the next config
takes the rest. Then come the header, raw bytes, and as many alterations at once as `restore` will take.
Each case is printed before it runs, so the last line of a failed run names the culprit.
"""

import faulthandler
import json
import sys
from collections import Counter

import numpy as np

import natgrad
from tests.engine.fences import fenced
from tests.engine.forging import opened, sealed, with_checksum
from tests.engine.histories import CONFIGS, episode

# Only an endless loop takes this long, even with every kernel still to be compiled.
_HANG_SECONDS = 400
# The rows to choose from for each episode. Long runs reach the supervisors' rare events.
_SHORT, _LONG = [[3, 300, 700, 1500]] * 2, [[300, 3000, 9000]] * 6
_INTEGERS = [-(2**63), -1, 0, 0, 1, 1, 2, 3, 9, 127, 128, 256, 4096, 8192, 2**20, 2**40, 2**62, 2**63 - 1]
_FLOATS = [np.nan, np.inf, -np.inf, 0, 0, -1, 0.5, 1, 2, 300, 1e9, 5e-324, 1e-44, 1e29, 3e38, 1e99, -1e300]
_JSON = [None, True, -1, 0, 1, 2, 7, 513, 2**53 - 1, 2**62, 10**400, 1e308, np.nan, "", "ica", [], [[]], {}]


def run(seed, rounds):
    tally = Counter()
    for turn in range(rounds):
        for number, config in enumerate(CONFIGS):
            rng = np.random.default_rng([seed, turn, number])
            for change, forged, lengths in _forgeries(config, (turn + number) % 2, rng):
                print(turn, config, change, flush=True)
                faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
                tally[f"{config['kind']} {_try(forged, lengths, rng)}"] += 1
    return tally


def _try(forged, lengths, rng):
    try:
        with fenced(at_end=rng.random() < 0.7):
            learner = natgrad.restore(forged)
    except natgrad.SnapshotError:
        return "refused"
    for choices in lengths:
        episode(learner, rng, choices)
    learner.snapshot()
    return "ran"


def _forgeries(config, half, rng):
    learner, snapshots = natgrad.create(config), []
    for _ in range(6):
        episode(learner, rng, [50, 700, 3000, 9000])
        snapshots.append(learner.snapshot())
    donors = [opened(snapshot)[1] for snapshot in snapshots]
    names = [name for name, array in donors[0].items() if array.size]
    for name in names[half::2]:
        header, arrays = opened(_one_of(snapshots, rng))
        chosen = [name, *rng.choice(names, rng.choice([0, 0, 1, 4])).tolist()]
        changes = {each: _alter(arrays[each], _one_of(donors, rng)[each], rng) for each in chosen}
        yield changes, sealed(header, arrays), _SHORT
    for _ in range(5):
        header, arrays = opened(_one_of(snapshots, rng))
        yield _alter_header(header, rng), sealed(header, arrays), _SHORT
        yield *_alter_bytes(bytearray(_one_of(snapshots, rng)[:-4]), rng), _SHORT
    yield *_pile_up(_one_of(snapshots, rng), donors, names, rng), _LONG


def _pile_up(snapshot, donors, names, rng):
    """Alter one array after another, and keep each alteration that is not refused."""
    header, arrays, changes = *opened(snapshot), {}
    for name in rng.choice(names, _one_of([8, 20, 60], rng)).tolist():
        before = arrays[name].copy()
        change = _alter(arrays[name], _one_of(donors, rng)[name], rng)
        try:
            natgrad.restore(sealed(header, arrays))
            changes[name] = change
        except natgrad.SnapshotError:
            arrays[name][...] = before
    return changes, sealed(header, arrays)


def _alter(array, donor, rng):
    """One value or all of them: to an extreme, to a neighbour, or to what they were at another row."""
    values = array.reshape(-1)
    place = _one_of([slice(None), 0, int(rng.integers(len(values)))], rng)
    way = _one_of(["extreme", "extreme", "extreme", "neighbour", "other row"], rng)
    with np.errstate(all="ignore"):
        if way == "extreme":
            way = _one_of(_INTEGERS if values.dtype.kind in "iu" else _FLOATS, rng)
            values[place] = np.array(way).astype(values.dtype)
        elif way == "neighbour":
            values[place] += np.array(_one_of([-128, -1, 1, 128], rng)).astype(values.dtype)
        else:
            values[place] = donor.reshape(-1)[place]
    return place, way


def _alter_header(header, rng):
    if rng.random() < 0.25:  # Whole blocks and hops on, so that the fills still agree with it.
        header["position"] += 6400 * 2**40
        return "a late position"
    part = _one_of([header, header["config"], header["config"], _one_of(header["arrays"], rng)], rng)
    key = _one_of(list(part) if isinstance(part, dict) else range(len(part)), rng)
    part[key] = _one_of(_JSON, rng)
    return key, part[key]


def _alter_bytes(body, rng):
    place = int(rng.integers(_one_of([16, 400, 4000, len(body)], rng)))
    length = _one_of([1, 8, 4096], rng)
    body[place : place + length] = rng.bytes(_one_of([length, length, 0], rng))
    return (place, length), with_checksum(body)


def _one_of(options, rng):
    return options[rng.integers(len(options))]


if __name__ == "__main__":
    faulthandler.enable()
    print(json.dumps(run(int(sys.argv[1]), int(sys.argv[2]))))
