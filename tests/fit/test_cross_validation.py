import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA

import linalg_pca as lp
from tests.stats.test_missing import factors, with_gaps


def validated(table, **options):
    return lp.pca(table, "cv", missing="mean", **options).cross_validation


def assert_same_curve(found, expected, factor=1):
    assert found.n_components == expected.n_components
    assert_allclose(found.errors / factor, expected.errors, rtol=1e-3)


TABLE = factors(200, 10, noise=0.3)[0]


@pytest.mark.parametrize(
    ("n", "d", "k", "noise"),
    [
        (300, 12, 0, 1),
        (30, 200, 0, 1),
        (200, 20, 1, 1),
        (20, 200, 8, 1),
        (100, 20, 8, 0),
        (120, 80, 25, 0.3),
    ],
)
def test_the_true_number_of_factors_is_chosen(n, d, k, noise):
    found = validated(factors(n, d, k, noise)[0])
    assert found.n_components == k
    assert_array_equal(found.counts, np.arange(len(found.errors)))
    assert found.counts[-1] >= k + 5


def test_factors_that_lower_the_error_by_under_two_percent_are_found():
    rng = np.random.default_rng(0)
    frequencies = 0.5 + 0.06 * rng.normal(size=(3, 1000))
    found = validated(rng.binomial(2, frequencies[np.arange(300) % 3]).astype("int8"))
    assert found.n_components == 2
    assert found.errors[2] > 0.98 * found.errors[1]


def test_weak_factors_are_found_beside_a_far_stronger_one():
    assert validated(factors(200, 20, strengths=[1000, 1, 1])[0]).n_components == 3


def test_uneven_noise_is_no_factor():
    assert validated(TABLE, standardize=True).n_components == 3


def test_one_outlying_row_hides_no_factor():
    table = factors(300, 30, noise=1)[0]
    table[1] = 50 * np.random.default_rng(0).normal(size=30)
    assert validated(table).n_components >= 3


def test_the_errors_are_those_of_scikit_learns_model_on_new_rows():
    table = factors(2000, 6, k=2, noise=0.5)[0]
    expected = []
    for k in range(3):
        model = PCA(k).fit(table[:1000])
        precision = model.get_precision()
        # For a normal row x, the error of predicting cell j from the others is (Px)_j/P_jj.
        misses = (table[1000:] - model.mean_) @ precision / precision.diagonal()
        expected.append(np.mean(misses**2))
    found = validated(table)
    assert found.n_components == 2
    # A tenth of the other cells are held out too, which costs a little.
    assert_allclose(found.errors[:3], expected, rtol=0.2)


def test_the_errors_are_in_the_units_of_the_fit():
    deviations = TABLE.std(axis=0, ddof=1)
    divisors = np.linspace(1, 2, 10)
    assert_same_curve(validated(TABLE, standardize=True), validated(TABLE / deviations))
    assert_same_curve(validated(TABLE, scale="pareto"), validated(TABLE / deviations**0.5))
    assert_same_curve(validated(TABLE, scale=divisors), validated(TABLE / divisors))


def test_offsets_and_extreme_scales_change_nothing():
    expected = validated(TABLE)
    assert_same_curve(validated(TABLE + 1e9), expected)
    assert_same_curve(validated(TABLE * 1e-100), expected, factor=1e-200)
    assert validated(TABLE * 1e200).n_components == 3
    whole = np.rint(100 * TABLE).astype("int64")
    assert_same_curve(validated(whole + 2**60), validated(whole))


@pytest.mark.parametrize(("offset", "k"), [(0, 3), (5, 4), (1e9, 4)])
def test_without_centring_an_offset_takes_a_component(offset, k):
    found = validated(TABLE + offset, center=False)
    assert found.n_components == k
    assert_allclose(found.errors[0], np.mean((TABLE + offset) ** 2), rtol=0.2)


