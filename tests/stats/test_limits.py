"""The T² and Q limits belong to the fit, and flag as many good rows as they promise."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import linalg_pca as lp

# The fewer the rows, the more fits it takes to measure a rate. Those simulations are slow.
FEW_ROWS = [
    pytest.param(shape, marks=pytest.mark.slow) for shape in [(30, 500), (50, 50), (60, 400)]
]
SHAPES = [*FEW_ROWS, (100, 12), (5000, 20)]


def population(kind, d, rng, k=3):
    """Return a function that draws Gaussian rows."""
    loadings = {
        "factors": rng.normal(size=(k, d)),
        "one factor": rng.normal(size=(1, d)),
        "noise": np.empty((0, d)),
        "uneven noise": rng.normal(size=(k, d)),
    }[kind]
    noise = np.geomspace(0.3, 2, d) if kind == "uneven noise" else 1
    return lambda n: (
        rng.normal(size=(n, len(loadings))) @ loadings + noise * rng.normal(size=(n, d))
    )


def alarm_rates(kind, shape, draw_weights=None, k=3, confidence=0.95, **options):
    """Return the rates of T² and Q among fitted rows, and then among new ones."""
    n, d = shape
    rng = np.random.default_rng([n, d])
    draw = population(kind, d, rng)
    new = draw(300 if n < 1000 else 3000)
    rates = []
    for _ in range(max(2500 // n, 1)):
        table = draw(n)
        if draw_weights:
            options["weights"] = draw_weights(rng, n)
        fit = lp.pca(table, k, **options)
        judged = (
            lp.diagnose(fit, table, confidence=confidence),
            lp.diagnose(fit, new, confidence=confidence, new_rows=True),
        )
        rates.append([[(d.t2 > d.t2_limit).mean(), (d.q > d.q_limit).mean()] for d in judged])
    return np.mean(rates, axis=0).ravel()


def limits(fit, table):
    judged = (lp.diagnose(fit, table, new_rows=new) for new in (False, True))
    return np.ravel([(found.t2_limit, found.q_limit) for found in judged])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", ["factors", "one factor", "noise", "uneven noise"])
def test_each_limit_flags_3_to_8_percent_of_good_rows(kind, shape):
    assert_allclose(alarm_rates(kind, shape), 0.055, atol=0.025)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", ["factors", "noise"])
def test_so_does_a_standardised_fit(kind, shape):
    assert_allclose(alarm_rates(kind, shape, standardize=True, ddof=0), 0.055, atol=0.025)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("options", [{"scale": "pareto"}, {"center": False}], ids=str)
def test_so_does_a_fit_that_is_pareto_scaled_or_uncentred(options, shape):
    assert_allclose(alarm_rates("factors", shape, **options), 0.055, atol=0.025)


def test_so_does_a_wide_fit_of_enough_rows_to_simulate_quickly():
    assert_allclose(alarm_rates("factors", (100, 300)), 0.055, atol=0.025)


def shares(rng, n):
    weights = rng.random(n)
    return weights / weights.sum()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_so_does_a_fit_with_unequal_weights(shape):
    assert_allclose(alarm_rates("factors", shape, shares, ddof=0), 0.055, atol=0.025)


@pytest.mark.parametrize("shape", [(60, 400), (5000, 20)], ids=str)
def test_another_confidence_gives_its_own_rate(shape):
    assert_allclose(alarm_rates("factors", shape, confidence=0.99), 0.01, atol=0.006)


def test_a_wide_fit_of_all_components_does_not_flag_every_new_row():
    t2, q = alarm_rates("factors", (40, 300), k=None)[2:]
    assert t2 < 0.1
    assert 0.02 < q < 0.1


@pytest.mark.parametrize("dropped", [[1], [1] * 20, [4] + [0.5] * 30, [3, 2, 1, 0.1]])
def test_two_sums_of_the_dropped_variances_are_enough(dropped):
    deviations = np.array([9, 6, *dropped])
    table = np.random.default_rng(1).normal(size=(20_000, len(deviations))) * deviations
    found = lp.diagnose(lp.pca(table, 2), table)
    assert (found.t2 > found.t2_limit).mean() == pytest.approx(0.05, abs=0.006)
    assert (found.q > found.q_limit).mean() == pytest.approx(0.05, abs=0.006)


def test_faulty_rows_do_not_widen_the_limit_that_judges_them():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(5, 400))

    def rows(n, noise):
        return rng.normal(size=(n, 5)) @ loadings + noise * rng.normal(size=(n, 400))

    fit = lp.pca(rows(5000, 1), 5)
    faulty = lp.diagnose(fit, rows(29, 1.5), new_rows=True)
    assert faulty.q_limit == lp.diagnose(fit, rows(300, 1), new_rows=True).q_limit
    assert faulty.q_limit == pytest.approx(444, abs=2)
    assert (faulty.q > faulty.q_limit).all()


@pytest.mark.parametrize("shape", [(700, 320), (320, 700)], ids=str)
@pytest.mark.parametrize("falling", [0, 0.5, 1])
@pytest.mark.parametrize("noise", [1, 1e-5])
@pytest.mark.slow
def test_the_limits_are_the_same_on_every_route(shape, falling, noise):
    rng = np.random.default_rng(0)
    table = noise * rng.normal(size=shape) / np.arange(1, shape[1] + 1) ** falling
    table += rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    whole = lp.pca(table, solver="jacobi")
    expected = limits(whole.leading(3), table[:1])
    exactly = 1e-6 if noise == 1 else 0.01
    for form in table, sparse.csr_array(table), np.array_split(table, 3), da.from_array(table, 200):
        for solver in "jacobi", "power":
            assert_allclose(limits(lp.pca(form, 3, solver=solver), table[:1]), expected, exactly)
    # Rows of weight 0 and columns of zeros change no limit, but make a matrix too costly to form.
    padded = sparse.block_diag([table, sparse.csr_array((8000, 8000))], format="csr")
    by_products = lp.pca(padded, 3, weights=np.arange(padded.shape[0]) < len(table))
    assert by_products.route == "products"
    assert_allclose(limits(by_products, padded[:1]), expected, rtol=0.01)


def test_the_limits_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    table = population("factors", 400, rng)(320)
    fit = lp.pca(table, 3, ddof=0, weights=shares(rng, 320))
    assert fit.dropped_variances is None
    lp.save(fit, tmp_path / "model.npz")
    assert (limits(lp.load(tmp_path / "model.npz"), table) == limits(fit, table)).all()


@pytest.mark.parametrize("d", [12, 300])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_rows_of_weight_zero_change_no_statistic(d, in_chunks):
    table = np.random.default_rng(0).normal(size=(2000, d))
    source = np.split(table, 4) if in_chunks else table
    weighted, alone = lp.pca(source, weights=np.arange(2000) < 100), lp.pca(table[:100])
    assert weighted.sample_size == 100
    assert_allclose(weighted.variances, alone.variances, rtol=1e-11)
    assert_allclose(limits(weighted.leading(3), table), limits(alone.leading(3), table))


def test_fractional_weights_count_for_their_effective_number_at_any_scale():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(200, 6)), shares(rng, 200)
    small = lp.pca(table, 2, ddof=0, weights=weights)
    large = lp.pca(np.split(table, 4), 2, ddof=0, weights=2**20 * weights)
    assert_allclose([small.sample_size, large.sample_size], 1 / np.sum(weights**2))
    assert_allclose(limits(small, table), limits(large, table))


@pytest.mark.parametrize("n", [2, 3, 4, 5])
@pytest.mark.parametrize("k", [1, 2, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_very_few_rows_get_limits_that_are_numbers(n, k, weighted):
    table = np.random.default_rng(0).normal(size=(n, 6))
    fit = lp.pca(table, k, ddof=0, weights=0.1 ** np.arange(n) if weighted else None)
    assert (limits(fit, table) >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(30, 500), (60, 400)], ids=str)
def test_a_fit_that_leaves_out_a_factor_flags_3_to_10_percent(shape):
    assert_allclose(alarm_rates("factors", shape, k=2), 0.065, atol=0.035)


@pytest.mark.parametrize("kind", ["factors", "noise"])
@pytest.mark.slow
def test_very_unequal_weights_on_a_wide_table_keep_within_the_widest_range(kind):
    assert alarm_rates(kind, (60, 400), lambda rng, n: rng.exponential(size=n)).max() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "k"), [((200, 100), 0.99), ((100, 50), 40), ((60, 400), 30)])
@pytest.mark.parametrize("standardize", [False, True])
def test_keeping_much_of_the_noise_does_not_raise_the_rates(shape, k, standardize):
    assert_allclose(alarm_rates("factors", shape, k=k, standardize=standardize), 0.055, atol=0.025)


@pytest.mark.parametrize("share", [0.05, 0.3])
@pytest.mark.parametrize("k", [3, None])
def test_a_fit_that_imputed_allows_for_the_noise_that_its_gaps_lost(share, k, tmp_path):
    rng = np.random.default_rng(0)
    draw = population("factors", 20, rng)
    table = np.where(rng.random((1000, 20)) < share, np.nan, draw(1000))
    lp.save(lp.pca(table, k, missing="impute"), tmp_path / "model.npz")
    fit = lp.load(tmp_path / "model.npz").leading(3)
    for found in lp.diagnose(fit, draw(4000), new_rows=True), lp.diagnose(fit, table):
        assert 0.03 < (found.q > found.q_limit).mean() < 0.08


@pytest.mark.parametrize("unit", [1e60, 1e100, 1e140])
def test_a_residual_too_faint_to_probe_does_not_overflow(unit):
    table = np.random.default_rng(0).normal(size=(40, 400))
    expected = lp.pca(table[:, :3]).variances
    table[:, :3] *= unit
    with np.errstate(over="raise"):
        fit = lp.pca(table, 3)
    assert np.allclose(fit.variances / unit**2, expected)
