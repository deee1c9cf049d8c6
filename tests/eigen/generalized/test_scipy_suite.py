"""SciPy's own tests of `eigh` and `eigvalsh` fail on ours for the listed reasons, and no others."""

from pathlib import Path

import pytest
import scipy.linalg

from tests.peer_suites import run_swapped

pytestmark = pytest.mark.slow


def test_its_own_tests_fail_only_where_listed(tmp_path):
    folder = Path(scipy.linalg.__file__).parent / "tests"
    suites = [folder / "test_decomp.py", folder / "test_batch.py"]
    chosen = ["-k", "(eigh or eigvalsh) and not tridiagonal"]
    assert "xfailed" in run_swapped(
        "tests.eigen.generalized.scipy_swap", [*chosen, *suites], tmp_path
    )
