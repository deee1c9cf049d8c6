from dataclasses import replace

import numpy as np
import pytest

import linalg_pca as lp
from linalg_pca.stats.curve_columns import column_positions, columns_sample_a_curve

RNG = np.random.default_rng(0)
J = np.arange(60)
JAGGED = lp.pca(RNG.normal(size=(20, 60)))
SMOOTH = lp.pca(RNG.normal(size=(20, 2)) @ np.exp(-(((J - [[20], [40]]) / 9) ** 2)))
UNEVEN = np.cumsum(RNG.integers(1, 50, 60))


def named(fit, names):
    return replace(fit, feature_names=tuple(map(str, names)))


@pytest.mark.parametrize(
    ("names", "if_jagged", "if_smooth"),
    [
        (400 + 2 * J, True, True),
        ([f"{1e7 / (1000 + 2 * j):.1f} cm-1" for j in J], True, True),
        ([f"X{400 + j}" for j in J], True, True),
        ([f"Q{j + 1}" for j in J], False, True),
        (J, False, True),
        (UNEVEN, False, True),
        (RNG.permutation(400 + J), False, False),
        ([*(400 + J[1:]), "fat"], False, False),
    ],
)
def test_a_grid_shows_in_its_names_or_else_in_smooth_axes(names, if_jagged, if_smooth):
    assert columns_sample_a_curve(named(JAGGED, names)) == if_jagged
    assert columns_sample_a_curve(named(SMOOTH, names)) == if_smooth


@pytest.mark.parametrize(
    ("names", "values"),
    [
        (["-1.5", "0", "2e+01"], [-1.5, 0, 20]),
        (["band-1", "band-2", "band-5"], [1, 2, 5]),
        (["3,5 µm", "3,25 µm", "3 µm"], [3.5, 3.25, 3]),
    ],
)
def test_the_numbers_are_read_from_among_the_words(names, values):
    assert column_positions(named(lp.pca(np.eye(3)), names)).values.tolist() == values
