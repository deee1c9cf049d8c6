"""What is kept of the rows so far, so that `partial_fit` can add to them."""

import math
from dataclasses import dataclass

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.fit.result import PCAResult
from linalg_pca.fitting.cut import Analysis
from linalg_pca.fitting.job import Settings
from linalg_pca.moments.factor import ScatterFactor
from linalg_pca.moments.mergeable import Moments
from linalg_pca.tables.description import Description

#: `fit` keeps the axes that its result lacks, if they have fewer numbers than this: 8 MB.
MAX_KEPT = 2**20
#: A pickle keeps them up to this many numbers: 8 kB, which is enough for any fit of 32 columns.
MAX_PICKLED = 2**10


@dataclass(frozen=True)
class AllComponents:
    """A fit's first `n_exact` components, and all the others in units of 2^exponent."""

    fit: PCAResult
    n_exact: int
    other_variances: Array
    other_axes: Array
    exponent: int
    description: Description

    def moments(self) -> Moments:
        """Rebuild the moments. The rows of ΣWᵀ, for singular values Σ, have the table's scatter."""
        fit = self.fit
        exact = (fit.axes * fit.standard_deviations).T[: self.n_exact]
        others = np.ldexp(np.sqrt(self.other_variances)[:, None] * self.other_axes, self.exponent)
        rows = np.vstack([exact, others]) * math.sqrt(fit.weight - fit.ddof) * fit.scale
        factor = ScatterFactor(fit.weight, fit.origin, fit.remainder, (rows,))
        return Moments(self.description, factor)


@dataclass(frozen=True)
class History:
    """The rows' moments, or else the components that give those, or else why there are neither.

    `settings` are set by `partial_fit` alone. They are what the moments will be solved under.
    `lacks_mean` says that some rows came from an uncentred fit, which holds only their Σw·xxᵀ.
    """

    moments: Moments | None = None
    settings: Settings | None = None
    components: AllComponents | None = None
    obstacle: str = ""
    lacks_mean: bool = False

    @classmethod
    def after_fit(cls, analysis: Analysis, moments: Moments | None) -> "History":
        fit, spectrum, exponent, description = analysis
        n_exact = fit.n_components if fit.axes.dtype == np.float64 else 0
        other_axes = spectrum.axes[n_exact:]
        if obstacle := _obstacle(analysis, other_axes.size):
            return cls(moments, obstacle=obstacle)
        other_variances = spectrum.variances[n_exact:]
        whole = AllComponents(
            fit, n_exact, other_variances, other_axes.copy(), exponent, description
        )
        return cls(moments, components=whole, lacks_mean=moments is None and not fit.centered)

    def moments_to_add_to(self, settings: Settings, missing: str) -> Moments:
        """Return the moments, if rows can be added to them under these options."""
        if self.moments is not None:
            moments = self.moments
        elif self.components is not None:
            moments = self.components.moments()
        else:
            raise _cannot_continue(self.obstacle)
        if settings.cross_validates and moments._sample is None:
            raise _cannot_continue("n_components='cv' needs a sample of the earlier rows")
        earlier_rule = moments._description.missing
        if missing != earlier_rule and "raise" not in (missing, earlier_rule):
            raise _cannot_continue(f"the earlier rows were read with missing={earlier_rule!r}")
        if self.lacks_mean and (settings.center or "mean" in (missing, earlier_rule)):
            raise _cannot_continue("an uncentred fit does not hold the mean")
        return moments

    def for_pickle(self, has_whole_fit: bool) -> "History":
        """Return all that `partial_fit` gathered, but of what `fit` kept only what is small."""
        if self.settings is not None:
            return self
        whole = self.components
        if whole and has_whole_fit and whole.other_axes.size <= MAX_PICKLED:
            return History(components=whole, lacks_mean=not whole.fit.centered)
        if whole or self.moments:
            return History(obstacle="a pickle holds only the components that fit was asked for")
        return self


def _obstacle(analysis: Analysis, n_numbers: int) -> str | None:
    """Return why the components that were found cannot stand for the rows, if they cannot."""
    fit = analysis.fit
    if fit._imputation or analysis.description.known_weights is not None:
        return "fit filled some gaps, and does not hold where they were"
    if fit.dropped_variances is None:
        return "fit found too few components"
    if n_numbers >= MAX_KEPT:
        return "the table was too large for fit to keep all its components"
    return None


def _cannot_continue(obstacle: str) -> InputError:
    return InputError(
        f"partial_fit cannot go on, since {obstacle}. "
        "Start with a new PCA, and use partial_fit for every chunk."
    )
