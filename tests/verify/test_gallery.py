import subprocess
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import find, given
from numpy.testing import assert_allclose, assert_array_equal

from linalg_pca import InputError, gallery, strategies, verify


@pytest.mark.parametrize("name", gallery.FAMILIES)
@pytest.mark.parametrize("n", [1, 2, 9])
def test_a_family_is_symmetric_seeded_and_has_its_stated_spectrum(name, n):
    _, a, known = gallery.matrix(name, n, seed=3)
    assert a.shape == (n, n)
    assert_array_equal(a, a.T)
    assert_array_equal(a, gallery.matrix(name, n, seed=3).matrix)
    if known is not None:
        assert_allclose(np.linalg.eigvalsh(a), known, rtol=0, atol=1e-14 * np.abs(known).max())


def test_random_orthogonal_matrices_are_orthogonal_and_differ_by_seed():
    assert verify.orthonormality(gallery.orthogonal(30)) < 1e-14
    assert not np.allclose(gallery.orthogonal(30), gallery.orthogonal(30, seed=1))


@pytest.mark.parametrize("name", ["graded, shuffled", "hilbert", "wilkinson", "near overflow"])
def test_exact_eigenvalues_match_multiple_precision(name):
    a = gallery.matrix(name, 5).matrix
    with mpmath.workdps(100):
        truth = [float(x) for x in mpmath.eigsy(mpmath.matrix(a.tolist()), eigvals_only=True)]
    assert_allclose(gallery.exact_eigenvalues(a), truth, rtol=2.3e-16)


def test_exact_eigenvalues_that_are_floats_come_back_exactly():
    assert gallery.exact_eigenvalues(np.ones((3, 3))).tolist() == [0, 0, 3]
    assert gallery.exact_eigenvalues([[0, 2], [2, 0]]).tolist() == [-2, 2]


@pytest.mark.parametrize(
    "case", [c for c in gallery.tables() if c.variances is not None], ids=lambda c: c.name
)
def test_a_table_has_its_stated_variances(case):
    x = case.table.astype(float) - case.table[0]
    deviations = np.linalg.svd(x - x.mean(axis=0), compute_uv=False) / np.sqrt(len(x) - 1)
    assert_allclose(deviations, np.sqrt(case.variances), atol=1e-14 * deviations[0])


def test_unknown_families_and_excessive_sizes_are_refused():
    with pytest.raises(InputError, match="wilkinson"):
        gallery.matrix("wilson", 3)
    with pytest.raises(InputError, match="memory"):
        gallery.matrix("random", 10**6)
    with pytest.raises(InputError, match="24"):
        gallery.exact_eigenvalues(np.eye(25))


@given(strategies.symmetric_matrices(max_exponent=300))
def test_drawn_matrices_are_symmetric_and_clear_of_subnormal_norms(a):
    assert_array_equal(a, a.T)
    assert not a.any() or 1e-305 < np.abs(a).max() < 1e305


@given(strategies.positive_definite_matrices())
def test_drawn_definite_matrices_are_definite(a):
    assert np.linalg.eigvalsh(a)[0] > 0


@given(strategies.spectra(separated=True))
def test_separated_spectra_are_separated(values):
    assert (values[1:] >= 1.249 * values[:-1]).all()


def test_a_failure_shrinks_to_a_small_table_of_whole_numbers():
    table = find(strategies.tables(3, 2), lambda x: np.ptp(x, axis=0).any())
    assert sorted(table.tolist()) == [[0], [1]]


def test_the_judges_import_no_solver_and_name_the_extra_that_they_lack():
    script = """
import sys
sys.modules["hypothesis"] = None
from linalg_pca import gallery, verify
print([m for m in sys.modules if {"eigen", "textbook", "numba"} & set(m.split("."))])
from linalg_pca import strategies
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[]\n"
    assert "pip install hypothesis" in run.stderr.splitlines()[-1]


def test_a_seeded_draw_does_not_depend_on_what_has_been_imported(tmp_path):
    """Hypothesis collects the constants of local modules, and mixes them into its draws."""
    script = """
import sys
from hypothesis import HealthCheck, given, settings
from linalg_pca import strategies, verify

def draws():
    seen = []

    @settings(max_examples=10, derandomize=True, database=None, suppress_health_check=HealthCheck)
    @given(strategies.symmetric_matrices() | strategies.tables_of_few_values(1000))
    def test(a):
        seen.append(a.tobytes())

    def solve(table, k):
        seen.append(table.tobytes())
        return verify.reference.reference_components(table)[0][:k]

    test()
    verify.pca_solver(solve, examples=20, values_only=True)
    return seen

before = draws()
import holds_constants
print(draws() == before)
"""
    (tmp_path / "holds_constants.py").write_text("C = 100, -100, 123, 4567, 890123, 2.5")
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.stdout == "True\n", run.stderr
