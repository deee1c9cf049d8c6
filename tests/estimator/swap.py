"""A pytest plugin that runs scikit-learn's own tests on our class."""

import pytest

import linalg_pca as lp
from tests.estimator.differences import FAILING_TESTS


def pytest_collection_modifyitems(items):
    for item in items:
        # The tests of IncrementalPCA keep scikit-learn's PCA, which is their reference.
        swapped = "IncrementalPCA" if hasattr(item.module, "IncrementalPCA") else "PCA"
        setattr(item.module, swapped, lp.PCA)
        for name, reason in FAILING_TESTS.items():
            if name == item.originalname or ("[" in name and item.name.startswith(name)):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
