"""Timing and printing, for every benchmark."""

import time


def cpu_seconds(function, *arguments, repeats=1):
    """The least CPU time of some calls, and the last one's result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        times.append(time.process_time() - start)
    return min(times), result


def table(title, header, rows):
    """Print rows in Markdown as they come."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |".replace(" -", " −"), flush=True)
