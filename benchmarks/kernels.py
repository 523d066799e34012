"""Each converged learner in the library, on one thread, beside its peer and the SGEMM rate."""

from benchmarks import deconvolution_peers, ica_peers, iva_peers, mlp_peers, perceptron_peers
from benchmarks.cases import CHUNKS, SIZES, every_case
from benchmarks.machine import sgemm_rate
from benchmarks.report import table
from benchmarks.timing import rows_a_second

# The targets name two more sizes of ICA.
_SIZES = SIZES | {"ica": sorted((*SIZES["ica"], 64, 128))}
# Each peer's rows a second, given rows and the learner's config.
PEERS = {
    "ica": ("MNE's extended Infomax, one pass", ica_peers.infomax_rate),
    "deconvolution": ("OptiCommPy's CMA, in the fastest of six modes", deconvolution_peers.cma_rate),
    "iva": ("pyroomacoustics' AuxIVA, 50 iterations", iva_peers.auxiva_rate),
    "perceptron": ("padasip's RLS", perceptron_peers.rls_rate),
    "mlp": ("scikit-learn's `partial_fit`, Adam on batches of 32", mlp_peers.sklearn_rate),
}
# Real multiplications and additions for a row, in the leading products alone: so a share is a lower bound.
OPERATIONS = {
    "ica": (
        "4n² for W x and φ(y) yᵀ, and 2n³ for the step in a block of max(128, 2n) rows",
        lambda c: 4 * c.channels**2 + 2 * c.channels**3 / max(128, 2 * c.channels),
    ),
    "deconvolution": (
        "8n²T for T complex taps, and as much for the gradient in one block of four",
        lambda c: 10 * c.channels**2 * c.span,
    ),
    "iva": (
        "3 bins × 12 replays × (8n² for W x + 2n³ for the covariances)",
        lambda c: 36 * (8 * c.channels**2 + 2 * c.channels**3),
    ),
    "perceptron": (
        "2p² for G⁻¹x, as much for its update in one row of four, and 4p; p = n + 1, in float64",
        lambda c: 2.5 * (c.features + 1) ** 2 + 4 * (c.features + 1),
    ),
    "mlp": (
        "2p² for G⁻¹J, and for each of 2¼ updates of it; p parameters, in float64",
        lambda c: 6.5 * c.parameters**2,
    ),
}


def run(seed, seconds):
    figures = {"infomax": {}, "sgemm": {}}

    def rows():
        for case in every_case(seed, _SIZES):
            learner = case.learner()
            rates = rows_a_second([(case.learner().process, case.chunks(n), n) for n in CHUNKS], seconds)
            peer, limit = PEERS[case.kind][1](case.rows, learner.config), sgemm_rate()
            operations = OPERATIONS[case.kind][1](learner.config)
            lead, share = rates[-1] / peer, rates[-1] * operations / limit
            if case.kind == "ica":
                figures["infomax"][case.size], figures["sgemm"][case.size] = lead, share
            speeds = (f"{rate / 1e3:,.1f}" for rate in (*rates, peer))
            against = f"{lead:.1f}", f"{operations:,.0f}", f"{limit / 1e9:.0f}", f"{share:.1%}"
            yield case.kind, case.size, learner.status, *speeds, *against

    header = ["Kind", "n", "Status", *(f"Chunks of {n:,}" for n in CHUNKS), "Peer", "÷ peer"]
    table(
        "Kernels",
        [*header, "Operations a row", "SGEMM, GFLOP/s", "Share"],
        rows(),
        "Thousands of rows a second of CPU time, still learning, for n channels or inputs. "
        "The ratio and the share are for the largest chunks.",
    )
    methods = ((kind, PEERS[kind][0], OPERATIONS[kind][0]) for kind in SIZES)
    table("Peers and counts", ["Kind", "Peer", "Operations a row"], methods)
    return figures
