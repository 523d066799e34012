"""The speeds that natgrad aims for, and whether a run reached them."""

from benchmarks.report import table

STREAMS = 1000


def _infomax(leads):
    leads = [leads[channels] for channels in (8, 32, 64)]
    return " / ".join(f"{lead:.1f}×" for lead in leads), min(leads) >= 10


def _sgemm(shares):
    wide = {channels: share for channels, share in shares.items() if channels >= 128}
    return ", ".join(f"{share:.0%} at {n}" for n, share in wide.items()), min(wide.values()) >= 0.5


def _river(ratios):
    return ", ".join(f"{kind} {ratio:.2f}×" for kind, ratio in ratios.items()), max(ratios.values()) <= 2


def _ready(start):
    figure = f"{start['warm']:.2f} s; {start['cold']:.1f} s, with {start['progress']} lines of progress"
    return figure, start["warm"] <= 2 and start["cold"] <= 30 and start["progress"] > 0


def _imports(start):
    return f"{start['help']:.2f} s, {start['import']:.2f} s", max(start["help"], start["import"]) <= 0.3


def _clean(clean):
    return f"{clean['lead']:.1f}×, in {clean['mb']:.0f} MB", clean["lead"] >= 2 and clean["mb"] < 500


# The path, its target, the name of its figure, and what gives that figure as text and as a verdict.
TARGETS = [
    ("Converged ICA, 8 / 32 / 64 channels", "≥ 10× one pass of MNE's extended Infomax", "infomax", _infomax),
    ("Converged ICA, 128 channels and more", "≥ 50% of the SGEMM rate", "sgemm", _sgemm),
    ("`process` on one row, 8 channels or inputs", "≤ 2× River's time", "river", _river),
    ("Round trip, 32 × 32 float32", "≤ 1.5× the bare echo", "round_trip", lambda x: (f"{x:.2f}×", x <= 1.5)),
    (
        "Pipelined 4,096-row chunks",
        "≥ 80% of the slower of engine and echo",
        "pipelined",
        lambda x: (f"{x:.0%}", x >= 0.8),
    ),
    ("Two heavy streams on two cores", "≥ 1.6× one", "two_streams", lambda x: (f"{x:.2f}×", x >= 1.6)),
    (
        f"{STREAMS:,} converged 32-channel, 256 Hz streams, from bare sockets",
        "p99 ≤ 20 ms",
        "p99_ms",
        lambda x: (f"{x:,.1f} ms", x <= 20),
    ),
    ("Start to ready", "≤ 2 s warm; ≤ 30 s cold, with progress shown", "start", _ready),
    ("`natgrad --help`, `import natgrad_client`", "≤ 0.3 s", "start", _imports),
    ("`natgrad clean`, an hour of 64-channel EDF", "≥ 2× as fast as MNE, in under 500 MB", "clean", _clean),
]


def judge(figures):
    def row(path, target, name, verdict):
        if name not in figures:
            return path, target, "", "not run"
        figure, met = verdict(figures[name])
        return path, target, figure, "met" if met else "**missed**"

    table("Targets", ["Path", "Target", "Measured", "Result"], (row(*target) for target in TARGETS))
