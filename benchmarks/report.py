"""Timing and printing, for every benchmark."""

import re
import statistics
import time


def cpu_seconds(function, *arguments, repeats=1):
    """The least CPU time of some calls, and the last one's result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        times.append(time.process_time() - start)
    return min(times), result


def wall_seconds(function, *arguments, repeats=1):
    """The median wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def table(title, header, rows, method=""):
    """Print rows in Markdown as they come."""
    above = f"{title}\n\n{method}".strip()
    print(f"\n### {above}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(re.sub(r" -(?=\d|inf)", " −", f"| {' | '.join(map(str, row))} |"), flush=True)
