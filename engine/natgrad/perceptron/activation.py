"""The output functions, and what each makes of a residual."""

from natgrad.jit import inline
from natgrad.simd import Vector, fma, maximum, minimum

LINEAR, BIPOLAR, LOGISTIC = range(3)
CODES = {"linear": LINEAR, "bipolar": BIPOLAR, "logistic": LOGISTIC}


@inline
def exp(u: Vector) -> Vector:
    """eᵘ for |u| ≤ 40, as the 256th power of a Taylor series: to 1e-13 near 0, and 1e-7 at the ends."""
    z = minimum(maximum(u, -40.0), 40.0) * (1 / 256)
    e = fma(fma(fma(fma(fma(fma(z, 1 / 720, 1 / 120), z, 1 / 24), z, 1 / 6), z, 0.5), z, 1.0), z, 1.0)
    for _ in range(8):
        e = e * e
    return e


@inline
def activate(activation: int, u: Vector) -> Vector:
    """f(u). The bipolar sigmoid is eq. 6.2."""
    if activation == LINEAR:
        return u
    p = 1.0 / (1.0 + exp(0.0 - u))
    return p if activation == LOGISTIC else fma(p, 2.0, -1.0)


@inline
def slopes(activation: int, y: float, floor: float) -> tuple[float, float]:
    """At the output y: the loss's gradient is −r × the first × x, and its Fisher metric the second × x xᵀ.

    `floor` bounds f′ from below as a share of its peak, so that a saturated start can recover. That costs
    efficiency only: any weight that depends on x alone leaves the gradient unbiased.
    """
    if activation == LINEAR:
        return 1.0, 1.0
    if activation == LOGISTIC:
        return 1.0, max(y * (1 - y), floor * floor / 4)
    slope = max(1 - y * y, floor) / 2
    return slope, slope * slope
