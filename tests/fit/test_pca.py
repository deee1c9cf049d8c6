"""`pca`: its options, its routes, and the results that others have printed."""

import json
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import linalg_pca as lp
from linalg_pca import verify
from linalg_pca.fitting.routes import plan


def falling(n, d, density=1.0):
    """Return a table whose columns' variances fall as 1/j, with this share of cells not zero."""
    rng = np.random.default_rng([n, d])
    cells = 1 + rng.standard_normal((n, d))
    is_filled = rng.random((n, d)) < density
    return cells * is_filled / np.arange(1, d + 1) ** 0.5


def fit_as_published(corpus, case):
    separator = ";" if "deca" in case["table"] else ","
    frame = pd.read_csv(corpus / "tables" / case["table"], sep=separator)
    columns = case["columns"]
    if isinstance(columns, dict):
        columns = slice(columns["first"], columns["last"])
    frame = frame.loc[:, columns]

    standardize = case["scaled"]
    if standardize and case["scale_divisor"] != case["divisor"]:
        # Our one ddof serves both divisors, so these columns are scaled beforehand.
        frame = frame / frame.std(ddof=0)
        standardize = False
    ddof = 0 if case["divisor"] == "n" else 1
    return lp.pca(frame, standardize=standardize, ddof=ddof, missing="drop")


def rounds_to(value, text):
    decimals = len(text.partition(".")[2])
    return abs(value - float(text)) <= 0.5 * 10.0**-decimals


def test_ten_printed_results_are_reproduced(corpus):
    cases = json.loads((corpus / "published.json").read_text())
    assert len(cases) == 10
    for case in cases:
        fit = fit_as_published(corpus, case)
        ours = {
            "standard_deviations": fit.standard_deviations,
            "variances": fit.variances,
            "proportions": fit.ratios,
            "percentages": 100 * fit.ratios,
            "cumulative_proportions": fit.cumulative_ratios,
            "cumulative_percentages": 100 * fit.cumulative_ratios,
            "loadings": fit.axes.T,
        }
        for name, printed in case["figures"].items():
            values = ours[name][: len(printed)]
            if name == "loadings":  # The sign of an axis is each author's own choice.
                first_loadings = [[float(row[0])] for row in printed]
                values = values * np.sign(values[:, :1] * first_loadings)
            for value, text in zip(values.flat, np.ravel(printed), strict=True):
                if text is not None:
                    assert rounds_to(value, text), (case["name"], name)


