"""NumPy's own tests of `eigh` and `eigvalsh` fail on ours for the listed reasons, and no others."""

from pathlib import Path

import numpy as np
import pytest

from tests.peer_suites import run_swapped


@pytest.mark.slow
def test_its_own_tests_fail_only_where_listed(tmp_path):
    suite = Path(np.linalg.__file__).parent / "tests" / "test_linalg.py"
    arguments = ["-k", "TestEigh or TestEigvalsh", suite]
    printed = run_swapped("tests.eigen.numpy_swap", arguments, tmp_path)
    assert "passed" in printed
    assert "2 xfailed" in printed
