"""IVA beside batch AuxIVA: quality and CPU time, a talker who moves, the frame length, and the status."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import natgrad
from benchmarks.iva_peers import batch_auxiva
from benchmarks.report import cpu_seconds, table
from benchmarks.rooms import RATE, SECONDS, aligned, improvement, measured_room, mixed, scene, simulated_room

SEEDS = range(200, 207)
ROOMS = {
    "Simulated, 2 × 2": (simulated_room, 2, 2),
    "Simulated, 3 × 3": (simulated_room, 3, 3),
    "Measured, 2 × 2": (measured_room, 2, 2),
}
PAIRS = {name: room for name, room in ROOMS.items() if room[1] == 2}


def separated(images, **settings):
    """CPU seconds, signals and events."""
    iva = natgrad.IVA(images.shape[2], RATE, **settings)
    seconds, out = cpu_seconds(iva.process, mixed(images))
    return seconds, np.vstack([out.signals, iva.flush().signals])[iva.delay :], out.events


def medians(runs):
    return [f"{value:.1f}" for value in np.median(runs, axis=0)]


def at_rest():
    for name, room in ROOMS.items():
        gains, times, alarms = [], [], 0
        for seed in SEEDS:
            images = scene(seed, *room)
            (seconds, ours, events), (peer_seconds, peer) = separated(images), batch_auxiva(mixed(images))
            early, late, batch = (
                improvement(images, *what)[0] for what in ((ours, 2, 5), (ours, 20, 30), (peer, 20, 30))
            )
            gains.append((early, late, batch))
            times.append((seconds / SECONDS, seconds / peer_seconds))
            alarms += len(events)
        worst, (load, ratio) = min(late - batch for _, late, batch in gains), np.median(times, axis=0)
        yield name, *medians(gains), f"{worst:.1f}", alarms, f"{load:.4f}", f"{ratio:.2f}"


def spare_microphones():
    scenes = [scene(seed, simulated_room, 2, 4) for seed in SEEDS[:5]]
    for name, settings in (("Default", {}), ("`talkers=2`", {"talkers": 2})):
        yield name, *medians([[improvement(s, separated(s, **settings)[1], 20, 30)[0]] for s in scenes])


def moving():
    for name, room in ROOMS.items():
        runs, kept, found = [], 0, 0
        for seed in SEEDS:
            images = scene(seed, *room, moves_at=15)
            _, signals, events = separated(images)
            before, after, late = (improvement(images, signals, *t) for t in ((10, 15), (19, 21), (25, 30)))
            runs.append((before[0], after[0], before[0] - after[0], late[0]))
            kept += before[1] == late[1]
            found += any(15 < event.row / RATE < 20 for event in events)
        yield name, *medians(runs), f"{found} of {len(SEEDS)}", f"{kept} of {len(SEEDS)}"


def frames():
    scenes = [[scene(seed, *room) for seed in SEEDS] for room in PAIRS.values()]
    for frame in (512, 1024, 2048, 4096):
        gains = [[improvement(s, separated(s, frame=frame)[1], 20, 30)[0] for s in room] for room in scenes]
        yield frame, frame * 1000 // RATE, *medians(np.transpose(gains))


def statuses():
    losses = {"converging": [], "converged": []}
    for images in (scene(seed, *room) for room in PAIRS.values() for seed in SEEDS[:5]):
        x, iva, marks = mixed(images), natgrad.IVA(2, RATE), []
        for chunk in np.split(x, 15):
            iva.process(chunk)
            frozen = natgrad.restore(iva.snapshot())
            frozen.update(frozen=True)
            marks.append((iva.status, improvement(images, aligned(frozen, x), 1, SECONDS)[0]))
        for status, gain in marks[:-1]:
            losses.setdefault(status, []).append(marks[-1][1] - gain)
    for status, values in losses.items():
        yield f"`{status}`", len(values), *(f"{value:.1f}" for value in np.percentile(values, [50, 90]))


def calls():
    for microphones in (2, 4, 8):
        x, runs = mixed(scene(SEEDS[0], simulated_room, 2, microphones, 10, moves_at=5)), []
        for _ in range(2):
            iva, ends = natgrad.IVA(microphones, RATE), [time.perf_counter()]
            for chunk in np.split(x, len(x) // 160):
                iva.process(chunk)
                ends.append(time.perf_counter())
            runs.append(np.diff(ends))
        times = np.min(runs, axis=0) * 1e3
        yield microphones, f"{times.mean():.2f}", f"{times.max():.1f}", f"{len(iva.snapshot()) / 2**20:.1f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        header = ["Room", "Seconds 2 to 5", "Last 10 s", "AuxIVA", "Worst set − AuxIVA", "False alarms"]
        table("At rest", [*header, "CPU s per s", "÷ AuxIVA"], at_rest())
        table("Two talkers, four microphones", ["Settings", "Last 10 s"], spare_microphones())
        header = ["Room", "Before", "5 s after", "Loss", "Last 5 s", "Detected", "Same channels"]
        table("A talker moves", header, moving())
        table("Frame length", ["`frame`", "Delay, ms", *PAIRS], frames())
        table("Status", ["Status", "Readings", "Median loss", "90th percentile"], statuses())
        table("Calls", ["Microphones", "Mean call, ms", "Slowest call, ms", "State, MiB"], calls())
