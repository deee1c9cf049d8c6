import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard
from threadpoolctl import threadpool_limits

import linalg_pca as lp
from linalg_pca import gallery
from linalg_pca.fitting.stack import one_by_one
from linalg_pca.fitting.stack.pack import MAX_COLUMNS
from tests import exact

FIELDS = ("variances", "standard_deviations", "ratios", "axes", "origin", "remainder", "scale")
TOO_WIDE = MAX_COLUMNS + 1


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def tilted(count, n, deviations):
    """Tables with about these deviations, along axes that differ from table to table."""
    d = len(deviations)
    return normal(count, n, d) * deviations @ np.linalg.qr(normal(count, d, d))[0]


def whole_numbers_of_rank(rank, count, n, d):
    rng = np.random.default_rng(rank)
    return 1.0 * rng.integers(-99, 99, (count, n, rank)) @ rng.integers(-9, 9, (count, rank, d))


def assert_same_bits(found, expected, place=...):
    for name in FIELDS:
        assert getattr(found, name)[place].tobytes() == getattr(expected, name).tobytes(), name


def assert_orthonormal(axes):
    assert np.abs(axes.mT @ axes - np.eye(axes.shape[-1])).max() < 1e-14


def assert_agrees(fits, number, fit):
    for name in "variances", "standard_deviations", "ratios", "scale":
        assert_allclose(getattr(fits, name)[number], getattr(fit, name), rtol=1e-11)
    assert_allclose(fits.mean[number], fit.mean, atol=1e-14)
    assert_allclose(fits.axes[number][:, : fit.rank], fit.axes[:, : fit.rank], atol=1e-9)


@pytest.fixture
def lanes_only(monkeypatch):
    """A result does not say whether `pca` made it, so only a patch can tell."""
    monkeypatch.setattr(one_by_one, "pca", lambda *a, **k: pytest.fail("A table left the lanes."))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "shape",
    [
        (37, 16, 3),
        (3, 2, 1),
        (5, 300, 4),
        (9, 5, 12),
        (2, 70, MAX_COLUMNS),
        (3, 200, TOO_WIDE),
        (3, 40, 70),
        (2, 300, 256),
    ],
)
def test_each_table_gets_the_components_and_signs_of_pca(shape, standardize, lanes_only):
    tables = normal(*shape) + 3
    fits = lp.pca_stack(tables, standardize=standardize, ddof=0)
    scores = fits.project(tables)
    for number, table in enumerate(tables):
        fit = lp.pca(table, standardize=standardize, ddof=0)
        assert_agrees(fits, number, fit)
        assert_allclose(scores[number], fit.project(table), atol=1e-9)
    assert_allclose(fits.reconstruct(scores), tables, atol=1e-12)


HARD_STACKS = {
    "offset": tilted(5, 16, [1, 1, 0.1]) + 1e9,
    "offset plane": tilted(5, 16, [1, 1, 0]) + 1e9,
    "thin": tilted(5, 16, [1, 1, 1e-3]),
    "plane at 1e-12": tilted(5, 16, [1, 1, 1e-6]),
    "plane at 1e-20": tilted(5, 16, [1, 1, 1e-10]),
    "line": tilted(5, 16, [1, 1e-7, 1e-10]),
    "long and collinear": tilted(2, 300, [1, 1e-2, 1e-5, 1e-8, 1e-11]),
    "graded": tilted(5, 16, [1, 1, 0.5, 0.5]) * [1e-25, 1e25, 1, 1e-10],
    "graded and collinear": tilted(5, 16, [1, 1, 1e-4, 1e-9]) * [1e-8, 1e8, 1, 1e-3],
    "rank 2": whole_numbers_of_rank(2, 5, 16, 5) + 1e9,
    "wide": normal(5, 5, 12),
    "wide, of rank 2": whole_numbers_of_rank(2, 5, 5, 12),
    "constant column": normal(5, 16, 3) * [1, 0, 1] + 0.1,
    "constant": np.full((5, 7, 3), 0.1),
}


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", HARD_STACKS)
def test_hard_tables_get_eleven_digits_and_exact_zeros_on_the_lanes(name, standardize, lanes_only):
    tables = HARD_STACKS[name]
    fits = lp.pca_stack(tables, standardize=standardize)
    assert_orthonormal(fits.axes)
    for table, variances in zip(tables, fits.variances, strict=True):
        assert exact.relative_errors(variances, exact.variances(table, standardize)).max() < 1e-11


