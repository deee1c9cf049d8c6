"""A table seen as Z, never stored: centred, scaled and weighted so that ZᵀZ is its covariance."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.memory import require_room
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import columns_that_vary
from linalg_pca.core.scaling import exponent_of, scale_to
from linalg_pca.products.dense import ADD, UPPER, multiply
from linalg_pca.products.vectors import mirror
from linalg_pca.runtime.access import padded
from linalg_pca.runtime.jit import kernel
from linalg_pca.runtime.parallel import follow_thread_limit
from linalg_pca.tables.passes.exact_scores import exact_scores, two_sum
from linalg_pca.tables.passes.scatter import plain_frame, upper_scatter
from linalg_pca.tables.passes.tiles import ORIGIN, REACH, REMAINDER, SCALE, SQUARES, SUM, UNIT
from linalg_pca.tables.table import Table

NO_WEIGHTS = np.empty(0)
_SETTLED, _OUT_OF_RANGE, _OFF_CENTRE = range(3)
_FEWER = "Ask for fewer components, so that power iteration can find them."
_BEFORE_FITTING = (
    "Fill it in, drop the row, or call pca with missing='drop' or, in memory, missing='impute'."
)
_BEFORE_SCORING = (
    "A row's scores need all its cells. Drop the row, or fill the gap: with the fit's mean, or by "
    "`impute` of these rows together with complete ones."
)
#: A divisor below this has no reciprocal in float64, so its column is first multiplied by `_LIFT`.
_TINY_DIVISOR, _LIFT = 1e-290, 2.0**100


class Centred(ABC):
    """The passes over a table that PCA needs. `measure` comes first, or `place`.

    Attributes
    ----------
    frame : (4, d) array
        How each column is read. See `tiles`.
    variances : (d,) array
        The diagonal of ZᵀZ.
    deviations : (d,) array
        Each column's standard deviation, in its own units.
    exponent : int
        Z is the centred table over 2^exponent. That is 0 unless squares would leave the range.
    known_mean : (origin, remainder) or None
        Set if the rows are centred already, as those of a scatter's square root are.
    epsilon : float or (d,) array
        The spacing of the stored values. Standardising takes what is within it as constant.
    formed : array or None
        ZᵀZ or ZZᵀ, once either has been formed.
    """

    def __init__(self, table: Table, weights: Array | None = None) -> None:
        follow_thread_limit(table.values.size)
        self.table = table
        self.x = table.values
        self.weights = weights
        self.n, self.d = self.x.shape
        self.roots = NO_WEIGHTS if weights is None else np.sqrt(weights)
        self.weight = float(self.n if weights is None else weights.sum())
        self.frame = plain_frame(self.d)
        self.exponent = 0
        self.known_mean: tuple[Array, Array] | None = None
        self.epsilon: Array | float = 0.0
        self.formed: Array | None = None
        self._in_units = False
        self._remedy_for_gap = _BEFORE_FITTING

    @property
    def is_centred(self) -> bool:
        return self.known_mean is not None

    def measure(self, divisor: float, standardize: bool, with_covariance: bool) -> Any:
        """Find the mean and the scale in one pass, and return ZᵀZ from it too, if asked.

        The pass is taken about a guess at the mean. It is repeated in the rare case that the guess
        was poor, or that squares overflow or underflow.
        """
        if with_covariance:
            require_room(self.d**2, f"The covariance of {self.d:,} columns", _FEWER)
        self.frame[REMAINDER], self.frame[SCALE] = 0, 1
        self._guess_origin()
        for tries_left in range(5, -1, -1):
            notes, scatter = self._take_notes(with_covariance)
            state = _settle(notes, self.frame, self.weight, self.is_centred)
            if state == _OUT_OF_RANGE and not self._in_units:
                self._choose_units()
            elif state == _OFF_CENTRE and tries_left:
                self._move_origin(notes)
            else:
                break
            self.frame[REMAINDER] = 0
        self._choose_scale(notes[SQUARES], divisor, standardize)
        if with_covariance:
            _finish(scatter, self.frame, self.weight)
            self.formed = scatter
        return scatter

    def place(self, origin: Array, remainder: Array, divisors: Array | float) -> None:
        """Take a known mean and scale instead of measuring them. Z is (x − mean)/divisors."""
        self._remedy_for_gap = _BEFORE_SCORING
        if self.table.base is not None:
            origin = origin - self.table.base
        if np.min(divisors) < _TINY_DIVISOR:
            self._in_units = True
            unit = self.frame[UNIT] = np.where(divisors < _TINY_DIVISOR, _LIFT, 1)
            origin, remainder, divisors = origin * unit, remainder * unit, divisors * unit
        self.frame[ORIGIN] = origin
        self.frame[REMAINDER] = remainder
        self.frame[SCALE] = 1 / divisors

    def mean(self) -> tuple[Array, Array]:
        """Return the mean in the table's units, as an origin and a remainder."""
        if self.known_mean is not None:
            return self.known_mean
        origin = self.frame[ORIGIN] / self.frame[UNIT]
        remainder = self.frame[REMAINDER] / self.frame[UNIT]
        if self.table.base is None:
            return origin, remainder
        origin, lost = two_sum(self.table.base, origin)
        return origin, remainder + lost

    def _choose_units(self) -> None:
        self.require_finite()
        self.frame[UNIT] = scale_to(self._largest())
        self._in_units = True
        self._guess_origin()

    def _choose_scale(self, squares: Array, divisor: float, standardize: bool) -> None:
        deviations, scale = np.sqrt(squares / divisor), self.frame[SCALE]
        self.deviations = deviations / self.frame[UNIT] if self._in_units else deviations
        if standardize:
            varies = columns_that_vary(np.add(*self.mean()), self.deviations, self.epsilon)
            scale[:] = varies / np.where(varies, np.sqrt(squares), 1)
            self.deviations = self.deviations * varies
            self.variances = varies.astype(np.float64)
            return
        scale[:] = 1 / math.sqrt(divisor)
        if self._in_units:
            # The largest variance goes near the top of the range, which leaves room for the rest.
            self.exponent = exponent_of(self.deviations.max()) - 490
            powers = 1 - exponent_of(self.frame[UNIT]) - self.exponent
            scale *= np.ldexp(1.0, np.where(squares > 0, powers, 0))
        self.variances = squares * scale * scale

    def require_finite(self) -> None:
        if found := self._first_not_finite():
            i, j, value = found
            names = self.table.names
            place = f"row {self.table.first_row + i}, column {names[j] if names else j!r}"
            if math.isnan(value):
                raise InputError(
                    f"The table has a missing value (NaN) at {place}. {self._remedy_for_gap}"
                )
            raise InputError(f"The table holds {value} at {place}. Replace it, or drop the row.")

    def gram(self) -> Array:
        """Return ZZᵀ."""
        require_room(self.n**2, f"The Gram matrix of {self.n:,} rows", _FEWER)
        gram, width = np.zeros((self.n, self.n)), 256 * max(1, 1000 // self.n)
        room = padded(self.n, min(width, self.d))
        for left in range(0, self.d, width):
            z = self.block(slice(0, self.n), slice(left, left + width), room)
            multiply(gram, z, z.T, 1.0, ADD | UPPER)
        mirror(gram)
        self.formed = gram
        return gram

    def covariance_of_scores(self, axes: Array, exactly: bool) -> Array:
        """Return YᵀY for the scores Y on these axes, which are rows."""
        k, columns = len(axes), np.ascontiguousarray(axes.T)
        covariance, frame, sums = np.zeros((k, k)), plain_frame(k), np.zeros(k)
        for rows in self.slabs(self.d if exactly else k):
            y = exact_scores(self, columns, rows) if exactly else self.scores(columns, rows)
            notes, scatter = upper_scatter(y, frame, self.roots[rows] if exactly else NO_WEIGHTS)
            covariance += scatter
            sums += notes[SUM]
        if exactly and not self.is_centred:  # At this precision, even the mean's rounding shows.
            frame[REMAINDER] = sums / self.weight
        _finish(covariance, frame, self.weight)
        return covariance

    def residuals(self, axes: Array) -> Iterator[Array]:
        """Yield Z less its projection on these axes, which are rows, a slab at a time."""
        for rows in self.slabs(self.d):
            z = self.block(rows, slice(None), padded(rows.stop - rows.start, self.d))
            multiply(z, self.scores(axes.T, rows), axes, -1.0, ADD)
            yield z

    def slabs(self, width: int) -> Iterator[slice]:
        """Yield runs of rows that take about 8 MB at this width."""
        height = max(2**20 // max(width, 8), 96 if width > 2**14 else 768)
        return (slice(top, min(top + height, self.n)) for top in range(0, self.n, height))

    def scores(self, axes: Array, rows: slice) -> Array:
        """Return Z[rows]·axes."""
        y = np.empty((rows.stop - rows.start, axes.shape[1]))
        self.write_scores(y, np.ascontiguousarray(axes), None, rows.start)
        return y

    def times_covariance(self, vectors: Array) -> Array:
        """Return vectors·ZᵀZ."""
        return self.combine(self.scores(vectors.T, slice(0, self.n)).T)

    @abstractmethod
    def block(self, rows: slice, columns: slice, room: Array) -> Array:
        """Return a block of Z, made in the `padded` room."""

    @abstractmethod
    def write_scores(self, y: Array, axes: Array, offset: Array | None, top: int = 0) -> bool:
        """Set y to Z[top:]·axes + offset, for as many rows as it has. Say whether y is finite."""

    @abstractmethod
    def combine(self, weights: Array) -> Array:
        """Return weights·Z."""

    @abstractmethod
    def _take_notes(self, with_scatter: bool) -> tuple[Array, Any]:
        """Return the notes of a pass about the origin, and the upper triangle of its scatter."""

    @abstractmethod
    def _guess_origin(self) -> None: ...

    @abstractmethod
    def _move_origin(self, notes: Array) -> None: ...

    @abstractmethod
    def _largest(self) -> Array:
        """Return the largest size in each column."""

    @abstractmethod
    def _first_not_finite(self) -> tuple[int, int, float] | None: ...


@kernel
def _settle(notes: Array, frame: Array, weight: float, is_centred: bool) -> int:
    """Set the remainder of the mean, centre the squares on it, and say whether the pass will do."""
    state = _SETTLED
    for j in range(frame.shape[1]):
        squares, reach = notes[SQUARES, j], notes[REACH, j]
        remainder = 0.0 if is_centred else notes[SUM, j] / weight
        frame[REMAINDER, j], notes[SQUARES, j] = (
            remainder,
            max(squares - weight * remainder**2, 0.0),
        )
        if not squares < 1e200 or 0 < reach < 1e-100:
            state = _OUT_OF_RANGE
        elif notes[SQUARES, j] < squares / 5 and state == _SETTLED:
            state = _OFF_CENTRE
    return state


@kernel
def _finish(scatter: Array, frame: Array, weight: float) -> None:
    """Turn the upper triangle of a scatter about the origin into the whole covariance."""
    remainder, scale = frame[REMAINDER], frame[SCALE]
    for i in range(len(scatter)):
        for j in range(i, len(scatter)):
            centred = scatter[i, j] - weight * remainder[i] * remainder[j]
            scatter[i, j] = centred * scale[i] * scale[j]
    mirror(scatter)
