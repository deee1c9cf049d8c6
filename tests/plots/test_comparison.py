import linalg_pca as lp
from linalg_pca.plots.comparison import comparison


def test_a_failure_is_a_cross_at_its_time_and_error_and_its_name_stays_text():
    zeros = {r"$\bad{$": lambda a, k: (0 * a[0, :k], 0 * a[:, :k])}
    rows = lp.compare(solvers=zeros, k=1, sizes=[2], budget=0)
    figure = comparison(rows)
    figure.draw_without_rendering()
    [ax] = figure.axes
    [cross] = [line for line in ax.lines if line.get_marker() == "X"]
    assert cross.get_xydata().tolist() == [[rows[-1]["seconds"], rows[-1]["error"]]]
    assert ax.get_legend().get_texts()[-1].get_text() == r"$\bad{$ (FAILED)"
