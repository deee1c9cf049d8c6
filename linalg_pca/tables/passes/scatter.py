"""The scatter ZᵀZ of a dense table, in one pass and with no copy of it."""

import numpy as np

from linalg_pca.core.results import Array
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.runtime.access import padded
from linalg_pca.tables.passes.tiles import (
    REACH,
    SCALE,
    UNIT,
    WIDTH,
    add_narrow_scatter,
    centre_block,
)

# Sums are taken by tiles, then parts, then slabs, so that rounding hardly grows with the rows.
_SLAB = 2**20


def plain_frame(d: int) -> Array:
    """Return the frame that reads a table as it is."""
    frame = np.zeros((4, d))
    frame[UNIT] = frame[SCALE] = 1
    return frame


def upper_scatter(x: Array, frame: Array, roots: Array) -> tuple[Array, Array]:
    """Return the notes of the columns, and the upper triangle of the scatter."""
    n, d = x.shape
    if d > WIDTH:
        return _wide_scatter(x, frame, roots)
    parts = min(1 + n // 1024, 32 if d <= 128 else 16)
    if parts == 1:
        notes, scatter = np.zeros((1, 3, d)), np.zeros((1, d, d))
        add_narrow_scatter(scatter, notes, x, frame, roots)
        return notes[0], scatter[0]
    slabs = range(0, n, _SLAB)
    # A spare line after each part keeps threads off each other's cache lines.
    notes, scatter = np.zeros((len(slabs), parts, 3, d + 8))[..., :d], np.zeros((d, d))
    scatters = padded(parts, d + 1, d)[:, :d, :d]
    with np.errstate(all="ignore"):  # The caller looks for overflow in the notes.
        for slab, top in zip(notes, slabs, strict=True):
            scatters[:] = 0
            add_narrow_scatter(scatters, slab, x[top : top + _SLAB], frame, roots[top:])
            scatter += scatters.sum(axis=0)
        merged = notes.sum(axis=1).sum(axis=0)
    merged[REACH] = notes[:, :, REACH].max(axis=(0, 1))
    return merged, scatter


def _wide_scatter(x: Array, frame: Array, roots: Array) -> tuple[Array, Array]:
    n, d = x.shape
    notes, scatter, room = np.zeros((3, d)), np.zeros((d, d)), padded(min(n, 512), d)
    for top in range(0, n, len(room)):
        z = room[: n - top]
        centre_block(z, x[top : top + len(z)], frame, roots[top:], notes)
        multiply(scatter, z[:, :d].T, z, 1.0, ADD | UPPER)
    return notes, scatter