def test_the_tables_of_the_gallery_get_the_variances_of_pca():
    for case in gallery.tables():
        table = case.table.astype(np.float64)
        assert_allclose(lp.pca_stack(table).variances, lp.pca(table).variances, rtol=1e-10)


def test_the_normal_of_an_exact_plane_is_right_to_rounding_at_any_offset(lanes_only):
    across = np.random.default_rng(0).integers(-99, 99, (40, 16, 2))
    fits = lp.pca_stack(across @ [[3.0, 0, -1], [0, 3, -2]] + 1e9)
    assert not fits.variances[:, 2].any()
    assert np.abs(fits.axes[..., 2] - np.array([1, 2, 3]) / np.sqrt(14)).max() < 1e-15


def test_a_real_variance_under_the_rounding_of_a_zero_comes_before_it(lanes_only):
    a, b, c, e = hadamard(8)[1:5]  # Uncorrelated, and the sums below are exact.
    table = np.c_[a, a + 2.0**-50 * b, 2.0**-14 * c, 2.0**-14 * (c + 2.0**-40 * e)]
    fit = lp.pca_stack(table, ddof=0)
    assert_allclose(fit.variances, [2, 2.0**-27, 2.0**-109, 0], rtol=1e-11)
    assert_allclose(fit.axes[:, 2] * np.sqrt(2), [0, 0, 1, -1], atol=1e-11)


def test_the_rounding_of_large_columns_hides_no_component_of_small_ones():
    a, b, c, e = normal(4, 5, 16)
    tables = np.stack([a, b, a / 3 + b / 7, 1e-7 * c, 1e-7 * (c + 1e-11 * e)], axis=-1)
    fits = lp.pca_stack(tables)
    assert fits.variances[:, 3].all()
    assert_allclose(fits.variances, [lp.pca(table).variances for table in tables], rtol=1e-11)


@pytest.mark.parametrize("size", [2.0**-700, 2.0**700])
def test_deviations_and_axes_hold_where_variances_leave_the_range(size, lanes_only):
    tables = tilted(5, 16, [1, 1, 1e-8])
    plain, scaled = lp.pca_stack(tables), lp.pca_stack(tables * size)
    assert_array_equal(scaled.standard_deviations, plain.standard_deviations * size)
    assert_array_equal(scaled.ratios, plain.ratios)
    assert_array_equal(scaled.axes, plain.axes)
    assert_array_equal(scaled.project(tables * size), plain.project(tables) * size)


def test_extreme_tables_among_ordinary_ones_are_right_too():
    tables = normal(6, 16, 3)
    tables[1] *= [1e120, 1, 1e-120]
    tables[4] = tables[4, :, [0, 0, 1]].T * [1, 2, 1e-30]
    for table, variances in zip(tables, lp.pca_stack(tables).variances, strict=True):
        assert exact.relative_errors(variances, exact.variances(table, bits=2400)).max() < 1e-11


def test_only_an_unresolved_kept_variance_takes_a_second_pass():
    tables = tilted(5, 16, [1, 1, 1e-8])
    leading, whole = lp.pca_stack(tables, 2), lp.pca_stack(tables)
    assert whole.refined.all()
    assert not leading.refined.any()
    assert_allclose(leading.ratios, whole.ratios[:, :2], rtol=1e-13)


def test_a_table_gets_the_same_bits_alone_as_among_others_on_any_number_of_threads():
    kinds = [tables for tables in HARD_STACKS.values() if tables.shape[1:] == (16, 3)]
    tables = np.random.default_rng(0).permutation(np.concatenate(kinds * 30))
    fits = lp.pca_stack(tables)
    with threadpool_limits(1):
        assert_same_bits(lp.pca_stack(tables), fits)
    for number in range(40):
        assert_same_bits(fits, lp.pca_stack(tables[number]), number)


def wide_tables():
    """The first four are fitted in a batch, the last two of them with a second pass."""
    plain = normal(100, 50)
    collinear = tilted(1, 100, np.logspace(0, -3.5, 50))[0]
    units = np.logspace(-3, 3, 50)
    return np.stack(
        [
            plain + 1e9,
            plain * (np.arange(50) % 7 > 0) + 0.1,
            collinear + 1e3,
            collinear * units,
            tilted(1, 100, np.logspace(0, -9, 50))[0],
            whole_numbers_of_rank(20, 1, 100, 50)[0],
            plain * units**10,
            plain * 1e120,
        ]
    )


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("k", [None, 3])
def test_hard_tables_that_are_too_wide_for_the_lanes_get_the_components_of_pca(k, standardize):
    tables = wide_tables()
    fits = lp.pca_stack(tables, k, standardize=standardize)
    assert_orthonormal(fits.axes)
    for number, table in enumerate(tables):
        assert_agrees(fits, number, lp.pca(table, k, standardize=standardize))


