"""The eigenpairs of D + zzᵀ, one to a vector lane.

The poles d are distinct and ascending. Eigenvalue i is the root of the secular equation
1 + Σ z_j²/(d_j − λ) = 0 just above d_i. It is held as the nearer pole plus an offset μ, so that
every d_j − λ has a small relative error. Each task takes TASK roots.
"""

import math
from typing import Any

from linalg_pca.core.results import EPS, Array
from linalg_pca.products.vectors import dot
from linalg_pca.runtime.access import entry, load, load_part, store, store_part
from linalg_pca.runtime.jit import inline, step
from linalg_pca.runtime.simd import W, any_lane, fma, mask_first, splat, where, zeros

TASK = 32
_MOST_STEPS = 80


@step
def find_roots(task: int, d: Array, z: Array, origin: Array, offset: Array) -> None:
    k = len(d)
    for i in range(task * TASK, min(task * TASK + TASK, k), W):
        real, inner = mask_first(k - i), mask_first(k - 1 - i)
        below = where(real, load_part(d, i), d[k - 1])
        # The last root has no pole above it. A weightless one, well beyond it, stands in.
        gap = splat(2.5 * dot(z, z) if i + W >= k else 0.0)
        above = load_part(d[i + 1 :], 0) if i + 1 < k else below
        gap = where(inner, above - below, gap)
        at_middle, _, near, far = _evaluate(d, z, below, 0.5 * gap)
        flip = inner & (at_middle < 0.0)
        pole, gap = where(flip, above, below), where(flip, -gap, gap)
        near, far = where(flip, far, near), where(flip, near, far)
        store_part(origin, i, pole)
        store_part(offset, i, gap * _converge(d, z, pole, gap, at_middle, near, far))


@inline
def _evaluate(d: Array, z: Array, pole: Any, mu: Any) -> tuple[Any, Any, Any, Any]:
    """At λ = pole + μ, return f, the size of its terms, and μ²f′ from each side: pole's, other."""
    f = size = splat(1.0)
    near = far = zeros(W)
    for j in range(len(d)):
        ratio = entry(z, j) / ((entry(d, j) - pole) - mu)
        term, slope = ratio * entry(z, j), ratio * mu
        f, size = f + term, size + abs(term)
        is_near = term * mu < 0.0
        near = where(is_near, fma(slope, slope, near), near)
        far = where(is_near, far, fma(slope, slope, far))
    return f, size, near, far


@inline
def _converge(d: Array, z: Array, pole: Any, gap: Any, f: Any, near: Any, far: Any) -> Any:
    """Return x = μ/gap at the root, starting from the values at x = 1/2.

    Each step matches f with a constant and two poles, at x = 0 and 1, and takes that model's root.
    """
    low, x, high = zeros(W), splat(0.5), splat(0.5)
    unsettled = mask_first(W)
    for _ in range(_MOST_STEPS):
        # gap·f ≈ c − s/x + t/(1 − x), which rises through zero.
        g, stretch = f * math.copysign(splat(1.0), gap), (1.0 - x) / x
        s, t = near / abs(gap), far / abs(gap) * stretch * stretch
        c = g + s / x - t / (1.0 - x)
        b, root = c + s + t, math.sqrt(fma(c - s + t, c - s + t, 4.0 * s * t))
        guess = where(b > 0.0, 2.0 * s, b - root) / where(b > 0.0, b + root, 2.0 * c)
        low, high = where(g < 0.0, x, low), where(g < 0.0, high, x)
        guess = where((guess >= low) & (guess <= high) & (guess > 0.0), guess, 0.5 * (low + high))
        # Convergence is quadratic, so after a step this small the next would be lost in rounding.
        moved = abs(guess - x) > 1e-9 * x
        x, unsettled = where(unsettled, guess, x), unsettled & moved
        if not any_lane(unsettled):
            break
        f, size, near, far = _evaluate(d, z, pole, x * gap)
        unsettled = unsettled & (abs(f) > 0.5 * EPS * size)
        if not any_lane(unsettled):
            break
    return x


@step
def refit_weights(task: int, d: Array, z: Array, origin: Array, offset: Array) -> None:
    """Replace z by the vector for which the computed roots are exact (Löwner's formula).

    Eigenvectors made from it are orthogonal however close the roots lie (Gu and Eisenstat).
    """
    for j in range(task * TASK, min(task * TASK + TASK, len(d)), W):
        pole, square = load_part(d, j), splat(1.0)
        for i in range(len(d)):
            apart = entry(d, i) - pole
            square *= ((entry(origin, i) - pole) + entry(offset, i)) / where(
                apart == 0.0, 1.0, apart
            )
        store_part(z, j, math.copysign(math.sqrt(abs(square)), load_part(z, j)))


@step
def form_vectors(
    task: int, d: Array, z: Array, origin: Array, offset: Array, row_of: Array, u: Array
) -> None:
    """Put eigenvector i, z/(d − λ_i) normalised, in column i of u, with entry j in row_of[j]."""
    for i in range(task * TASK, min(task * TASK + TASK, len(d)), W):
        pole, mu, square = load_part(origin, i), load_part(offset, i), zeros(W)
        for j in range(len(d)):
            value = entry(z, j) / ((entry(d, j) - pole) - mu)
            store(u, (entry(row_of, j), i), value)
            square = fma(value, value, square)
        factor = 1.0 / math.sqrt(square)
        for j in range(len(d)):
            store(u, (j, i), factor * load(u, (j, i)))
