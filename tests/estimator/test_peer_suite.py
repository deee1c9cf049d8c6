"""scikit-learn's own tests fail on `PCA` for the listed reasons, and no others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn import decomposition
from sklearn.utils.estimator_checks import check_estimator

import linalg_pca as lp

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["test_pca.py", "test_incremental_pca.py"])
def test_its_own_tests_fail_only_where_listed(name, tmp_path):
    suite = Path(decomposition.__file__).parent / "tests" / name
    root = Path(__file__).parents[2]
    options = ["-q", "--tb=short", "-p", "tests.estimator.swap", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, str(suite)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(root), "SKLEARN_RUN_FLOAT32_TESTS": "1"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "xfailed" in run.stdout


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": None},
        {"center": False, "batch_size": 5},
        {"scale": "pareto", "missing": "mean"},
        {"missing": "drop", "whiten": True},
        {"missing": "impute"},
    ],
    ids=str,
)
def test_its_estimator_checks_pass(options):
    estimator = lp.PCA(1).set_params(**options)
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert not failed