def test_a_batch_makes_its_own_second_pass(lanes_only):
    tables = wide_tables()[:4]
    assert lp.pca_stack(tables).refined.tolist() == [False, False, True, True]
    assert not lp.pca_stack(tables[:3], 3).refined.any()


def test_a_wide_table_gets_the_same_bits_alone_as_in_any_batch():
    tables = np.stack([wide_tables()] * 14, axis=1)  # One thread takes them in two batches.
    fits = lp.pca_stack(tables)
    with threadpool_limits(1):
        assert_same_bits(lp.pca_stack(np.asfortranarray(tables)), fits)
    for number, table in enumerate(tables[:, -1]):
        assert_same_bits(fits, lp.pca_stack(table), (number, -1))


def test_a_batch_takes_weights_and_padding(lanes_only):
    tables = wide_tables()[:4]
    weights = np.abs(normal(4, 100)) * (np.arange(100) % 10 > 0)
    fits = lp.pca_stack(np.where(weights[..., None] > 0, tables, np.nan), weights=weights)
    for number, table in enumerate(tables):
        assert_agrees(fits, number, lp.pca(table, weights=weights[number]))


def test_wide_integers_beyond_a_floats_precision_are_exact():
    small = np.random.default_rng(0).integers(-99, 99, (100, TOO_WIDE))
    fits = lp.pca_stack(np.stack([small, small + 2**62, small - 2**62]))
    assert_allclose(fits.variances, [lp.pca(small).variances] * 3, rtol=1e-11)


def packed_field(tables):
    records = np.zeros(tables.shape[:-2], [("flag", "u1"), ("table", "f8", tables.shape[-2:])])
    records["table"] = tables
    return records["table"]


VIEWS = {
    "windows of several series": lambda x: sliding_window_view(x[0], 4, axis=1).mT,
    "reversed": lambda x: x[::-1, ::-2, ::-1, ::-1],
    "one axis reversed": lambda x: x[:, ::-1],
    "Fortran order": np.asfortranarray,
    "broadcast": lambda x: np.broadcast_to(x[:, :1], (2, *x.shape)),
    "one table broadcast": lambda x: np.broadcast_to(x[0, 0], x.shape),
    "unaligned": packed_field,
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
    "lists": lambda x: x.tolist(),
}


@pytest.mark.parametrize("name", VIEWS)
def test_any_view_gives_the_bits_of_its_copy(name):
    view = VIEWS[name](normal(3, 5, 8, 3))
    copy = np.array(view, np.float64, order="C")
    flat = copy.reshape(-1, *copy.shape[-2:])
    fits, expected = lp.pca_stack(view), lp.pca_stack(flat)
    assert fits.axes.shape == (*copy.shape[:-2], 3, 3)
    assert_same_bits(fits, expected)
    assert fits.project(view).tobytes() == expected.project(flat).tobytes()


