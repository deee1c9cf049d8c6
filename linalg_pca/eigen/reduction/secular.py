"""The eigenpairs of D + zzᵀ, a diagonal matrix plus one of rank one.

The poles d_j are distinct and ascending, and no weight z_j is zero. Eigenvalue λ_i is then the root
between d_i and the next pole of the secular equation

    f(λ) = 1 + Σ z_j²/(d_j − λ) = 0,

and its eigenvector has the entries z_j/(d_j − λ_i). The three steps, in order, are `find_roots`,
`refit_weights` and `form_vectors`. Each is a task for `parallel_for`, with one root to a lane.
"""

import math
from typing import Any, NamedTuple

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.vectors import dot
from linalg_pca.runtime.access import entry, load, load_part, store, store_part
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, any_lane, fma, mask_first, splat, where, zeros

ROOTS_PER_TASK = 32
# A few steps are usual. The limit leaves room for a long run of bisections.
_MAX_STEPS = 80
# Convergence is quadratic, so after a relative step this small the next would be lost in rounding.
_LAST_STEP = 1e-9
# The last root lies within zᵀz of its pole. A gap of this many times zᵀz has it in the first half.
_LAST_GAP = 2.5


class SecularEquation(NamedTuple):
    """The poles and weights, and the roots λ_i = origin[i] + offset[i].

    A root's origin is the nearer of its two poles. Computed as (d_j − origin) − offset, every
    d_j − λ then has a small relative error, however close the root lies to a pole.
    `unsettled` is made positive at any root that does not converge.
    """

    d: Array
    z: Array
    origin: Array
    offset: Array
    unsettled: Array


@step
def find_roots(task: int, equation: SecularEquation) -> None:
    """Fill in `origin` and `offset`."""
    d, z = equation.d, equation.z
    k = len(d)
    start = task * ROOTS_PER_TASK
    for i in range(start, min(start + ROOTS_PER_TASK, k), W):
        # Lanes beyond the last root repeat it.
        below = where(mask_first(k - i), load_part(d, i), d[k - 1])
        above = load_part(d, i + 1) if i + 1 < k else below
        has_pole_above = mask_first(k - 1 - i)
        last_gap = _LAST_GAP * dot(z, z) if i + W >= k else 0.0
        gap = where(has_pole_above, above - below, last_gap)

        # f rises between poles, so its sign in the middle tells which pole the root is nearer.
        f, _, slope_below, slope_above = _evaluate(d, z, below, 0.5 * gap)
        is_nearer_above = has_pole_above & (f < 0.0)
        origin = where(is_nearer_above, above, below)
        to_other_pole = where(is_nearer_above, -gap, gap)
        near_slope = where(is_nearer_above, slope_above, slope_below)
        far_slope = where(is_nearer_above, slope_below, slope_above)

        fraction, is_active = _iterate(d, z, origin, to_other_pole, f, near_slope, far_slope)
        store_part(equation.origin, i, origin)
        store_part(equation.offset, i, to_other_pole * fraction)
        if any_lane(is_active):
            equation.unsettled[i] = 1.0


@inline
def _evaluate(d: Array, z: Array, origin: Any, mu: Any) -> tuple[Any, Any, Any, Any]:
    """At λ = origin + μ, return f, the sum of its terms' sizes, and two parts of μ²f′.

    The near part comes from the poles on the origin's side of λ, and the far part from the others.
    The factor μ² keeps them from overflowing beside a pole.
    """
    f = magnitude = splat(1.0)
    near_slope = far_slope = zeros(W)
    for j in range(len(d)):
        ratio = entry(z, j) / ((entry(d, j) - origin) - mu)
        term = ratio * entry(z, j)
        f = f + term
        magnitude = magnitude + abs(term)

        root_of_slope = ratio * mu
        is_near = term * mu < 0.0
        near_slope = where(is_near, fma(root_of_slope, root_of_slope, near_slope), near_slope)
        far_slope = where(is_near, far_slope, fma(root_of_slope, root_of_slope, far_slope))
    return f, magnitude, near_slope, far_slope


