import numpy as np
import pytest

from linalg_pca.products.gram import form_gram


@pytest.mark.parametrize("shape", [(1, 1), (9, 4095), (9, 4099), (2, 140_000)], ids=str)
def test_every_column_counts_once_however_the_rows_are_cut(shape):
    x = np.random.default_rng(0).integers(-9, 10, shape).astype(float)
    for layout in x, np.asfortranarray(x):
        gram = np.full((len(x), len(x)), np.nan)
        form_gram(gram, layout)
        assert (np.triu(gram) == np.triu(x @ x.T)).all()