def test_windows_are_not_copied():
    windows = sliding_window_view(normal(2, 1200, 3), 600, axis=1).mT
    lp.pca_stack(windows[:, :2])
    tracemalloc.start()
    lp.pca_stack(windows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < windows.nbytes / 5


@pytest.mark.parametrize("leading", [(), (0,), (2, 0)])
def test_a_stack_may_have_no_leading_axes_or_no_tables(leading):
    tables = normal(*leading, 6, 3)
    fits = lp.pca_stack(tables, 2, align=True)
    assert fits.variances.shape == (*leading, 2)
    assert fits.mean.shape == (*leading, 3)
    assert fits.reconstruct(fits.project(tables)).shape == tables.shape


def test_float32_results_are_the_float64_ones_rounded():
    tables = (tilted(5, 16, [1, 1, 1e-3]) + 1000).astype(np.float32)
    single, double = lp.pca_stack(tables), lp.pca_stack(tables.astype(np.float64))
    for name in "variances", "standard_deviations", "ratios", "axes", "mean":
        assert_array_equal(getattr(single, name), getattr(double, name).astype("f4"), strict=True)
    assert single.project(tables).dtype == np.float32


def test_integers_beyond_a_floats_precision_are_exact(lanes_only):
    small = np.random.default_rng(0).integers(-99, 99, (5, 16, 3))
    large = small + np.array([2**62 + 12345, 0, -(2**60) - 1])
    fits, expected = lp.pca_stack(large), lp.pca_stack(1.0 * small)
    assert_allclose(fits.variances, expected.variances, rtol=1e-13)
    assert_allclose(fits.project(large), expected.project(1.0 * small), atol=1e-10)


@pytest.mark.parametrize("offsets", [(2**55, 0), (0, 2**55)])
def test_an_extreme_first_row_of_integers_rounds_none_of_the_others(offsets):
    table = np.random.default_rng(0).integers(-9999, 9999, (16, 2))
    table[0] += offsets[0]
    table[1:] += offsets[1]
    assert_allclose(lp.pca_stack(table).variances, lp.pca(table).variances, rtol=1e-11)


def test_standardising_leaves_a_column_of_mere_rounding_at_zero(lanes_only):
    tables = normal(5, 16, 3) * [1, 1e-16, 1] + 1
    fits = lp.pca_stack(tables, standardize=True)
    assert np.ptp(tables[..., 1]) > 0
    assert_agrees(fits, 0, lp.pca(tables[0], standardize=True))
    assert not fits.variances[:, 2].any()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(5, 16, 3), (5, 3, 6), (2, 6, TOO_WIDE)])
def test_without_centring_it_is_the_svd_of_the_table(shape, standardize):
    tables = normal(*shape) + 100
    fits = lp.pca_stack(tables, center=False, standardize=standardize)
    divisor = shape[1] - 1
    scale = np.sqrt(np.square(tables).sum(axis=1, keepdims=True) / divisor) if standardize else 1
    singular_values = np.linalg.svd(tables / scale, compute_uv=False)
    assert_allclose(fits.variances, singular_values**2 / divisor, rtol=1e-11)
    assert not fits.mean.any()
    assert_allclose(fits.reconstruct(fits.project(tables)), tables, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["bool", "int16", "int64", "float16", "float32", "longdouble"])
def test_weights_of_any_type_and_layout_count_as_their_values(dtype):
    tables = normal(6, 9, 3)
    series = (np.arange(28) % 5).astype(dtype)
    windows = sliding_window_view(series, 9)
    spaced = sliding_window_view(series[::2], 9)
    for weights in (
        series[:9],
        windows[:6],
        windows[5::-1],
        spaced,
        np.broadcast_to(spaced[0], (6, 9)),
    ):
        expected = lp.pca_stack(tables, weights=np.array(weights, float))
        assert_array_equal(lp.pca_stack(tables, weights=weights).variances, expected.variances)


def test_weights_count_rows_as_in_pca(lanes_only):
    tables = tilted(5, 200, [1, 1, 1e-7]) + 5
    weights = np.abs(normal(5, 200))
    fits = lp.pca_stack(tables, weights=weights)
    shared = lp.pca_stack(tables, weights=weights[0])
    for number, table in enumerate(tables):
        assert_agrees(fits, number, lp.pca(table, weights=weights[number]))
        assert_agrees(shared, number, lp.pca(table, weights=weights[0]))


@pytest.mark.parametrize("d", [4, TOO_WIDE])
def test_rows_of_weight_zero_pad_groups_whatever_they_hold(d):
    is_member = np.arange(8) >= np.array([[0], [3], [6]])
    tables = np.where(is_member[..., None], normal(3, 8, d) + 1e9, np.nan)
    fits = lp.pca_stack(tables, weights=1.0 * is_member)
    assert_orthonormal(fits.axes)
    for number, table in enumerate(tables):
        fit = lp.pca(table[is_member[number]])
        assert_allclose(fits.variances[number, : fit.rank], fit.variances[: fit.rank], rtol=1e-11)
        assert not fits.variances[number, fit.rank :].any()


def test_aligned_axes_follow_a_turning_cloud_along_the_last_leading_axis():
    angles = np.linspace(0, 7, 50)
    turns = np.moveaxis([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]], 2, 0)
    cross = np.array([[2, 0], [-2, 0], [0, 1], [0, -1]])
    tables = np.stack([cross @ turns] * 2)
    assert_allclose(lp.pca_stack(tables, align=True).axes, [turns.mT] * 2, atol=1e-14)
    assert not np.allclose(lp.pca_stack(tables).axes, turns.mT)


