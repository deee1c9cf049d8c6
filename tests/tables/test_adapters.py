"""What a new kind of input can rely on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalg_pca as lp
from linalg_pca.tables.adapters import as_table
from linalg_pca.tables.table import Source, positions_to_match

X = np.random.default_rng(0).standard_normal((20, 3))


class Halves(Source):
    def blocks(self):
        return map(as_table, np.split(X, 2))

    def map_rows(self, function, names):
        return np.vstack(self.gather(function))


def test_a_new_source_is_taken_as_it_is_by_every_layer():
    expected = lp.pca(X)
    assert_allclose(lp.pca(Halves()).variances, expected.variances)
    assert_allclose(expected.project(Halves()), expected.project(X))
    assert_array_equal(as_table(Halves()).values, X)


@pytest.mark.parametrize(
    ("names", "expected", "positions"),
    [
        (None, ("a", "b"), None),
        (("a", "b"), None, None),
        (("a", "b"), ("a", "b"), None),
        (("c", "b", "a"), ("a", "b"), [2, 1]),
    ],
)
def test_columns_go_by_name_only_if_both_sides_have_names(names, expected, positions):
    assert positions_to_match(names, expected) == positions


def test_unsigned_integers_below_their_base_do_not_wrap_round():
    cells = [2**63 - 5001, 2**63 + 1, 2**63 + 7001]
    table = as_table(np.array(cells, np.uint64)[:, None])
    assert table.base == 2**63
    assert_array_equal(table.values[:, 0], [-5001, 1, 7001])
