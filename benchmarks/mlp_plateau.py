"""Rows until a student leaves the plateau where its hidden units coincide."""

from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.mlp_peers import descend
from benchmarks.mlp_teachers import HIDDEN, INPUTS, lesson
from benchmarks.report import table
from natgrad import MLP

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "plateau.png"
ROWS, BLOCK = 30_000, 50
SEEDS = range(1000, 1015)
# A student has left once a block's excess error is below this share of the plateau's.
LEFT = 0.1
RATES = {
    "SGD": (0.025, 0.05, 0.1, 0.14, 0.2, 0.28, 0.4),
    "Adam": (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064),
}
SCALES = (0.1, 0.3, 1.0, 3.0)
ETAS = (0.016, 0.032, 0.064, 0.128)
# The old rows that `auto` replays for each early one, in a network of this size.
REPLAYS = 32


def excess(predictions, taught):
    """The mean squared distance from the teacher's noiseless output, by block."""
    with np.errstate(over="ignore", invalid="ignore"):
        return ((predictions - taught.clean) ** 2).reshape(-1, BLOCK).mean(axis=1)


def natural(lessons, **settings):
    learners = (MLP(INPUTS, HIDDEN, seed=seed, **settings) for seed in range(len(lessons)))
    return np.array(
        [
            excess(learner.process(taught.rows).signals[:, 0], taught)
            for learner, taught in zip(learners, lessons, strict=True)
        ]
    )


def ordinary(lessons, name, rate, scale, replays):
    settings = {"adam": name == "Adam", "rate": rate, "scale": scale, "replays": replays}
    return np.array(
        [
            excess(descend(taught.x, taught.y, HIDDEN, seed=seed, **settings), taught)
            for seed, taught in enumerate(lessons)
        ]
    )


def exits(curves, lessons):
    """The row at which each run leaves the plateau; infinity if it never does."""
    left = curves < LEFT * np.array([[taught.plateau] for taught in lessons])
    return np.where(left.any(axis=1), (left.argmax(axis=1) + 1) * BLOCK, np.inf)


def best(runs, lessons):
    """Of some settings and their curves, the one that leaves soonest on these very lessons."""
    return min(runs, key=lambda run: np.median(exits(run[1], lessons)))


def tuned(lessons, name, replays=0):
    grid = product(RATES[name], SCALES)
    return best(
        (
            (f"rate {rate}, start {scale}", ordinary(lessons, name, rate, scale, replays))
            for rate, scale in grid
        ),
        lessons,
    )


def contest(lessons):
    """Each method's setting and curves."""
    return {"Natural gradient": ("defaults", natural(lessons))} | {
        name: tuned(lessons, name) for name in RATES
    }


def without_replay(lessons):
    """The natural gradient at its best constant η. Only `auto` replays."""
    return best(
        ((f"η {eta}", natural(lessons, eta={"rule": "constant", "value": eta})) for eta in ETAS), lessons
    )


def draw(path=IMAGE):
    """Plot the median excess error against rows."""
    from matplotlib.figure import Figure

    lessons = [lesson(seed, ROWS) for seed in SEEDS]
    figure = Figure(figsize=(7.5, 4.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    edges = np.unique(np.geomspace(1, ROWS // BLOCK + 1, 60).round().astype(int)) - 1
    results = contest(lessons) | {"Natural gradient, no replay": without_replay(lessons)}
    for name, (setting, curves) in results.items():
        binned = np.add.reduceat(curves, edges[:-1], axis=1) / np.diff(edges)
        low, median, high = np.percentile(binned, [25, 50, 75], axis=0)
        (line,) = axes.loglog(edges[1:] * BLOCK, median, label=f"{name} ({setting})")
        axes.fill_between(edges[1:] * BLOCK, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    plateau = np.mean([taught.plateau for taught in lessons])
    axes.axhline(plateau, color="grey", linestyle="--", label="All hidden units coincide")
    axes.axhline(LEFT * plateau, color="grey", linestyle=":", label="Counts as having left")
    axes.set(xlabel="Samples", ylabel="Excess squared error")
    axes.set_title(
        f"The plateau of an {INPUTS}-{HIDDEN}-1 network: median and quartiles of {len(SEEDS)} teachers"
    )
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path)


def _rows():
    for cosine, noise, condition in [
        (0.5, 0.05, 1),
        (0.7, 0.02, 1),
        (0.7, 0.1, 1),
        (0.9, 0.01, 1),
        (0.7, 0.02, 10),
    ]:
        lessons = [lesson(seed, ROWS, cosine, noise, condition) for seed in SEEDS]
        results = [
            *contest(lessons).values(),
            without_replay(lessons),
            *(tuned(lessons, name, REPLAYS) for name in RATES),
        ]
        rows = [exits(curves, lessons) for _, curves in results]
        medians = np.median(rows, axis=1)
        ratios = (
            f"{median:,.0f} ({median / medians[0]:.1f}×)" if median <= ROWS else "never"
            for median in medians[1:]
        )
        yield cosine, noise, condition, f"{medians[0]:,.0f}", f"{rows[0].max():,.0f}", *ratios


if __name__ == "__main__":
    header = [
        "Cosine",
        "Noise",
        "Condition",
        "natgrad",
        "Its worst",
        "SGD",
        "Adam",
        "natgrad, no replay",
        "SGD, replay",
        "Adam, replay",
    ]
    table("Rows to leave the plateau", header, _rows())
