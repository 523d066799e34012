"""The multilayer perceptron's error on teachers and on the gas turbine, and its speed."""

import numpy as np

from benchmarks.mlp_teachers import GAS_TURBINE, HIDDEN, INPUTS, gas_turbine, lesson
from benchmarks.report import cpu_seconds, table
from natgrad import MLP, Perceptron

ROWS, SCORED, NOISE = 40_000, 10_000, 0.02
SEEDS = range(1000, 1100)
# The gas turbine's first rows are not scored.
SKIPPED = 256


def _teachers():
    for hidden, wild in [(HIDDEN, 0), (HIDDEN, 0.01), (2 * HIDDEN, 0)]:
        errors = []
        for seed in SEEDS:
            taught, rng = lesson(seed, ROWS, noise=NOISE), np.random.default_rng([seed, 1])
            rows = taught.rows
            rows[:, -1] += 100 * rng.normal(size=ROWS) * (rng.random(ROWS) < wild)
            out = MLP(INPUTS, hidden, seed=seed).process(rows)
            errors.append(np.mean((out.signals[:, 0] - taught.clean)[-SCORED:] ** 2) / NOISE**2)
        yield hidden, f"{wild:.0%}", f"{np.median(errors):.4f}", f"{max(errors):.4f}"


def _gas_turbine():
    rows = gas_turbine()

    def score(name, learners):
        runs = [cpu_seconds(learner.process, rows) for learner in learners]
        errors = [np.sqrt(np.mean((out.signals[:, 0] - rows[:, -1])[SKIPPED:] ** 2)) for _, out in runs]
        seconds = min(seconds for seconds, _ in runs)
        return name, f"{np.median(errors):.2f}", f"{max(errors):.2f}", f"{len(rows) / seconds:,.0f}"

    yield score("Linear perceptron", [Perceptron(9) for _ in range(2)])
    for hidden in (2, 3, 4, 8, 16):
        yield score(f"MLP, {hidden} hidden", [MLP(9, hidden, seed=seed) for seed in SEEDS[:10]])


if __name__ == "__main__":
    table("Excess error, in σ²", ["Hidden", "Wild targets", "Median", "Worst"], _teachers())
    if GAS_TURBINE.is_file():
        table("Gas turbine", ["Learner", "Median RMSE", "Worst", "Rows/s"], _gas_turbine())
    else:
        print(f"\nSkipped the gas turbine: needs {GAS_TURBINE}")
