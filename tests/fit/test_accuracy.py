"""Every variance is right, through every interface, where the usual libraries are wrong."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import linalg_pca as lp
from linalg_pca import gallery, verify
from linalg_pca.core.results import EPS
from linalg_pca.core.solver_names import Solver
from linalg_pca.fitting.routes import plan
from tests import exact

# Twenty rows with a mean of zero, whose variances are 90/19 and 10/19.
B = np.tile([[2.0, 1], [-2, -1], [1, 2], [-1, -2]], (5, 1))
SOLVER_NAMES = [solver.value for solver in Solver]
NETCDF_FILL = 9.969209968386869e36
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def row_by_row(x, k, standardize):
    model = lp.PCA(k, standardize=standardize)
    for row in x:
        model.partial_fit(row[None])
    return model.result_


INTERFACES = {
    "array": lp.pca,
    "frame": lambda x, *args: lp.pca(pd.DataFrame(x), *args),
    "sparse": lambda x, *args: lp.pca(sparse.csr_array(x), *args),
    "chunks": lambda x, *args: lp.pca(iter(np.array_split(x, 3)), *args),
    "row by row": row_by_row,
    "own solver": lambda x, *args: lp.pca(x, *args, solver=np.linalg.eigh),
}
every_interface = pytest.mark.parametrize("fit", INTERFACES.values(), ids=INTERFACES)


@st.composite
def hard_tables(draw):
    """Collinear, in mixed units, far from the origin, with an outlier or constant columns."""
    rng = draw(randoms)
    n = draw(st.integers(2, 60))
    d = draw(st.integers(1, 9))
    is_wide = draw(st.integers(0, 3)) == 0
    if is_wide:
        n, d = d + 1, n // 2

    collinear_decades = draw(st.sampled_from([0, 2, 5, 10]))
    deviations = np.geomspace(1, 10.0**-collinear_decades, d)
    x = rng.standard_normal((n, d)) * deviations @ gallery.orthogonal(d, rng)
    outlier = draw(st.sampled_from([1, 1, 1e6]))
    x[0] *= outlier
    offset = draw(st.sampled_from([0, 0, 1e3, 1e9]))
    x += offset * rng.random(d)
    constant_share = draw(st.sampled_from([0, 0.3]))
    x[:, rng.random(d) < constant_share] = 0.1
    unit_decades = draw(st.sampled_from([0, 5, 20]))
    return x * 10 ** (unit_decades * rng.uniform(-1, 1, d))


def assert_promise(x, result, standardize=False):
    """Each variance errs by under 1e-11, or ten times an SVD's error. The axes are orthonormal."""
    k = result.n_components
    true = exact.variances(x, standardize)[:k]
    # The rank rule: a deviation under a small multiple of ε·√(loading variance) is zero.
    loading_variances = (result.column_deviations / result.scale) ** 2 @ result.axes.astype(
        float
    ) ** 2
    may_be_zero = true < (32 * EPS) ** 2 * loading_variances
    true[may_be_zero & (result.variances == 0)] = 0

    svd_errors = exact.relative_errors(exact.svd_variances(x, standardize)[:k], true)
    svd_error = svd_errors[true > 0].max(initial=0)
    limit = max(1e-11, 10 * svd_error, np.finfo(result.variances.dtype).eps)
    assert exact.relative_errors(result.variances, true).max() <= limit
    assert verify.orthonormality(result.axes) < 100 * np.finfo(result.axes.dtype).eps


@every_interface
@given(hard_tables(), st.booleans(), st.data())
def test_every_variance_has_eleven_digits_or_those_of_an_svd(fit, x, standardize, data):
    k = data.draw(st.none() | st.integers(1, min(x.shape)))
    assert_promise(x, fit(x, k, standardize), standardize)


@every_interface
def test_the_hard_tables_of_the_gallery(fit):
    for _, x, _ in gallery.tables():
        assert_promise(x, fit(x, None, False))