def test_gaps_and_empty_or_constant_columns_and_rows_of_no_weight_are_passed_over():
    table = with_gaps(TABLE, 0.2)
    padded = np.c_[np.full(200, np.nan), table, np.full(200, 0.1)]
    padded = np.r_[padded, 1e6 * padded[:9]]
    found = validated(padded, weights=np.arange(209) < 200)
    assert found.n_components == 3
    assert_array_equal(found.errors, validated(table).errors)


@pytest.mark.parametrize("table", [np.ones((5, 3)), [[1], [2], [4]], [[1, 2], [3, 5]]])
def test_a_table_with_nothing_to_predict_from_has_no_components(table):
    found = validated(table)
    assert found.n_components == 0
    assert np.isfinite(found.errors).all()


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(10_500, 100), (50, 10_500)])  # A side over 10,000 is sampled.
def test_a_sample_of_a_sparse_table_is_that_of_the_dense_one(shape):
    table = factors(*shape, k=2)[0]
    table[::3] = 0
    found = validated(sparse.csr_array(table), standardize=True)
    assert found.n_components == 2
    assert_same_curve(found, validated(table, standardize=True))
    assert_same_curve(found, validated(table / table.std(axis=0, ddof=1)))
    assert validated(sparse.csr_array(with_gaps(table)), standardize=True).n_components == 2


def test_a_curve_that_only_a_model_of_the_gaps_sees_still_falling_is_an_error(monkeypatch):
    monkeypatch.setattr("linalg_pca.fitting.gaps.cross_validation.MAX_COMPONENTS", 2)
    with pytest.raises(lp.ConvergenceError, match="a count, a fraction or 'mle'"):
        validated(with_gaps(factors(200, 20, strengths=[1000, 1, 1])[0]))


@pytest.mark.parametrize("gap_share", [0, 0.02])
def test_slowly_falling_variances_get_a_count(gap_share):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(500, 500))).Q
    table = rng.normal(size=(5000, 500)) / np.sqrt(np.arange(1, 501)) @ rotation
    curve = lp.pca(with_gaps(table, gap_share), "cv", missing="mean").cross_validation
    assert 64 < curve.n_components < 200
    assert curve.errors[curve.n_components] < 1.1 * curve.errors.min()


@pytest.mark.parametrize("d", [6, 15])
def test_the_errors_of_a_complete_table_are_those_of_each_cell_given_the_rest_of_its_row(d):
    table = factors(10, d, k=2, noise=0.5)[0]  # Each fold holds out one row.
    expected = np.zeros(4)
    for i, row in enumerate(table):
        others = np.delete(table, i, axis=0)
        x = row - others.mean(axis=0)
        values, vectors = np.linalg.eigh(np.cov(others.T))
        for k in range(4):
            covariance = vectors * np.r_[np.full(d - k, values[: d - k].mean()), values[d - k :]]
            precision = np.linalg.inv(covariance @ vectors.T)
            expected[k] += np.mean((precision @ x / precision.diagonal()) ** 2) / 10
    assert_allclose(lp.pca(table, "cv").cross_validation.errors[:4], expected, rtol=1e-9)


@pytest.mark.parametrize(
    "table", [factors(80, 8, noise=1.5)[0], load_iris().data, load_wine().data[::2, 6:]]
)
def test_imputing_and_fitting_choose_one_count(table):
    table = with_gaps(table, 0.15)
    fit = lp.pca(table, "cv", missing="impute")
    completed = lp.impute(table, "cv")
    assert_array_equal(completed, lp.impute(table, fit.n_components))
    assert_allclose(lp.pca(completed, fit.n_components).variances, fit.variances)


def test_a_column_with_one_known_cell_has_no_components():
    found = validated([[1, np.nan], [np.nan, 2]])
    assert found.n_components == 0
    assert np.isfinite(found.errors).all()


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_table_of_under_two_rows_is_refused(n_rows):
    with pytest.raises(lp.InputError, match="row"):
        validated(np.ones((n_rows, 3)))


@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
def test_infinity_is_named(make):
    with pytest.raises(lp.InputError, match=r"inf at row 1, column 1"):
        validated(make([[1, 2], [3, np.inf], [0, 1]]))
