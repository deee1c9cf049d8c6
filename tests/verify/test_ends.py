"""`verify.top_pairs` passes the wanted pairs, and each of its checks can fail."""

import numpy as np
import pytest
from hypothesis import given
from scipy.sparse.csgraph import connected_components

import linalg_pca as lp
from linalg_pca import strategies, verify

VALUES = np.array([3.0, -3.0, 0.0, 0.0, 1.0, -5.0])


def failures(which, places, scale=1.0):
    a = np.diag(VALUES * scale)
    report = verify.top_pairs(a, VALUES[places] * scale, np.eye(6)[:, places], which)
    return [check.name for check in report.failures]


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
@pytest.mark.parametrize(
    ("which", "places", "failed"),
    [
        ("largest", [0, 4], []),
        ("smallest", [5, 1, 2, 3], []),
        ("magnitude", [5, 0], []),
        ("magnitude", [5, 1], []),
        ("smallest", [5, 1, 2, 4], ["selection"]),
        ("magnitude", [0, 1], ["selection"]),
        ("magnitude", [0, 5], ["order"]),
        ("smallest", [5, 1, 2, 2], ["orthonormality"]),
    ],
)
def test_only_the_most_wanted_pairs_in_order_pass(which, places, failed, scale):
    assert failures(which, places, scale) == failed


def test_a_magnitude_with_the_wrong_sign_fails():
    report = verify.top_pairs(np.diag(VALUES), [5.0], np.eye(6)[:, 5:], "magnitude")
    assert not report["residual"].passed


def test_a_malformed_answer_fails_and_an_unknown_choice_is_refused():
    assert "NaN" in verify.top_pairs(np.eye(1), [np.nan], [[1.0]]).fault
    with pytest.raises(lp.InputError, match="Choose"):
        verify.top_pairs(np.eye(1), [1.0], [[1.0]], "SM")


@given(strategies.graphs(3))
def test_a_drawn_graph_has_the_components_asked_for(graph):
    assert connected_components(graph)[0] == 3
