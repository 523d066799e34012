"""`process` on one row, beside River's scaler and linear model."""

from benchmarks.cases import SIZES, Case
from benchmarks.perceptron_peers import river_model
from benchmarks.report import table
from benchmarks.timing import rows_a_second

SIZE = 8
# River's default.
_RATE = 0.01
_RIVER_ROWS = 8192


def run(seed, seconds):
    model = river_model(_RATE)

    def river(example):
        model.predict_one(example[0])
        model.learn_one(*example)

    taught = Case("perceptron", SIZE, seed).rows[:_RIVER_ROWS].tolist()
    examples = [(dict(enumerate(inputs)), target) for *inputs, target in taught]
    cases = [Case(kind, SIZE, seed) for kind in SIZES]
    ours = [(case.learner().process, case.chunks(1), 1) for case in cases]
    theirs, *times = 1e6 / rows_a_second([(river, examples, 1), *ours], 2 * seconds)
    times = dict(zip(SIZES, times, strict=True))
    table(
        "One row",
        ["Learner", "µs", "÷ River"],
        ((name, f"{each:.1f}", f"{each / theirs:.2f}") for name, each in {"River": theirs, **times}.items()),
        f"The mean CPU time of a call with {SIZE} channels or inputs. River is `predict_one` and `learn_one` "
        "of `StandardScaler` and `LinearRegression`, on ready-made dictionaries.",
    )
    return {"river": {kind: each / theirs for kind, each in times.items()}}
