"""NumPy's own tests fail on `svd` for the listed reasons, and no others."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.slow
def test_its_own_tests_fail_only_where_listed(tmp_path):
    suite = Path(np.linalg.__file__).parent / "tests" / "test_linalg.py"
    classes = [f"{suite}::{name}" for name in ("TestSVD", "TestSVDHermitian")]
    plugins = ["-p", "tests.eigen.svd.swap", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", *plugins, *classes],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
        capture_output=True,
        text=True,
        timeout=900,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "xfailed" in run.stdout