def test_alignment_passes_over_a_table_without_variance():
    line = np.arange(4.0)[:, None]
    tables = [line * [1, -0.9], line * [0, 0], line * [0.9, -1]]
    first, _, last = lp.pca_stack(tables, 1, align=True).axes[..., 0]
    assert first @ last > 0.99


def test_one_table_is_projected_by_every_fit_at_any_width():
    fits = lp.pca_stack(normal(2, 80, 70), standardize=True)
    rows = normal(37, 70)
    scores = fits.project(rows)
    expected = (rows - fits.mean[:, None]) / fits.scale[:, None] @ fits.axes
    assert_allclose(scores, expected, atol=1e-13)
    assert_allclose(fits.reconstruct(scores), [rows] * 2, atol=1e-12)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_cell_that_is_not_finite_is_named(value):
    tables = normal(3, 20, 9, 3)
    fits = lp.pca_stack(tables)
    tables[2, 11, 7, 1] = tables[2, 19, 0, 0] = value
    for call in lp.pca_stack, fits.project, fits.reconstruct:
        with pytest.raises(lp.InputError, match=r"Table \(2, 11\) has .* row 7, column 1\."):
            call(tables)


def test_fill_values_that_hide_a_component_are_refused():
    tables = normal(5, 16, 3)
    tables[3, 2, :2] = 9.97e36
    with pytest.raises(lp.InputError, match=r"Table 3 .* 9\.97e\+36 at row 2"):
        lp.pca_stack(tables)
    weights = (tables < 1e36).all(axis=-1)
    assert_agrees(lp.pca_stack(tables, weights=weights), 3, lp.pca(tables[3, weights[3]]))


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([normal(4, 2), normal(5, 2)], {}, "Table 1 has 5 rows.* weights of 0"),
        ([pd.DataFrame(normal(4, 2), columns=c) for c in ([0, 1], [1, 0])], {}, "other columns"),
        (np.array([normal(4, 2), normal(5, 2)], object), {}, "Table 1 has 5 rows"),
        (normal(4), {}, r"shape \(4,\)"),
        (normal(3, 1, 2), {}, "too few rows"),
        (normal(3, 4, 0), {}, "no columns"),
        (normal(3, 4, 2), {"k": 3}, "from 1 to 2"),
        (normal(3, 4, 2), {"ddof": -1}, "ddof is -1"),
        (normal(3, 4, 2), {"align": "no"}, "True or False"),
        (normal(3, 4, 2), {"weights": np.ones(3)}, r"in shape \(3, 4\)"),
        (normal(2, 2, 2), {"weights": [[2.0, 2], [9, -1]]}, "Table 1 .* row 1 is -1"),
        (normal(2, 2, 2), {"weights": [[2.0, 2], [0, 0]]}, "Table 1 .* zero for every row"),
        (normal(2, 2, 2), {"weights": [0.6, 0.6]}, "Table 0 .* ddof=0"),
    ],
)
def test_bad_input_is_told_its_remedy(tables, options, message):
    with pytest.raises(lp.InputError, match=message):
        lp.pca_stack(tables, **options)


def test_rows_of_the_wrong_shape_are_told_the_right_one():
    fits = lp.pca_stack(normal(5, 4, 3))
    for rows in normal(5, 4, 2), normal(6, 4, 3):
        with pytest.raises(lp.InputError, match=r"Pass shape \(5, rows, 3\)"):
            fits.project(rows)


def test_a_result_that_cannot_fit_is_refused():
    table = normal(4, 3)
    with pytest.raises(lp.TooLargeError, match="a part of the stack"):
        lp.pca_stack(np.broadcast_to(table, (10**13, 4, 3)))
    with pytest.raises(lp.TooLargeError, match="fewer rows"):
        lp.pca_stack(table).project(np.broadcast_to(table[0], (10**13, 3)))


@pytest.mark.parametrize("shape", [(10**12, 3, 3), (2, 10**12, 3), (1, 10**6, 10**6)])
@pytest.mark.parametrize("dtype", [np.float64, np.float16, bool])
def test_so_is_a_stack_that_no_memory_could_hold(shape, dtype):
    tables = np.broadcast_to(np.ones((), dtype), shape)
    for weights in None, np.broadcast_to(np.float32(1), shape[1]):
        with pytest.raises(lp.TooLargeError):
            lp.pca_stack(tables, 1, weights=weights)
    with pytest.raises(lp.TooLargeError):
        lp.pca_stack([tables, tables], 1)


