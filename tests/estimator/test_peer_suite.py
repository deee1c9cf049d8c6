"""scikit-learn's own tests fail on `PCA` for the listed reasons, and no others."""

from pathlib import Path

import pytest
from sklearn import decomposition
from sklearn.utils.estimator_checks import check_estimator

import linalg_pca as lp
from tests.peer_suites import run_swapped

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["test_pca.py", "test_incremental_pca.py"])
def test_its_own_tests_fail_only_where_listed(name, tmp_path):
    suite = Path(decomposition.__file__).parent / "tests" / name
    printed = run_swapped("tests.estimator.swap", [suite], tmp_path, SKLEARN_RUN_FLOAT32_TESTS="1")
    assert "xfailed" in printed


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