@inline
def _iterate(
    d: Array, z: Array, origin: Any, gap: Any, f: Any, near_slope: Any, far_slope: Any
) -> tuple[Any, Any]:
    """Return the x in (0, 1/2] with f(origin + x·gap) = 0, given what `_evaluate` found at 1/2.

    This is Li's "middle way". Let g = ±f, whichever rises with x. Each step matches its value and
    the two parts of its slope with the model c − s/x + t/(1 − x), and moves to the model's root.
    The second result is a mask of the lanes that had not settled when the steps ran out.
    """
    low = zeros(W)
    x = high = splat(0.5)
    is_active = mask_first(W)
    for _ in range(_MAX_STEPS):
        g = f * math.copysign(splat(1.0), gap)
        low = where(g < 0.0, x, low)
        high = where(g < 0.0, high, x)

        odds = (1.0 - x) / x
        s = near_slope / abs(gap)
        t = far_slope / abs(gap) * odds * odds
        c = g + s / x - t / (1.0 - x)

        # The model's root solves cx² − bx + s = 0. Take the formula for it that does not cancel.
        b = c + s + t
        radical = math.sqrt(fma(c - s + t, c - s + t, 4.0 * s * t))
        guess = where(b > 0.0, 2.0 * s, b - radical) / where(b > 0.0, b + radical, 2.0 * c)
        is_in_bracket = (guess >= low) & (guess <= high) & (guess > 0.0)
        guess = where(is_in_bracket, guess, 0.5 * (low + high))

        # A bisection is only as accurate as its own length.
        has_moved = abs(guess - x) > where(is_in_bracket, _LAST_STEP, EPS) * x
        x = where(is_active, guess, x)
        is_active = is_active & has_moved
        if not any_lane(is_active):
            break

        f, magnitude, near_slope, far_slope = _evaluate(d, z, origin, x * gap)
        is_above_rounding = abs(f) > 0.5 * EPS * magnitude
        is_active = is_active & is_above_rounding
        if not any_lane(is_active):
            break
    return x, is_active


@step
def refit_weights(task: int, equation: SecularEquation) -> None:
    """Replace z by the weights for which the computed roots are exact, by Löwner's formula:

        z_j² = Π (λ_i − d_j) / Π (d_i − d_j),    with i ≠ j in the second product.

    Eigenvectors made from these are orthogonal however close the roots lie (Gu and Eisenstat).
    """
    d, z, origin, offset, _ = equation
    start = task * ROOTS_PER_TASK
    for j in range(start, min(start + ROOTS_PER_TASK, len(d)), W):
        pole = load_part(d, j)
        square = splat(1.0)
        for i in range(len(d)):
            to_root = (entry(origin, i) - pole) + entry(offset, i)
            to_pole = entry(d, i) - pole
            square *= to_root / where(to_pole == 0.0, 1.0, to_pole)
        store_part(z, j, math.copysign(math.sqrt(abs(square)), load_part(z, j)))


@step
def form_vectors(task: int, equation: SecularEquation, row_of: Array, u: Array) -> None:
    """Put unit eigenvector i in column i of U, with its entry j in row row_of[j].

    The rows of U must hold whole vectors.
    """
    d, z = equation.d, equation.z
    start = task * ROOTS_PER_TASK
    for i in range(start, min(start + ROOTS_PER_TASK, len(d)), W):
        origin = load_part(equation.origin, i)
        offset = load_part(equation.offset, i)
        squared_length = zeros(W)
        for j in range(len(d)):
            value = entry(z, j) / ((entry(d, j) - origin) - offset)
            store(u, (entry(row_of, j), i), value)
            squared_length = fma(value, value, squared_length)

        normaliser = 1.0 / math.sqrt(squared_length)
        for j in range(len(d)):
            store(u, (j, i), normaliser * load(u, (j, i)))
