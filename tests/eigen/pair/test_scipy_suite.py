"""SciPy's own tests of `eigh` and `eigvalsh` fail on ours for the listed reasons, and no others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.linalg

pytestmark = pytest.mark.slow


def test_its_own_tests_fail_only_where_listed(tmp_path):
    folder = Path(scipy.linalg.__file__).parent / "tests"
    suites = [folder / "test_decomp.py", folder / "test_batch.py"]
    options = ["-q", "--tb=short", "-p", "tests.eigen.pair.scipy_swap", "-p", "no:cacheprovider"]
    chosen = "(eigh or eigvalsh) and not tridiagonal"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-k", chosen, *suites],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
        capture_output=True,
        text=True,
        timeout=900,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "xfailed" in run.stdout
