"""Which columns go through the learner, which go around it, and what comes out."""

from dataclasses import dataclass, replace

import numpy as np

from natgrad_cli.formats.recording import Array, Column
from natgrad_cli.live.ends import Description


@dataclass(frozen=True)
class Route:
    # Columns of the source: those sent to the learner, in its order, and those joined to its output.
    fed: list[int]
    passed: list[int]
    # The array of a result that is passed on.
    output: str
    # The columns of that array that are passed on. ICA's own passthrough channels are left out.
    kept: list[int]
    # Takes the kept columns, followed by the passed ones, to the order of `product`.
    order: list[int]
    product: Description


def picker(columns: list[int]) -> slice | Array:
    """A slice where that will do, since it copies nothing."""
    run = range(columns[0], columns[-1] + 1) if columns else range(0)
    return slice(run.start, run.stop) if columns == list(run) else np.array(columns)


def plan(
    source: Description, fed: list[int], used: list[int], output: str, sample: Array, decimation: int
) -> Route:
    """`used` are the fed columns that the learner works on. `sample` has the output's width and dtype."""
    passed = [index for index in range(len(source.columns)) if index not in used]
    if output == "cleaned":
        kept, order = [fed.index(index) for index in used], np.argsort(used + passed).tolist()
        columns = [source.columns[index] for index in used]
    else:
        kept = list(range(sample.shape[1]))
        order = list(range(len(kept) + len(passed)))
        columns = [Column(f"S{index}") for index in kept]
    columns = [column._replace(role="signal") for column in columns]
    for column in (source.columns[index] for index in passed):
        columns.append(column._replace(role="other") if column.role == "signal" else column)
    # Cleaning adds no precision to what came in.
    dtype = np.result_type(source.dtype, np.float32 if output == "cleaned" else sample.dtype)
    rate = source.rate and source.rate / decimation
    product = replace(source, columns=[columns[index] for index in order], rate=rate, dtype=dtype)
    return Route(fed, passed, output, kept, order, product)
