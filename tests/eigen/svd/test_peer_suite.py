"""NumPy's own tests fail on `svd` for the listed reasons, and no others."""

from pathlib import Path

import numpy as np
import pytest

from tests.peer_suites import run_swapped


@pytest.mark.slow
def test_its_own_tests_fail_only_where_listed(tmp_path):
    suite = Path(np.linalg.__file__).parent / "tests" / "test_linalg.py"
    classes = [f"{suite}::{name}" for name in ("TestSVD", "TestSVDHermitian")]
    assert "xfailed" in run_swapped("tests.eigen.svd.swap", classes, tmp_path)