@given(hard_tables(), st.data())
def test_power_iteration_is_right_or_says_that_it_cannot_be(x, data):
    try:
        result = lp.pca(x, data.draw(st.integers(1, min(x.shape))), solver="power")
    except lp.ConvergenceError as error:
        assert "solver='auto'" in str(error)  # noqa: PT017
    else:
        assert_promise(x, result)


@pytest.mark.parametrize("product_budget", [0, 10**4])
@given(hard_tables(), st.data())
def test_auto_moves_on_when_power_iteration_cannot_resolve(product_budget, x, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "LANCZOS_ORDER", 1)
        patch.setattr(plan, "LANCZOS_SHARE", 1)
        patch.setattr(plan, "budget_before_matrix", lambda *_: product_budget)
        assert_promise(x, lp.pca(x, data.draw(st.integers(1, min(x.shape)))))


@pytest.mark.parametrize("shape", [(50, 8), (8, 50)])
def test_power_iteration_does_not_refuse_what_it_can_resolve(shape):
    x = np.random.default_rng(0).standard_normal(shape) * np.geomspace(1, 1e4, shape[1]) + 1e9
    assert_promise(x, lp.pca(x, 7, solver="power"))


def test_power_iteration_refuses_what_it_cannot_resolve():
    x = np.random.default_rng(0).standard_normal((50, 3)) * [1e12, 1, 1e-12]
    with pytest.raises(lp.ConvergenceError, match="solver='auto'"):
        lp.pca(x, solver="power")


def test_units_in_any_order_give_twelve_digits_from_one_pass():
    x = next(case.table for case in gallery.tables() if case.name == "mixed units")
    true = exact.variances(x)
    for order in itertools.permutations(range(5)):
        result = lp.pca(x[:, order])
        assert_allclose(result.variances, true, rtol=1e-12)
        assert not result.refined


@pytest.mark.parametrize("shape", [(300, 70), (40, 90)])
def test_units_cost_nothing_on_the_preconditioned_path(shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape) * 10 ** rng.uniform(-12, 12, shape[1])
    x[:, 1] = x[:, 0]
    assert exact.relative_errors(lp.pca(x).variances, exact.variances(x, bits=500)).max() < 1e-11


@given(st.integers(4, 40), st.sampled_from([1, 3]), st.integers(1, 2), randoms)
def test_a_redundant_column_hides_no_column_in_smaller_units(d, factor, copies, rng):
    x = rng.standard_normal((150, d)) * 10 ** rng.uniform(-15, 15, d)
    # A column and its multiple vary as one column that is √(1 + factor²) times as large.
    merged = x * np.where(np.arange(d) < copies, np.hypot(1, factor), 1)
    expected = np.r_[lp.pca(merged).variances, np.zeros(copies)]
    assert_allclose(lp.pca(np.c_[x, factor * x[:, :copies]]).variances, expected, rtol=1e-11)


@given(st.integers(2, 70), st.integers(0, 15), randoms)
def test_the_scores_of_tiny_components_have_their_variances(d, decades, rng):
    x = rng.standard_normal((150, d)) * 10 ** rng.uniform(-decades, decades, d)
    fit = lp.pca(x)
    assert_allclose(np.corrcoef(fit.project(x).T), np.eye(d), atol=1e-11)
    assert_allclose(fit.project(x).var(axis=0, ddof=1), fit.variances, rtol=1e-11)


@every_interface
@pytest.mark.parametrize("small", [1e-8, 1e-11, 1e-12, 1e-13])
def test_a_collinear_remnant_meets_the_columns_on_its_own_scale(fit, small):
    a, b, c = np.random.default_rng(0).standard_normal((3, 50))
    x = np.c_[a, a + small * b, small * (b + c)]
    assert_promise(x, fit(x, None, False))


def test_a_redundant_column_hides_no_remnant_of_smaller_ones():
    a, b = np.random.default_rng(0).standard_normal((2, 50))
    x = np.c_[a, 2 * a, 1e-8 * (a + 1e-9 * b)]
    assert_allclose(lp.pca(x).variances, exact.variances(x), rtol=1e-9)
    with pytest.raises(lp.ConvergenceError):
        lp.pca(np.c_[1e12 * a, 1e7 * (a + 1e-10 * b)], solver="power")


