"""NumPy's own tests of `eigh` and `eigvalsh` fail on ours for the listed reasons, and no others."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.slow
def test_its_own_tests_fail_only_where_listed(tmp_path):
    suite = Path(np.linalg.__file__).parent / "tests" / "test_linalg.py"
    options = ["-q", "--tb=short", "-p", "tests.eigen.numpy_swap", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-k", "TestEigh or TestEigvalsh", str(suite)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        timeout=600,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "passed" in run.stdout
    assert "2 xfailed" in run.stdout
