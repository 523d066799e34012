"""The paper's claims as plots in docs/images, which docs/theory.md shows."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks import mlp_plateau
from benchmarks.launch import ROOT
from benchmarks.measures import cross_talk
from benchmarks.mixtures import sources
from benchmarks.teachers import NOISE, Lesson, efficiency, lesson
from natgrad import ICA, Perceptron

SEEDS = range(20)
AUTO, INVERSE_TIME = {"rule": "auto"}, {"rule": "inverse_time"}
THEORY = {"color": "black", "linestyle": "--", "linewidth": 1}


def amari(alpha, beta):
    return {"rule": "amari", "alpha": alpha, "beta": beta}


def constant(value):
    return {"rule": "constant", "value": value}


def panels(count, **sharing):
    return Figure(figsize=(10, 3.6), layout="constrained").subplots(1, count, **sharing)


def save(axes, name):
    axes[0].figure.savefig(ROOT / "docs" / "images" / f"{name}.png", dpi=80)


def checkpoints(first, last):
    return np.geomspace(first, last, 25).round().astype(int)


def binned(values, edges):
    """The middle of each span of rows, and the mean of the values in it."""
    return (edges[:-1] + edges[1:]) / 2, np.add.reduceat(values[: edges[-1]], edges[:-1]) / np.diff(edges)


def efficiencies(taught, activation, rule, stops):
    unit = Perceptron(taught.rows.shape[1] - 1, activation=activation, eta=rule)
    for stop in stops:
        unit.process(taught.rows[unit.position : stop])
        yield efficiency(unit, Lesson(*(part[:stop] for part in taught)), activation)


def draw_efficiency():
    """Theorem 2: under η = 1/t the error of the weights meets the Cramér-Rao bound."""
    rules = {"η = 0.001": constant(1e-3), "η = 1/t (eq. 4.4)": INVERSE_TIME, "auto": AUTO}
    both, stops = panels(2, sharey=True), checkpoints(100, 100_000)
    for axes, activation in zip(both, ("linear", "bipolar"), strict=True):
        lessons = (lesson(seed, stops[-1], activation=activation, raw=True) for seed in SEEDS)
        runs = [
            [list(efficiencies(one, activation, rule, stops)) for rule in rules.values()] for one in lessons
        ]
        axes.loglog(stops, np.mean(runs, axis=0).T / stops[:, None], label=list(rules))
        axes.loglog(stops, 1 / stops, label="Cramér-Rao bound", **THEORY)
        axes.set(title=f"{activation.capitalize()} teacher, 16 raw inputs", xlabel="rows, t")
    both[0].set(ylabel="(w − w*)ᵀ G (w − w*) / n", ylim=(5e-6, 1))
    both[0].legend()
    save(both, "efficiency")


def draw_decay():
    """Section 5: with a noiseless teacher, η → 1/2t and e → (1/2 − 1/α) / βt."""
    both, edges = panels(2), checkpoints(10, 100_000)
    for alpha, beta in ((3, 0.05), (4, 1), (8, 20)):
        traces = 0
        for seed in SEEDS:
            taught = lesson(seed, edges[-1], noise=0)
            out = Perceptron(16, eta=amari(alpha, beta)).process(taught.rows)
            traces += np.array([out.eta, (out.signals[:, 0] - taught.clean) ** 2 / 2]) / len(SEEDS)
        for axes, trace in zip(both, traces, strict=True):
            axes.loglog(*binned(trace, edges), label=f"α = {alpha}, β = {beta}")
        both[1].loglog(edges, (1 / 2 - 1 / alpha) / beta / edges, **THEORY)
    both[0].loglog(edges, 1 / 2 / edges, label="predicted", **THEORY)
    both[0].set(title="η against 1 / 2t", xlabel="rows, t", ylabel="η")
    both[1].set(title="Error against (1/2 − 1/α) / βt", xlabel="rows, t", ylabel="e (eq. 5.9)")
    both[0].legend()
    save(both, "decay")


def draw_switch():
    """Section 5: an adaptive η rises when the teacher changes, where 1/t cannot."""
    rules = {"eq. 5.2, α = 4, β = 1": amari(4, 1), "η = 1/t (eq. 4.4)": INVERSE_TIME, "auto": AUTO}
    both, switch, edges = panels(2), 10_000, np.arange(9_500, 12_501, 20)
    for name, rule in rules.items():
        traces = 0
        for seed in SEEDS:
            taught = lesson(seed, edges[-1], switch_at=switch)
            out = Perceptron(16, eta=rule).process(taught.rows)
            traces += np.array([((out.signals[:, 0] - taught.clean) / NOISE) ** 2, out.eta]) / len(SEEDS)
        for axes, trace in zip(both, traces, strict=True):
            rows, means = binned(trace, edges)
            axes.semilogy(rows - switch, means, label=name)
    both[0].set(title="Excess error", xlabel="rows since the switch", ylabel="multiples of σ²")
    both[1].set(title="Learning rate", xlabel="rows since the switch", ylabel="η")
    both[1].legend()
    save(both, "switch")


def textbook_ica(x, mixing, stops, natural, eta, block=100):
    """Eq. 7.11 from W = I with φ = tanh, a step for each block, or the same with the ordinary gradient."""
    w, start = np.eye(x.shape[1]), 0
    for stop in stops:
        for rows in x[start:stop].reshape(-1, block, x.shape[1]):
            y = rows @ w.T
            relative = np.eye(len(w)) - np.tanh(y).T @ y / block
            w = w + eta * relative @ (w if natural else np.linalg.inv(w).T)
        start = stop
        yield cross_talk(w, mixing)


def natgrad_ica(x, mixing, stops):
    ica = ICA(x.shape[1])
    for stop in stops:
        ica.process(x[ica.position : stop])
        yield cross_talk(ica.unmixing, mixing)


def median_cross_talk(method, condition, stops, channels=4):
    """Over mixings with this condition number. A run that has lost a source counts as 0 dB."""
    runs = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        left, _, right = np.linalg.svd(rng.normal(size=(channels, channels)))
        mixing = left * np.geomspace(1, 1 / condition, channels) @ right
        runs.append(list(method(sources(rng, stops[-1], channels) @ mixing.T, mixing, stops)))
    return np.median(np.minimum(runs, 0), axis=0)


def draw_conditioning():
    """Theorem 6: the natural gradient sees W A alone, so A decides where it starts and nothing else."""
    methods = {
        "Ordinary gradient, best η for each": [
            partial(textbook_ica, natural=False, eta=eta) for eta in (0.1, 0.3, 1, 3)
        ],
        "Natural gradient (eq. 7.11), one η": [partial(textbook_ica, natural=True, eta=0.1)],
        "natgrad.ICA": [natgrad_ica],
    }
    three, stops = panels(3, sharex=True, sharey=True), 100 * checkpoints(5, 1000)
    for axes, (name, candidates) in zip(three, methods.items(), strict=True):
        for condition in (1, 10, 100, 10_000):
            curves = [median_cross_talk(method, condition, stops) for method in candidates]
            axes.semilogx(stops, min(curves, key=lambda curve: curve[-1]), label=f"{condition:,}")
        axes.set(title=name, xlabel="rows")
    three[0].set(ylabel="cross-talk, dB")
    three[0].legend(title="condition number of A", loc="lower left", ncols=2)
    save(three, "conditioning")


if __name__ == "__main__":
    with threadpool_limits(1):
        for draw in (draw_efficiency, draw_decay, draw_switch, draw_conditioning, mlp_plateau.draw):
            print(draw.__doc__.splitlines()[0], flush=True)
            draw()