@pytest.mark.parametrize("shape", [(20, 50), (900, 400)])
def test_the_dropped_variance_survives_a_dominant_column(shape):
    x = np.random.default_rng(0).standard_normal(shape)
    x[:, 0] *= 1e16
    assert lp.pca(x, 1).residual_variance == pytest.approx(lp.pca(x).variances[1:].sum())


def test_an_extreme_row_does_not_spoil_large_integers():
    times = 1_700_000_000_000_000_000 + np.random.default_rng(0).integers(0, 999, (99, 2))
    times[0, 0] = 0
    assert_allclose(lp.pca(times).variances, exact.variances(times), rtol=1e-11)


def test_an_extreme_row_does_not_spoil_a_fit_that_gives_it_no_weight():
    fit = lp.pca(np.r_[[[1e200, 1e200]], B], weights=np.arange(21) > 0)
    assert_allclose(fit.variances, [90 / 19, 10 / 19])


def test_a_million_float32_rows_lose_nothing():
    x = (1000 + np.random.default_rng(0).standard_normal((2**20 + 7, 2))).astype(np.float32)
    x[0] = 1e6
    assert_array_equal(lp.pca(x).variances, exact.svd_variances(x).astype(np.float32), strict=True)


def test_a_poor_guess_at_the_mean_costs_no_digits():
    x = np.random.default_rng(0).standard_normal((10_000, 1))
    x[::100] += 1e9  # Just the rows that the guess is made from.
    assert_allclose(lp.pca(x).variances, exact.variances(x), rtol=2e-15)


@pytest.mark.parametrize("interface", [name for name in INTERFACES if name != "sparse"])
def test_dense_integers_beyond_the_reach_of_floats_keep_their_differences(interface):
    x = B.astype(np.int64) + 1_800_000_000_123_456_789
    result = INTERFACES[interface](x, None, False)
    assert_allclose(result.variances, [90 / 19, 10 / 19], rtol=1e-12)
    assert_allclose(result.project(x), lp.pca(B).project(B), atol=1e-12)


def test_sparse_integers_beyond_the_reach_of_floats_are_rounded_and_no_more():
    x = 1000 * B.astype(np.int64) + 1_800_000_000_123_456_789
    assert_allclose(lp.pca(sparse.csr_array(x)).variances, exact.variances(x * 1.0), rtol=1e-12)


@every_interface
@given(st.integers(2, 40), st.integers(1, 30), st.integers(0, 8), st.booleans(), randoms)
def test_the_rank_is_reported_and_the_rest_is_exactly_zero(fit, n, d, rank, standardize, rng):
    # Whole numbers in units that are powers of two are stored exactly, so the rank is exact too.
    whole = rng.integers(-99, 100, (n, rank)) @ rng.integers(-99, 100, (rank, d))
    true_rank = exact.rank(whole - whole[0])
    result = fit(whole * 2.0 ** rng.integers(-10, 11, d), None, standardize)
    assert (result.variances[:true_rank] > 0).all()
    assert not result.variances[true_rank:].any()
    assert result.rank == true_rank
    assert verify.orthonormality(result.axes) < 1e-13


@every_interface
@given(st.integers(9, 40), st.integers(1, 30), st.integers(0, 8), st.booleans(), randoms)
def test_the_rounding_of_a_product_adds_nothing_to_its_rank(fit, n, d, rank, standardize, rng):
    x = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    assert fit(x * 10 ** rng.uniform(-3, 3, d), None, standardize).rank == min(rank, d)


@pytest.mark.parametrize("solver", [*SOLVER_NAMES, np.linalg.eigh])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lp.Moments.of])
@pytest.mark.parametrize(("n", "d", "rank"), [(30, 5, 5), (8, 8, 7), (6, 20, 5), (700, 6, 2)])
def test_the_residual_variance_is_zero_when_nothing_is_dropped(n, d, rank, store, solver):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    for k, standardize in itertools.product([rank, None], [False, True]):
        assert lp.pca(store(x), k, standardize, solver=solver).residual_variance == 0


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(700, 400), (350, 900)])
def test_iterated_axes_leave_no_residual_variance_of_their_own(shape, store):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))
    result = lp.pca(store(x), 3)
    assert result.solver == "power"
    assert result.residual_variance == 0


