"""Every kind, size and chunk through every interface, beside its limit: the library plus a bare echo."""

from itertools import cycle

from benchmarks import callers
from benchmarks.cases import CHUNKS, every_case
from benchmarks.launch import SERVE, launched
from benchmarks.report import table
from benchmarks.timing import median_seconds
from natgrad_client import Client

INTERFACES = {
    "Binary stream": callers.binary,
    "JavaScript": callers.javascript,
    "JSON stream": callers.json_stream,
    "REST": callers.rest,
    "`natgrad stream`": callers.pipe,
}
_WORST = 10
_METHOD = (
    "The median call in µs, with durability on. In brackets, that ÷ its limit: the library's call, plus "
    "a bare FastAPI echo of the same bytes through the same client library. The caller's own writing and "
    "parsing of JSON are in neither. An echo returns as much as it got, and a prediction less, so a ratio "
    "can be below 1."
)


def _rows(cases, url, echo_url, seconds, found):
    with Client(url) as client:
        for case in cases:
            learner = client.restore("timed", case.snapshot)
            served = callers.Served(case, learner.id, url, echo_url, seconds)
            times = {name: caller(served) for name, caller in INTERFACES.items()}
            learner.delete(force=True)
            for index, size in enumerate(CHUNKS):
                (library,) = median_seconds([case.learner().process], cycle(case.chunks(size)), seconds)
                where, cells = (case.kind, case.size, f"{size:,}"), []
                for name in INTERFACES:
                    call, echo = times[name][index]
                    ratio = call / (library + echo)
                    cells.append(f"{_shown(call)} ({ratio:.1f})")
                    found.append((ratio, name, *where, *map(_shown, (call, library, echo))))
                yield *where, _shown(library), *cells


def _shown(seconds):
    return f"{seconds * 1e6:,.0f}"


def run(seed, seconds):
    found = []
    with launched(*SERVE) as server, launched("benchmarks.echo") as echo:
        # Shorter timings than a kernel gets, since there are ten times as many.
        rows = _rows(every_case(seed), server.url, echo.url, seconds / 3, found)
        table("Interfaces", ["Kind", "n", "Rows", "Library", *INTERFACES], rows, _METHOD)
    table(
        "The worst ratios",
        ["÷ limit", "Interface", "Kind", "n", "Rows", "Call, µs", "Library", "Echo"],
        ((f"{ratio:.1f}", *rest) for ratio, *rest in sorted(found, reverse=True)[:_WORST]),
    )
    return {}
