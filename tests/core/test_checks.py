"""What a caller passes is read as it was meant, or refused at once with a remedy."""

from array import array
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import linalg_pca as lp
from linalg_pca import gallery, textbook, verify
from linalg_pca.core.arrays import real_array
from linalg_pca.core.checks import flag
from linalg_pca.core.sparse import compressed_rows


class Indexable:
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        raise AssertionError("it was read cell by cell")


class LikeAnnData(Indexable):
    X = sparse.eye_array(3)


class WithArrayMethod(LikeAnnData):
    def __array__(self, dtype=None, copy=None):
        return np.arange(3)


@pytest.mark.parametrize(
    "data",
    [
        [0, 1, 2],
        (0, 1.0, np.int8(2)),
        range(3),
        deque([0, 1, 2]),
        array("d", [0, 1, 2]),
        memoryview(np.arange(3.0)),
        WithArrayMethod(),
        [False, Decimal(1), Fraction(2)],
    ],
)
def test_whatever_is_like_an_array_is_read(data):
    assert_array_equal(real_array(data, "table"), [0, 1, 2])


def test_missing_and_masked_cells_are_nan():
    cells = np.array([[1, None], [pd.NA, 2.5]], object)
    masked_rows = list(np.ma.masked_equal([[1, 0], [0, 2.5]], 0))
    for data in cells, masked_rows:
        assert_array_equal(real_array(data, "table"), [[1, np.nan], [np.nan, 2.5]])
    assert cells[1, 0] is pd.NA


@pytest.mark.parametrize(
    "call",
    [
        lp.eigh,
        lambda a: lp.top_eigenpairs(a, 1),
        textbook.jacobi,
        lambda a: verify.eigenpairs(a, [1], [[1]]),
        lambda a: lp.Moments.from_covariance(a, 9),
    ],
)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LikeAnnData(), r"Pass its `\.X`"),
        ([[1.0], LikeAnnData()], r"Pass its `\.X`"),
        (gallery.matrix("random", 3), r"Pass its `\.matrix`"),
        (Indexable(), "type Indexable"),
        ({"a": [1]}, "type dict"),
        (np.array([[None, "x"]], object), r"'x' at \[0, 1\]"),
        (np.array([[np.timedelta64(1, "ns")]]), "dates"),
        ([[10**400]], "Scale it down"),
        ([[1j]], "Hermitian"),
        (np.array([[np.complex64(1j)]], object), "Hermitian"),
    ],
)
def test_anything_else_is_refused_with_a_remedy(call, data, message):
    with pytest.raises(lp.InputError, match=message) as caught:
        call(data)
    assert ".real" not in str(caught.value)


def test_a_flag_is_a_boolean_or_zero_or_one():
    assert [flag(value, "x") for value in (True, np.False_, 1, np.int8(0))] == [True, False] * 2


@pytest.mark.parametrize("value", ["False", "", None, 2, 1.0, [True]])
def test_nothing_else_is_taken_as_true_or_false(value):
    with pytest.raises(lp.InputError, match=r"^precondition is"):
        lp.eigvalsh(np.eye(2), precondition=value)
    with pytest.raises(lp.InputError, match=r"^top is"):
        verify.eigenpairs(np.eye(1), [1], [[1]], top=value)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("form", ["coo", "csr", "csc", "bsr"])
def test_duplicate_entries_combine_as_in_toarray(form, dtype):
    data = np.array([100, 100, 100, 7]).astype(dtype)
    compressed = ([0, 0, 0, 1], [0, 3, 4])
    a = {
        "coo": sparse.coo_array((data, ([0, 0, 0, 1], [0, 0, 0, 1]))),
        "csr": sparse.csr_array((data, *compressed)),
        "csc": sparse.csc_matrix((data, *compressed)),
        "bsr": sparse.bsr_array((data.reshape(4, 1, 1), *compressed)),
    }[form]
    rows = compressed_rows(a)
    assert_array_equal(rows.data, a.toarray().diagonal())
    assert rows.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert a.nnz == 4


@pytest.mark.parametrize("form", ["csr", "csc", "bsr", "coo", "dia", "lil", "dok"])
@pytest.mark.parametrize("density", [0, 0.5])
def test_a_sound_matrix_is_read_in_every_format(form, density):
    a = sparse.random_array((4, 6), density=density, format=form, rng=0)
    assert_array_equal(compressed_rows(a).toarray(), a.toarray())


def test_csr_is_read_in_place_and_checked_each_time_that_a_caller_passes_it():
    a = sparse.eye_array(3, format="csr")
    assert np.shares_memory(compressed_rows(a).data, a.data)
    a.indices[2] = 3
    with pytest.raises(lp.InputError, match="out of range"):
        compressed_rows(a)


COMPRESSED_FAULTS = [
    ("indices", lambda indices: indices + 1),
    ("indices", lambda indices: indices - 1),
    ("indices", lambda indices: indices[:-1]),
    ("indices", lambda indices: indices / 2),
    ("indptr", lambda starts: starts + 1),
    ("indptr", lambda starts: starts * 2),
    ("indptr", lambda starts: starts[:-1]),
    ("indptr", lambda starts: starts[[0, 2, 1, 3, 4]]),
    ("data", lambda data: data[:-1]),
]


@pytest.mark.parametrize(
    ("form", "part", "spoil"),
    [
        *((form, *fault) for form in ("csr", "csc", "bsr") for fault in COMPRESSED_FAULTS),
        ("bsr", "data", lambda data: np.ones((4, 3, 3))),
        ("coo", "row", lambda rows: rows + 1),
        ("coo", "col", lambda columns: columns - 1),
        ("coo", "data", lambda data: data[:-1]),
        ("dia", "offsets", lambda offsets: np.r_[offsets, 1]),
        ("lil", "rows", lambda rows: rows + rows),
    ],
)
def test_malformed_sparse_structure_is_refused(form, part, spoil):
    a = sparse.csr_array(np.eye(4)).asformat(form)
    setattr(a, part, spoil(getattr(a, part)))
    with pytest.raises(lp.InputError, match="malformed"):
        lp.top_eigenpairs(a, 1)
    with pytest.raises(lp.InputError, match="malformed"):
        verify.eigenpairs(a, np.ones(4), np.eye(4))


@pytest.mark.parametrize("data", [[[1j]], np.array([[np.complex64(1j)]], object)])
def test_solvers_of_real_matrices_send_complex_ones_to_eigh(data):
    for call in textbook.jacobi, lambda a: lp.top_eigenpairs(a, 1):
        with pytest.raises(lp.InputError, match=r"complex.*use eigh"):
            call(data)