def test_a_naive_solver_leaves_no_residual_variance_beyond_the_rows():
    x = np.random.default_rng(0).standard_normal((8, 8)) * np.geomspace(1, 1e8, 8)
    assert lp.pca(x, 7, solver="textbook-power").residual_variance == 0


@pytest.mark.parametrize("solver", SOLVER_NAMES)
@pytest.mark.parametrize("shape", [(40, 6), (7, 30)])
def test_a_fraction_equal_to_a_cumulative_ratio_is_reached_by_that_component(shape, solver):
    x = np.random.default_rng(0).standard_normal(shape)
    for k, fraction in enumerate(lp.pca(x).cumulative_ratios[:5], 1):
        assert lp.pca(x, fraction, solver=solver).n_components == k
        assert lp.pca(x, fraction + 1e-12, solver=solver).n_components == k + 1
    assert lp.pca(B, 0.9, solver=solver).n_components == 1


def assert_exact_variances_and_scores(x):
    result = lp.pca(x)
    true = exact.variances(x, bits=1000)
    assert exact.relative_errors(result.variances, true).max() < 1e-11
    assert_allclose(result.project(x).var(axis=0, ddof=1)[true > 0], true[true > 0], rtol=1e-10)


@pytest.mark.parametrize("fill", [1e16, 1e20, NETCDF_FILL])
@pytest.mark.parametrize("shape", [(60, 12), (70, 40), (20, 50)])
def test_fill_values_in_rows_of_their_own_cost_nothing(shape, fill):
    x = 10 + np.random.default_rng(0).standard_normal(shape)
    x[range(8), range(8)] = fill
    x[9, 0] = fill
    assert_exact_variances_and_scores(x)
    assert_exact_variances_and_scores(np.c_[x, x[:, 0], x[:, -1]])


@every_interface
@pytest.mark.parametrize("fill", [1e20, NETCDF_FILL])
@pytest.mark.parametrize("shape", [(60, 6), (70, 40), (20, 50)])
@pytest.mark.parametrize("place", [np.s_[3], np.s_[3, 2:4], np.s_[3:15]])
def test_fill_values_that_hide_the_other_rows_are_named(fit, place, shape, fill):
    x = 10 + np.random.default_rng(0).standard_normal(shape)
    x[place] = fill
    with pytest.raises(lp.InputError, match=re.escape(f"{fill:.3g} at row 3")):
        fit(x, None, False)


def test_standardising_is_refused_only_where_fill_values_still_hide_a_component():
    x = 10 + np.random.default_rng(0).standard_normal((20, 50))
    x[3, 2:4] = NETCDF_FILL
    assert_promise(x, lp.pca(x, None, True), standardize=True)
    with pytest.raises(lp.InputError, match="row 3"):
        lp.pca(x[:, :10], None, True)


def test_a_row_of_fill_values_hides_neither_the_dropped_variance_nor_anything_without_weight():
    x = np.r_[B, [[NETCDF_FILL, NETCDF_FILL]]]
    with pytest.raises(lp.InputError, match="row 20"):
        lp.pca(x, 1)
    assert lp.pca(x[:, [0, 1, 1]], weights=np.arange(21) < 20).rank == 2


def test_tiny_probabilities_are_not_taken_for_rows_beside_fill_values():
    odds = np.exp(30 * np.random.default_rng(0).standard_normal((200, 5)))
    assert lp.pca(odds / odds.sum(axis=1, keepdims=True)).rank == 4


@pytest.mark.parametrize("shape", [(60, 6), (70, 40)])
def test_a_row_a_trillion_times_the_others_leaves_a_tall_table_eleven_digits(shape):
    x = 10 + np.random.default_rng(0).standard_normal(shape)
    x[3] = 1e12
    assert exact.relative_errors(lp.pca(x).variances, exact.variances(x)).max() < 1e-11


