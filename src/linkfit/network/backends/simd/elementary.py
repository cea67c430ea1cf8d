"""Elementary functions on whole registers, good to a few units in the last place.

Each reduces its argument to a short interval and evaluates a polynomial there. A call to the C
library for each lane would cost more than all the rest of a robot's kernel.
"""

from fractions import Fraction
from functools import cache
from math import factorial, inf, log, nan, pi, sqrt, tan

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from linkfit.network.backends.simd.vectors import Vector

_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")

# name: (k-th Taylor coefficient, interval, terms kept for 32 bits, terms kept for 64 bits)
_SERIES = {
    "sin": (lambda k: -((-1) ** k) / factorial(2 * k + 3), (0, (pi / 4) ** 2), 3, 6),
    "cos": (lambda k: -((-1) ** k) / factorial(2 * k + 2), (0, (pi / 4) ** 2), 4, 7),
    "exp": (lambda k: 1 / factorial(k + 2), (-log(2) / 2, log(2) / 2), 5, 11),
    "atan": (lambda k: -((-1) ** k) / (2 * k + 3), (0, tan(pi / 8) ** 2), 4, 11),
    "atanh": (lambda k: 1 / (2 * k + 3), (0, (3 - 2 * sqrt(2)) ** 2), 3, 7),
}


@cache
def _coefficients(name: str, bits: int) -> list[float]:
    """A Taylor series, shortened by folding its tail into the first terms (economisation)."""
    term, interval, single, double = _SERIES[name]
    kept = double if bits == 64 else single
    series = np.array([term(k) for k in range(28)])
    tail = Polynomial(np.r_[np.zeros(kept), series[kept:]])
    folded = tail.convert(domain=interval, kind=Chebyshev).truncate(kept).convert(kind=Polynomial)
    return (series[:kept] + folded.coef).tolist()


def _series(name: str, x: Vector) -> Vector:
    *lower, top = _coefficients(name, x.writer.bits)
    total = x.writer.vector(top)
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def _mantissa_bits(x: Vector) -> int:
    return 52 if x.writer.bits == 64 else 23


def _rounder(x: Vector) -> float:
    """Adding this rounds to a whole number, and leaves that number in the lowest bits."""
    return 1.5 * 2.0 ** _mantissa_bits(x)


def _reduce(x: Vector, period: Fraction, parts: int) -> tuple[Vector, Vector]:
    """(k + rounder, x - k period) for the nearest whole k, with the period in several floats."""
    w = x.writer
    shifted = w.intrinsic("fma", x, float(1 / period), _rounder(x))
    k = shifted - _rounder(x)
    for _ in range(parts):
        part = float(period) if w.bits == 64 else float(np.float32(float(period)))
        x = w.intrinsic("fma", k, -part, x)
        period -= Fraction(part)
    return shifted, x


def sin_cos(x: Vector) -> tuple[Vector, Vector]:
    """Both at once. NaN past 2^40 rad (2^16 in single precision), rather than a wrong value."""
    w = x.writer
    quadrant, r = _reduce(x, _HALF_PI, 3)
    r = w.where(abs(x) > 2.0 ** (40 if w.bits == 64 else 16), nan, r)
    z = r * r
    sine = _series("sin", z) * (z * r) + r
    cosine = _series("cos", z) * z + 1.0
    odd = w.bitwise("shl", quadrant, w.bits - 1)
    lower_half = w.bitwise("and", w.bitwise("shl", quadrant, w.bits - 2), -(2 ** (w.bits - 1)))
    left_half = w.bitwise("xor", lower_half, odd)
    return (
        w.bitwise("xor", w.where(odd.sign_bit(), cosine, sine), lower_half),
        w.bitwise("xor", w.where(odd.sign_bit(), sine, cosine), left_half),
    )


def _power_of_two(shifted: Vector) -> Vector:
    w = shifted.writer
    return w.bitwise("add", w.bitwise("shl", shifted, _mantissa_bits(shifted)), w.vector(1.0))


def _clipped(x: Vector, bound: float) -> Vector:
    """Unlike minimum and maximum, this keeps a NaN."""
    x = x.writer.where(x > bound, bound, x)
    return x.writer.where(x < -bound, -bound, x)


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(k + rounder, p) with exp(x) = 2^k (1 + p)."""
    shifted, r = _reduce(x, _LN2, 2)
    return shifted, _series("exp", r) * (r * r) + r


def exp(x: Vector) -> Vector:
    shifted, p = _exp_parts(_clipped(x, 750.0 if x.writer.bits == 64 else 110.0))
    # Two factors, so that overflow and underflow happen in the product, as they should.
    k = shifted - _rounder(x)
    half = k * 0.5 + _rounder(x)
    rest = k - (half - _rounder(x)) + _rounder(x)
    return (p + 1.0) * _power_of_two(half) * _power_of_two(rest)


def tanh(x: Vector) -> Vector:
    """Through exp(2|x|) - 1, which keeps its precision near zero."""
    shifted, p = _exp_parts(_clipped(abs(x) * 2.0, 40.0))
    scale = _power_of_two(shifted)
    grown = scale * p + (scale - 1.0)
    return x.writer.intrinsic("copysign", grown / (grown + 2.0), x)


def logarithm(x: Vector) -> Vector:
    w, mantissa = x.writer, _mantissa_bits(x)
    subnormal = x < 2.0 ** (-1022 if w.bits == 64 else -126)
    normal = w.where(subnormal, x * 2.0**60, x)
    # Split into 2^k m with m between 1/√2 and √2.
    k_bits = w.bitwise("ashr", w.bitwise("sub", normal, w.vector(sqrt(0.5))), mantissa)
    m = w.bitwise("sub", normal, w.bitwise("shl", k_bits, mantissa))
    k = w.bitwise("add", k_bits, w.vector(_rounder(x))) - _rounder(x) - w.where(subnormal, 60, 0)
    s = (m - 1.0) / (m + 1.0)
    result = k * log(2) + (_series("atanh", s * s) * (s * s * s) + s) * 2.0
    result = w.where(x < inf, result, x)
    return w.where(x > 0.0, result, w.where(x.nonzero(), nan, -inf))


def atan2(y: Vector, x: Vector) -> Vector:
    w = x.writer
    steep = abs(y) > abs(x)
    small, large = w.where(steep, abs(x), abs(y)), w.where(steep, abs(y), abs(x))
    folded = small > large * tan(pi / 8)
    above, below = w.where(folded, small - large, small), w.where(folded, small + large, large)
    t = w.where(below.nonzero(), above / below, above)
    angle = _series("atan", t * t) * (t * t * t) + t + w.where(folded, pi / 4, 0.0)
    angle = w.where(steep, pi / 2 - angle, angle)
    return w.intrinsic("copysign", w.where(x.sign_bit(), pi - angle, angle), y)
