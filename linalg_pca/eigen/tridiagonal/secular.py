"""The eigenpairs of D + zzᵀ, a diagonal matrix plus one of rank one.

The poles d_j are distinct and ascending, and no weight z_j is zero. Eigenvalue λ_i is then the root
between d_i and the next pole of the secular equation

    f(λ) = 1 + Σ z_j²/(d_j − λ) = 0,

and its eigenvector has the entries z_j/(d_j − λ_i). The three steps, in order, are `find_roots`,
`refit_weights`, and either `form_vectors` or `combine_ends`. Each is a task for `parallel_for`.
"""

import math
from typing import Any, NamedTuple

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.vectors import dot, scale
from linalg_pca.runtime.access import entry, load_part, store_part
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.parallel import fixed_share
from linalg_pca.runtime.simd import (
    W,
    any_lane,
    fma,
    mask_first,
    mask_lane,
    splat,
    total,
    where,
    zeros,
)

ROOTS_PER_TASK = 32
# A few steps are usual. Where the terms of f cancel, a step may only halve x until f is lost in
# rounding, and bisections may follow. Each of those runs can take 53 steps.
_MAX_STEPS = 200
# f counts as zero once |f| ≤ _TIGHT_ROUNDINGS·ε·Σ|terms|. The rounding error of f can exceed that,
# so after _USUAL_STEPS the factor becomes _LOOSE_ROUNDINGS.
_TIGHT_ROUNDINGS = 0.5
_LOOSE_ROUNDINGS = 4.0
_USUAL_STEPS = 12
# Convergence is quadratic, so after a relative step this small the next would be lost in rounding.
_LAST_STEP = 1e-9
# The last root lies within zᵀz of its pole. A gap of this many times zᵀz has it in the first half.
_LAST_GAP = 2.5


class SecularEquation(NamedTuple):
    """The poles and weights, and the roots λ_i = origin[i] + offset[i].

    A root's origin is the nearer of its two poles. Computed as (d_j − origin) − offset, every
    d_j − λ then has a small relative error, however close the root lies to a pole.
    `unconverged` is made positive at any root that does not converge.
    """

    d: Array
    z: Array
    origin: Array
    offset: Array
    unconverged: Array


@step
def find_roots(task: int, equation: SecularEquation) -> None:
    """Fill in `origin` and `offset`."""
    d, z = equation.d, equation.z
    k = len(d)
    share = fixed_share(task, ROOTS_PER_TASK, k)
    for i in range(share.start, share.stop, W):
        # Lanes beyond the last root repeat it.
        below = where(mask_first(k - i), load_part(d, i), d[k - 1])
        above = load_part(d, i + 1) if i + 1 < k else below
        has_pole_above = mask_first(k - 1 - i)
        last_gap = _LAST_GAP * dot(z, z) if i + W >= k else 0.0
        gap = where(has_pole_above, above - below, last_gap)

        # f rises between poles, so its sign in the middle tells which pole the root is nearer.
        f, _, slope_below, slope_above = _evaluate(d, z, i, below, 0.5 * gap)
        is_nearer_above = has_pole_above & (f < 0.0)
        origin = where(is_nearer_above, above, below)
        to_other_pole = where(is_nearer_above, -gap, gap)

        fraction, is_active = _iterate(d, z, i, origin, to_other_pole, f, slope_below, slope_above)
        store_part(equation.origin, i, origin)
        store_part(equation.offset, i, to_other_pole * fraction)
        if any_lane(is_active):
            equation.unconverged[i] = 1.0


@step
def _evaluate(d: Array, z: Array, i: int, origin: Any, mu: Any) -> tuple[Any, Any, Any, Any]:
    """At λ = origin + μ, return f, the sum of its terms' sizes, and two parts of μ²f′.

    The lanes hold the roots from i on. The parts come from the poles below λ and from those above.
    The factor μ² keeps them from overflowing near a pole.
    """
    # The poles up to i lie below every lane's λ, and those from i + W on lie above.
    f_below = slope_below = f_above = slope_above = zeros(W)
    for j in range(i + 1):
        f_below, slope_below = _add_pole(d, z, j, origin, mu, f_below, slope_below)
    for j in range(len(d) - 1, i + W - 1, -1):
        f_above, slope_above = _add_pole(d, z, j, origin, mu, f_above, slope_above)
    for j in range(i + 1, min(i + W, len(d))):
        term, slope = _add_pole(d, z, j, origin, mu, zeros(W), zeros(W))
        is_above = mask_first(j - i)
        f_below += where(is_above, 0.0, term)
        f_above += where(is_above, term, 0.0)
        slope_below += where(is_above, 0.0, slope)
        slope_above += where(is_above, slope, 0.0)
    return 1.0 + f_below + f_above, 1.0 - f_below + f_above, slope_below, slope_above


