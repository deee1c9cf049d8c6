import numpy as np
import pytest

from linalg_pca.comparison import timing


@pytest.mark.parametrize(("n", "note"), [(40, ""), (1000, "skipped: it could take 1,000 s")])
def test_only_a_solver_that_would_take_too_long_is_skipped(n, note, monkeypatch):
    clock = [0.0]

    def cubic(a):
        clock[0] += 1e-6 * len(a) ** 3
        return np.linalg.eigh(a)

    monkeypatch.setattr(timing, "perf_counter", lambda: clock[0])
    assert timing.measure("cubic", cubic, np.eye(n), budget=10).note == note