@pytest.mark.parametrize("shape", [(2500, 3), (2100, 37), (700, 310), (12, 700)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_any_layout_and_type_gives_the_same_bits_as_float64(shape, dtype):
    x = np.random.default_rng(0).integers(0, 200, shape).astype(dtype)
    expected = lp.pca(x.astype(float), 3)
    assert verify.pca(x, expected, tol=1e-11)
    for view in x.copy(), np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2]:
        view.setflags(write=False)
        fit = lp.pca(view, 3)
        assert_array_equal(fit.axes, expected.axes.astype(fit.axes.dtype))
        assert_allclose(fit.project(view), (x - x.mean(0, float)) @ fit.axes, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("shape", [(1300, 320), (320, 900)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(("goal", "standardize"), [(5, True), (0.55, False)])
def test_all_routes_agree_signs_included(monkeypatch, shape, form, goal, standardize):
    x = falling(*shape, density=0.2)
    x[:, 3] += 1e9
    whole = lp.pca(x, goal, standardize, solver="jacobi")
    for route, budget in (whole.route, 0), ("products", 10**4):
        monkeypatch.setattr(plan, "budget_before_matrix", Mock(return_value=budget))
        fit = lp.pca(form(x), goal, standardize, solver="power")
        assert (fit.route, fit.solver) == (route, "power")
        assert_allclose(fit.variances, whole.variances, rtol=1e-12)
        assert_allclose(fit.ratios, whole.ratios, rtol=1e-12)
        assert_allclose(fit.axes, whole.axes, atol=1e-8)
        assert_allclose(fit.project(form(x)), whole.project(x), atol=1e-7)
        assert fit.reconstruction_error() == pytest.approx(fit.reconstruction_error(form(x)))


@pytest.mark.parametrize("shape", [(1500, 900), (700, 1500)])
@pytest.mark.parametrize("noise", [0, 1e-6, 1e-2])
@pytest.mark.slow
def test_faint_noise_under_a_low_rank_is_resolved_without_a_whole_solve(shape, noise):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((shape[0], 5)) @ rng.standard_normal((5, shape[1]))
    x += noise * rng.standard_normal(shape)
    fit = lp.pca(x, 8)
    assert fit.solver == "power"
    assert_allclose(fit.variances, lp.pca(x, 8, solver="jacobi").variances, rtol=1e-11)


def test_a_wide_sparse_table_with_one_loud_column_is_resolved_in_stages():
    x = sparse.random_array((6000, 5000), density=0.001, format="csr", rng=0)
    x = x @ sparse.diags_array(np.r_[1e6, 30 / np.arange(1, 5000)])
    fit = lp.pca(x, 3)
    scores = fit.project(x)
    assert (fit.route, fit.refined) == ("products", True)
    assert_allclose(np.corrcoef(scores.T), np.eye(3), atol=1e-10)
    assert_allclose(scores.var(axis=0, ddof=1), fit.variances, rtol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(40, 5), (8, 30)])
def test_a_weight_counts_its_row_that_many_times(form, shape):
    x = falling(*shape, density=0.5)
    counts = np.arange(shape[0]) % 3
    x[0] = 1e6  # Its count is zero.
    fit = lp.pca(form(x), 3, standardize=True, weights=counts)
    repeated = lp.pca(x.repeat(counts, axis=0), 3, standardize=True)
    assert_allclose(fit.variances, repeated.variances, rtol=1e-12)
    assert_allclose(fit.project(x), repeated.project(x), rtol=1e-10, atol=1e-12)


def test_a_fraction_keeps_the_fewest_components_that_reach_it():
    x = falling(99, 5)
    reached = lp.pca(x).cumulative_ratios
    assert lp.pca(x, reached[1]).n_components == 2
    assert lp.pca(x, reached[1] + 1e-9).n_components == 3
    assert lp.pca(x.astype(np.float32), 0.99999999).n_components == 5


@pytest.mark.parametrize("shape", [(900, 400), (400, 900), (50, 6)])
@pytest.mark.slow
def test_a_tiny_reconstruction_error_keeps_its_digits(shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((shape[0], 2)) @ rng.standard_normal((2, shape[1]))
    x += 1e-9 * rng.standard_normal(shape)
    dropped = np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[2:]
    assert lp.pca(x, 2).reconstruction_error() == pytest.approx(dropped @ dropped, rel=1e-5, abs=0)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_are_matched_by_them(library):
    x = falling(20, 3)
    frame = library.DataFrame(dict(zip("abc", x.T, strict=True)))
    fit = lp.pca(frame)
    shuffled = library.DataFrame({"c": x[:, 2], "note": ["z"] * 20, "a": x[:, 0], "b": x[:, 1]})
    scores = fit.project(shuffled)
    assert type(scores) is type(frame)
    assert list(scores.columns) == ["PC1", "PC2", "PC3"]
    assert list(fit.reconstruct(scores).columns) == ["a", "b", "c"]
    assert_allclose(fit.reconstruct(scores).to_numpy(), x)
    with pytest.raises(lp.InputError, match="lacks the fitted columns 'b'"):
        fit.project(frame[["a", "c"]])
    with pytest.raises(lp.InputError, match="'note' holds"):
        lp.pca(shuffled)


def test_a_null_in_a_frame_is_named_by_its_column():
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": pd.array([1, None, 4], "Int64"), "c": [True] * 3})
    with pytest.raises(lp.InputError, match="row 1, column 'b'"):
        lp.pca(frame)


def test_the_result_cannot_be_changed():
    fit = lp.pca(falling(9, 3))
    with pytest.raises(ValueError, match="read-only"):
        fit.axes[0, 0] = 1
    with pytest.raises(AttributeError):
        fit.axes = None


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], {}, "row 1, column 1.*missing='drop'"),
        ([[1, 2, 3], [3, 4, -np.inf]], {}, "-inf at row 1, column 2"),
        (sparse.csr_array([[1, 0], [0, np.nan]]), {}, "row 1, column 1"),
        ([[1, 2j], [3, 4]], {}, "complex"),
        ([[1, "x"], [3, 4]], {}, r"'x' at \[0, 1\]"),
        ([1, 2, 3], {}, "reshape"),
        ([[1, 2]], {}, "too few rows"),
        (np.empty((3, 0)), {}, "no columns"),
        (np.eye(3), {"n_components": 4}, "from 1 to 3"),
        (np.eye(3), {"n_components": 2.0}, "a count is an int"),
        (np.eye(3), {"solver": "svd"}, "Choose one of auto"),
        (np.eye(3), {"solver": lambda s: (s[0], s)}, "not a set of orthonormal eigenpairs"),
        (np.eye(3), {"solver": np.linalg.eigvalsh}, r"must return \(values, vectors\)"),
        (np.eye(3), {"ddof": 3}, "too few rows"),
        (np.eye(3), {"weights": [1, -1, 1]}, "weight of row 1"),
        (np.eye(3), {"weights": [0.2, 0.3, 0.5]}, "ddof=0"),
        (np.eye(3), {"missing": "zero"}, "Choose 'raise'"),
        (np.broadcast_to(1.0, (10**6, 10**6)), {}, "would need [0-9,.]+ GB"),
    ],
)
def test_bad_input_is_named_with_its_remedy(table, options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca(table, **options)


@pytest.mark.parametrize(
    "table",
    [
        (np.arange(400_000)[:, None] % np.arange(7, 23)).astype(np.float32),
        falling(60, 60_000),
        sparse.random_array((100_000, 400), density=0.05, format="csr", rng=0),
    ],
    ids=["tall", "wide", "sparse"],
)
def test_the_table_is_not_copied(table):
    lp.pca(table, 2)  # Compiling takes memory too.
    tracemalloc.start()
    lp.pca(table, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    cells = table.data if sparse.issparse(table) else table
    assert peak < cells.nbytes / 2


@pytest.mark.parametrize("value", ["none", "False", None, 2])
@pytest.mark.parametrize("option", ["standardize", "whiten"])
def test_only_true_and_false_are_flags(option, value):
    with pytest.raises(lp.InputError, match=f"{option} is .*True or False"):
        lp.pca(np.eye(3), **{option: value})
    for method in lp.PCA.fit, lp.PCA.partial_fit:
        with pytest.raises(lp.InputError, match=f"{option} is .*True or False"):
            method(lp.PCA(**{option: value}), np.eye(3))


@pytest.mark.parametrize("form", [pd.DataFrame, lambda table: [table[:2], table[2:]]])
def test_dropping_every_row_names_the_column_at_fault(form):
    table = pd.DataFrame({"a": [1, 2, 3, 4], "empty": np.nan, "b": [1, np.nan, 2, 2]})
    with pytest.raises(lp.InputError, match=r"column 'empty' \(4\), 'b' \(1\)"):
        lp.pca(form(table), missing="drop")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{"standardize": True}, {"whiten": True}])
def test_subnormal_values_get_the_scores_of_ordinary_ones(form, options):
    x = falling(30, 3)
    fit = lp.pca(form(x * 1e-310), **options)
    assert_allclose(fit.project(form(x * 1e-310)), lp.pca(x, **options).project(x), atol=1e-10)


@pytest.mark.parametrize("shares", [np.ones(80), np.r_[np.ones(80), np.zeros(900)]])
def test_mle_takes_equal_shares_as_no_weights(shares):
    x = np.random.default_rng(0).normal(size=(len(shares), 12)) * np.repeat([4, 1], [4, 8])
    assert lp.pca(x, "mle", ddof=0, weights=shares / 80).n_components == 4