@inline
def _add_pole(d: Array, z: Array, j: int, origin: Any, mu: Any, f: Any, slope: Any) -> Any:
    """Return f and μ²f′ with the terms of pole j added."""
    ratio = entry(z, j) / ((entry(d, j) - origin) - mu)
    root_of_slope = ratio * mu
    return fma(ratio, entry(z, j), f), fma(root_of_slope, root_of_slope, slope)


@inline
def _iterate(
    d: Array, z: Array, i: int, origin: Any, gap: Any, f: Any, slope_below: Any, slope_above: Any
) -> tuple[Any, Any]:
    """Return the x in (0, 1/2] with f(origin + x·gap) = 0, given what `_evaluate` found at 1/2.

    This is Li's "middle way". Let g = ±f, whichever rises with x. Each step matches its value and
    the two parts of its slope with the model c − s/x + t/(1 − x), and moves to the model's root.
    The second result is a mask of the lanes that had not converged when the steps ran out.
    """
    low = zeros(W)
    x = high = splat(0.5)
    is_active = mask_first(W)
    for steps in range(_MAX_STEPS):
        g = f * math.copysign(splat(1.0), gap)
        low = where(g < 0.0, x, low)
        high = where(g < 0.0, high, x)

        # The near part of the slope comes from the poles on the origin's side of λ.
        near_slope = where(gap > 0.0, slope_below, slope_above)
        far_slope = where(gap > 0.0, slope_above, slope_below)
        odds = (1.0 - x) / x
        s = near_slope / abs(gap)
        t = far_slope / abs(gap) * odds * odds
        c = g + s / x - t / (1.0 - x)

        # The model's root solves cx² − bx + s = 0. Take the formula for it that does not cancel.
        b = c + s + t
        radical = math.sqrt(fma(c - s + t, c - s + t, 4.0 * s * t))
        guess = where(b > 0.0, 2.0 * s, b - radical) / where(b > 0.0, b + radical, 2.0 * c)
        # x is one end of the bracket. A step to the other end could go to and fro for ever.
        is_in_bracket = ((guess > low) & (guess < high)) | (guess == x)
        guess = where(is_in_bracket, guess, 0.5 * (low + high))

        # A bisection is only as accurate as its own length.
        has_moved = abs(guess - x) > where(is_in_bracket, _LAST_STEP, EPS) * x
        x = where(is_active, guess, x)
        is_active = is_active & has_moved
        if not any_lane(is_active):
            break

        f, magnitude, slope_below, slope_above = _evaluate(d, z, i, origin, x * gap)
        roundings = _TIGHT_ROUNDINGS if steps < _USUAL_STEPS else _LOOSE_ROUNDINGS
        is_above_rounding = abs(f) > roundings * EPS * magnitude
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
    share = fixed_share(task, ROOTS_PER_TASK, len(d))
    for j in range(share.start, share.stop, W):
        pole = load_part(d, j)
        square = splat(1.0)
        for i in range(len(d)):
            to_root = (entry(origin, i) - pole) + entry(offset, i)
            to_pole = entry(d, i) - pole
            square *= to_root / where(to_pole == 0.0, 1.0, to_pole)
        store_part(z, j, math.copysign(math.sqrt(abs(square)), load_part(z, j)))


@step
def form_vectors(task: int, equation: SecularEquation, u: Array) -> None:
    """Put unit eigenvector i in row i of U. By now the poles may stand in any order."""
    d, z, origin, offset, _ = equation
    k = len(d)
    for i in fixed_share(task, ROOTS_PER_TASK, k):
        vector = u[i, :k]
        root_origin, root_offset = origin[i], offset[i]
        squares = zeros(W)
        for j in range(0, k, W):
            values = load_part(z, j) / ((load_part(d, j) - root_origin) - root_offset)
            values = where(mask_first(k - j), values, 0.0)
            store_part(vector, j, values)
            squares = fma(values, values, squares)
        scale(vector, 1.0 / math.sqrt(total(squares)), vector)


@step
def combine_ends(task: int, equation: SecularEquation, ends: Array, out: Array) -> None:
    """out = U·ends, for a matrix of two columns, without storing the U of `form_vectors`."""
    d, z = equation.d, equation.z
    share = fixed_share(task, ROOTS_PER_TASK, len(d))
    for i in range(share.start, share.stop, W):
        origin = load_part(equation.origin, i)
        offset = load_part(equation.offset, i)
        first = last = squares = zeros(W)
        for j in range(len(d)):
            values = entry(z, j) / ((entry(d, j) - origin) - offset)
            squares = fma(values, values, squares)
            first = fma(values, entry(ends, (j, 0)), first)
            last = fma(values, entry(ends, (j, 1)), last)

        length = math.sqrt(squares)
        for lane in range(min(W, len(d) - i)):
            out[i + lane, 0] = total(where(mask_lane(lane), first / length, 0.0))
            out[i + lane, 1] = total(where(mask_lane(lane), last / length, 0.0))