FAULTS = {
    "NaN": lambda table, weights: table[2].fill(np.nan),
    "infinity": lambda table, weights: table[2].fill(np.inf),
    "one row with weight": lambda table, weights: weights[1:].fill(0),
    "no row with weight": lambda table, weights: weights.fill(0),
    "shares": lambda table, weights: weights.fill(0.025),
    "a negative weight": lambda table, weights: weights[:1].fill(-1),
    "a weight of NaN": lambda table, weights: weights[:1].fill(np.nan),
    "fill values": lambda table, weights: table[2, :2].fill(9.97e36),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("d", [3, TOO_WIDE])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_table_that_cannot_be_fitted_can_get_nan_for_itself_alone(fault, d, standardize):
    tables = normal(3, 60, d)
    weights = np.ones((3, 60))
    tables[2, -1] = np.nan
    weights[2, -1] = 0
    options = {"align": True, "standardize": standardize}
    others = lp.pca_stack(tables[::2], weights=weights[::2], **options)
    FAULTS[fault](tables[1], weights[1])
    with pytest.raises(lp.InputError, match=r"Table 1 .* nan_policy='propagate'"):
        lp.pca_stack(tables, weights=weights, **options)

    fits = lp.pca_stack(tables, weights=weights, nan_policy="propagate", **options)
    assert_same_bits(fits, others, slice(None, None, 2))
    assert all(np.isnan(getattr(fits, name)[1]).all() for name in FIELDS[:-1])
    is_nan = np.isnan(fits.reconstruct(fits.project(tables))).all(axis=-1)
    assert_array_equal(is_nan.sum(axis=1), [0, 60, 1])


def test_a_series_of_weights_in_another_order_is_refused_until_it_is_aligned():
    frame = pd.DataFrame(normal(9, 3))
    weights = pd.Series(np.arange(9.0))
    expected = lp.pca(frame, weights=weights).variances
    by_size = frame.sort_values(0)
    aligned = weights.loc[by_size.index]
    for tables, wrong, right in [
        (by_size, weights, aligned),
        ([by_size, by_size], weights, aligned),
        ([frame, by_size], [weights, weights], [weights, aligned]),
    ]:
        with pytest.raises(lp.InputError, match=r"another order\. Align it with \.loc"):
            lp.pca_stack(tables, weights=wrong)
        assert_allclose(lp.pca_stack(tables, weights=right).variances / expected, 1, rtol=1e-11)


def test_so_are_the_weights_of_a_labelled_stack():
    xarray = pytest.importorskip("xarray")
    labels = {"site": ["a", "b"], "day": np.arange(9)}
    tables = xarray.DataArray(normal(2, 9, 3), labels, ("site", "day", "column"))
    weights = xarray.DataArray(1 + normal(2, 9) ** 2, labels)
    for wrong in weights[::-1], weights[:, ::-1], weights[0, ::-1].to_series():
        with pytest.raises(lp.InputError, match="another order"):
            lp.pca_stack(tables, weights=wrong)
    by_position = lp.pca_stack(tables.to_numpy(), weights=weights.to_numpy())
    assert_same_bits(lp.pca_stack(tables, weights=weights), by_position)


def test_a_policy_for_nan_hides_no_fault_of_the_whole_call():
    with pytest.raises(lp.InputError, match="Choose 'raise' or 'propagate'"):
        lp.pca_stack(normal(2, 5, 3), nan_policy="omit")
    with pytest.raises(lp.InputError, match="too few rows"):
        lp.pca_stack(normal(2, 1, 3), nan_policy="propagate")


def test_a_result_prints_its_shape():
    fits = lp.pca_stack(normal(2, 5, 4, 3), 2)
    assert repr(fits) == "<PCAStackResult: tables in shape (2, 5), d = 3, k = 2>"


def test_a_result_is_read_only_and_stays_so_through_a_pickle():
    fits = lp.pca_stack(normal(5, 4, 3))
    copy = pickle.loads(pickle.dumps(fits))
    assert_same_bits(copy, fits)
    for array in fits.axes, fits.mean, copy.axes:
        assert not array.flags.writeable
