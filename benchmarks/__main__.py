"""Time every kind through every interface, beside its peer and its limit, and print Markdown tables."""

import argparse
import secrets
import sys
from time import perf_counter

from threadpoolctl import threadpool_limits

from benchmarks import (
    cores,
    file_commands,
    files,
    interfaces,
    kernels,
    load,
    machine,
    one_row,
    starts,
    targets,
    wire,
)

# Each takes the seed and the seconds for a timing, prints its tables, and gives its figures for the targets.
SECTIONS = {
    "wire": wire.run,
    "load": load.measure,
    "cores": cores.run,
    "starts": starts.run,
    "files": files.run,
    # Last, because these keep their learners and signals in memory.
    "kernels": kernels.run,
    "one_row": one_row.run,
    "interfaces": interfaces.run,
    "file_commands": file_commands.run,
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="by default, all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(2**32), help="by default, a fresh one")
    parser.add_argument("--seconds", type=float, default=0.3, help="for the timing of one kernel")
    options, figures = parser.parse_args(), {}
    machine.describe(options.seed)
    with threadpool_limits(1):
        for name in options.sections:
            began = perf_counter()
            figures |= SECTIONS[name](options.seed, options.seconds)
            print(f"\n<!-- {name}: {perf_counter() - began:.0f} s -->", file=sys.stderr)
    targets.judge(figures)


if __name__ == "__main__":
    main()
