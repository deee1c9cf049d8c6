import gc
import subprocess
import sys
import weakref

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

from linalg_pca import InputError, gallery, plots

CLOUD = np.random.default_rng(0).standard_normal((20, 2)) @ [[2, 1], [0, 1]] + [10, -5]


@pytest.fixture
def ax():
    return Figure(figsize=(3, 2), dpi=40).subplots()


def lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_each_point_drops_onto_the_axis_at_a_right_angle(ax):
    assert plots.principal_axis(CLOUD, ax) is ax
    drawn, (arrow,) = lines(ax), ax.texts
    direction = np.subtract(arrow.xy, CLOUD.mean(axis=0))
    assert_allclose((drawn["point"] - drawn["projection"]) @ direction, 0, atol=1e-12)
    assert_allclose(np.cov(CLOUD.T) @ direction, direction @ direction / 4 * direction)


def test_column_names_stay_text(ax):
    plots.principal_axis(pd.DataFrame(CLOUD, columns=[r"$\bad{$", "y"]), ax)
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() == r"$\bad{$"


def test_the_variance_peaks_where_the_error_is_least_and_saves_as_a_gif(tmp_path):
    left, right = Figure(figsize=(4, 2), dpi=40).subplots(ncols=2)
    plots.turning_axis(CLOUD, (left, right), frames=4).save(tmp_path / "axis.gif")
    variance, error = (line.get_ydata() for line in right.lines[:2])
    assert variance.argmax() == error.argmin()
    assert_allclose([error.min(), variance.max()], np.linalg.eigvalsh(np.cov(CLOUD.T)))
    with Image.open(tmp_path / "axis.gif") as gif:
        assert gif.n_frames == 4


def test_the_heat_map_plays_in_a_notebook_and_ends_diagonal():
    animation = plots.jacobi_rotations([[2, 1], [1, 2]])
    assert animation._repr_html_().count("data:image/png") == 2
    shown = animation.figure.axes[0].images[0].get_array()
    assert shown[0, 1] < -15 < -1 < shown[0, 0]
    assert not plt.fignum_exists(animation.figure.number)


def test_the_off_diagonal_norm_falls_to_rounding_in_every_order(ax):
    plots.jacobi_convergence(gallery.matrix("random", 6).matrix * 1e300, ax)
    for line in ax.lines:
        assert (np.diff(line.get_ydata()) <= 0).all()
        assert line.get_ydata()[-1] < 1e-15


@pytest.mark.parametrize("spectrum", [[2, 1, 0.1], [-2, -2, 1]])
def test_power_errors_run_parallel_to_their_theory(ax, spectrum):
    plots.power_convergence(gallery.with_spectrum(spectrum), ax)
    slopes = [line.get_ydata()[15] / line.get_ydata()[14] for line in ax.lines]
    assert_allclose(slopes, [0.5, 0.5, 0.25, 0.25], rtol=1e-3)


def test_a_run_that_does_not_converge_is_still_drawn(ax):
    plots.power_convergence(np.diag([1, -1]), ax, iterations=10, start=[1, 1])
    assert_allclose(ax.lines[0].get_ydata(), np.full(11, 0.5**0.5))


def test_hotelling_loses_orthogonality_and_projection_does_not(ax):
    drawn = lines(plots.orthogonality_loss(gallery.with_spectrum(np.geomspace(1, 1e-8, 5)), ax))
    assert drawn["Projection"][-1, 1] < 1e-14 < 1e-10 < drawn["Hotelling"][-1, 1]


def test_jacobi_keeps_digits_that_lapack_loses(ax):
    drawn = lines(plots.correct_digits(gallery.matrix("graded up", 6).matrix, ax))
    assert drawn["LAPACK (NumPy)"][:, 1].min() < 8 < 14 < drawn["Jacobi (linalg_pca)"][:, 1].min()


@pytest.mark.parametrize(
    ("plot", "data", "cause"),
    [
        (plots.principal_axis, np.eye(3), "two"),
        (plots.power_convergence, np.zeros((2, 2)), "zero"),
        (plots.jacobi_rotations, np.zeros((2, 2)), "zero"),
        (plots.jacobi_convergence, CLOUD, "square"),
    ],
)
def test_what_cannot_be_drawn_is_refused(plot, data, cause, ax):
    with pytest.raises(InputError, match=cause):
        plot(data, ax)


def test_a_missing_matplotlib_names_the_extra():
    script = "import sys; sys.modules['matplotlib'] = None; from linalg_pca import plots"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install matplotlib" in run.stderr.splitlines()[-1]


def test_an_animation_that_is_given_no_name_lives_as_long_as_its_figure(ax):
    animation = weakref.ref(plots.jacobi_rotations([[2, 1], [1, 3]], ax))
    gc.collect()
    assert animation() is not None
    ax.figure.draw_without_rendering()  # Or Matplotlib warns that it was never shown.