def graded_table(shape, decades, redundant, seed=0):
    """Whole numbers in units that are powers of two, so that redundant columns are exactly so."""
    rng = np.random.default_rng(seed)
    whole = rng.integers(-999, 1000, shape)
    for j in redundant:
        whole[:, j] = 3 * whole[:, j - 1] + whole[:, j - 2]
    units = 2.0 ** np.linspace(0, -decades * np.log2(10), shape[1]).round()
    return rng.permutation(whole * units, axis=1)


@pytest.mark.parametrize("decades", [24, 40, 100])
@pytest.mark.parametrize(
    ("shape", "redundant"), [((60, 44), []), ((60, 44), [2, 7, 15]), ((20, 50), []), ((36, 45), [])]
)
def test_units_far_apart_spoil_neither_variances_nor_scores(shape, redundant, decades):
    assert_exact_variances_and_scores(graded_table(shape, decades, redundant))


def test_a_wide_table_whose_redundant_columns_could_hide_the_smallest_keeps_them():
    x = graded_table((30, 40), 80, [2, 7])
    assert_allclose(lp.pca(x).variances, exact.variances(x), rtol=1e-11)
    assert_allclose(lp.pca(x, 3).variances, exact.variances(x)[:3], rtol=1e-11)


@pytest.mark.parametrize("shape", [(600, 60), (2000, 300), (100, 2000)])
def test_the_rank_of_a_larger_table(shape):
    rng = np.random.default_rng(0)
    assert lp.pca(rng.standard_normal((shape[0], 7)) @ rng.standard_normal((7, shape[1]))).rank == 7


@every_interface
@pytest.mark.parametrize("shape", [(30, 4), (4, 30)])
@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e300])
def test_axes_and_ratios_survive_where_variances_leave_the_range(fit, shape, scale):
    x = np.random.default_rng(0).standard_normal(shape)
    plain = lp.pca(x, 3)
    result = fit(x * scale, 3, False)
    assert_allclose(result.ratios, plain.ratios, rtol=1e-12)
    assert_allclose(result.axes, plain.axes, atol=1e-12)
    assert_allclose(result.standard_deviations, plain.standard_deviations * scale, rtol=1e-12)
    assert_allclose(np.asarray(result.project(x * scale)) / scale, plain.project(x), atol=1e-12)


@every_interface
def test_standardising_undoes_any_units(fit):
    x = np.random.default_rng(0).standard_normal((30, 3))
    in_wild_units = fit(x * [1e-200, 1, 1e200], None, True)
    assert_allclose(in_wild_units.axes, lp.pca(x, standardize=True).axes, atol=1e-13)


@every_interface
@pytest.mark.parametrize("shape", [(30, 3), (3, 30)])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_table_has_no_variance_and_says_so(fit, shape, standardize):
    result = fit(np.full(shape, 0.1), None, standardize)
    assert result.rank == 0
    assert not result.ratios.any()
    assert "no variance" in result.summary().lower()


@given(randoms)
def test_tied_loadings_keep_their_signs_in_any_row_order(rng):
    x = rng.standard_normal((50, 2)) @ [[1, -0.7], [0, 1]]
    assert (lp.pca(rng.permutation(x), standardize=True).axes[0] > 0).all()


def test_duplicate_sparse_entries_add_up():
    x = sparse.csr_array(([1.0, 2, 3, 4, 5], [0, 0, 1, 1, 1], [0, 2, 3, 5]), (3, 2))
    assert_allclose(lp.pca(x).variances, lp.pca(x.toarray()).variances)
    assert x.nnz == 5


def test_masked_cells_are_missing_values():
    x = np.ma.masked_equal(np.vstack([B, [9e9, 1]]), 9e9)
    for fit in lp.pca, lp.PCA().fit, lp.PCA().partial_fit, lp.pca(B).project:
        with pytest.raises(lp.InputError, match="row 20, column 0"):
            fit(x)
    assert_allclose(lp.pca(x, missing="drop").variances, [90 / 19, 10 / 19])
