"""The perceptron at default settings, beside the Cramér-Rao bound, hindsight, and its peers."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import perceptron_peers as peers
from benchmarks import recordings
from benchmarks.report import cpu_seconds, table
from benchmarks.teachers import NOISE, efficiency, excess_errors, lesson
from natgrad import Perceptron

FIRST_SEED = 10_000


def efficiencies(count, rows, activation, raw, metric="recursive"):
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        taught, unit = (
            lesson(seed, rows, activation=activation, raw=raw),
            Perceptron(16, activation=activation, metric=metric),
        )
        unit.process(taught.rows)
        yield efficiency(unit, taught, activation)


def stationary():
    for activation in ("linear", "bipolar", "logistic"):
        for raw, metric in [(False, "recursive"), (True, "recursive"), (False, "closed_form")]:
            final = np.mean(list(efficiencies(100, 100_000, activation, raw, metric)))
            worst = max(efficiencies(1000, 3000, activation, raw, metric))
            yield activation, "raw" if raw else "standard", metric, f"{final:.2f}", f"{worst:.1f}"


def changing():
    seeds = range(FIRST_SEED, FIRST_SEED + 200)
    for activation in ("linear", "bipolar"):
        lessons = (lesson(seed, 11_000, activation=activation, switch_at=10_000) for seed in seeds)
        errors = np.mean(
            [excess_errors(Perceptron(16, activation=activation), taught) for taught in lessons], axis=0
        )
        smooth = np.convolve(errors[10_000:], np.ones(21) / 21, "same")
        yield (
            f"A {activation} teacher switches",
            f"below 0.1σ² after {np.argmax(smooth < 0.1 * NOISE**2)} rows",
        )
    for drift in (1e-4, 1e-3, 1e-2):
        taught = lesson(FIRST_SEED, 200_000, drift=drift)
        rules = [{"rule": "auto"}] + [
            {"rule": "constant", "value": value} for value in np.geomspace(1e-4, 0.2, 24)
        ]
        auto, *constants = (excess_errors(Perceptron(16, eta=rule), taught)[20_000:].mean() for rule in rules)
        yield (
            f"Weights drift by {drift:g} a row",
            f"{auto / min(constants):.2f} × the excess of the best constant η",
        )
    for size in (1, 1000):
        pairs = []
        for seed in seeds[:20]:
            taught, rng, units = (
                lesson(seed, 100_000),
                np.random.default_rng(seed),
                (Perceptron(16), Perceptron(16)),
            )
            units[0].process(taught.rows)
            taught.rows[:, -1] += size * rng.normal(size=100_000) * (rng.random(100_000) < 0.01)
            units[1].process(taught.rows)
            pairs.append([efficiency(unit, taught) for unit in units])
        clean, wild = np.mean(pairs, axis=0)
        yield (
            f"1% of targets are off by about {size / NOISE:,.0f}σ",
            f"{wild / clean:.2f} × the error without them",
        )
    for alpha, beta in [(3, 1), (5, 0.5)]:
        taught = lesson(FIRST_SEED, 300_000, noise=0)
        unit = Perceptron(16, eta={"rule": "amari", "alpha": alpha, "beta": beta})
        share = (
            (excess_errors(unit, taught) / 2 * np.arange(300_000))[-30_000:].mean()
            * beta
            / (1 / 2 - 1 / alpha)
        )
        yield (
            f"Eq. 5.2, α = {alpha}, β = {beta}, no noise",
            f"tη = {unit.eta * 300_000:.2f}; te = {share:.2f} × theory",
        )


def real():
    for name in ("gas_turbine", "silverbox"):
        rows = recordings.regression(name)
        contenders = [
            [Perceptron(rows.shape[1] - 1).process(rows).signals[:, 0]],
            [peers.river(rows, rate) for rate in (0.001, 0.003, 0.01, 0.02, 0.03, 0.05)],
            [peers.padasip_rls(rows, forgetting) for forgetting in (0.9, 0.95, 0.98, 0.99, 0.999, 0.9999, 1)],
        ]
        with np.errstate(all="ignore"):
            errors = [
                np.sqrt(np.mean((np.array(runs) - rows[:, -1])[:, 256:] ** 2, axis=1)) for runs in contenders
            ]
        yield name, *(f"{np.nanmin(runs):.3g}" for runs in errors)


def speed():
    for inputs in (16, 64):
        rows = lesson(FIRST_SEED, 200_000, inputs).rows
        units = [Perceptron(inputs, metric=metric) for metric in ("recursive", "closed_form")]
        ours, closed = (0.2 / cpu_seconds(unit.process, rows, repeats=5)[0] for unit in units)
        wabbit = 0.2 / peers.vowpal_wabbit_seconds(rows)
        yield inputs, f"{ours:.2f}", f"{closed:.2f}", f"{wabbit:.2f}", f"{ours / wabbit:.1f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        header = ["Inputs", "Recursive", "Closed form", "Vowpal Wabbit", "÷ Vowpal Wabbit"]
        table("Speed", header, speed())
        table("A fixed teacher", ["Output", "Inputs", "Metric", "Efficiency", "Worst start"], stationary())
        table("Changes and outliers", ["Work", "Result"], changing())
        if recordings.DATA.is_dir():
            table("Real streams", ["Stream", "natgrad", "River", "padasip RLS"], real())
