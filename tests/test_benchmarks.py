"""The scoreboard's own machinery."""

from types import SimpleNamespace

import pytest

from tests.runtime.programs import output, python

PRINT_JOBS = "from benchmarks.running import JOBS; print(list(JOBS))"


@pytest.mark.slow
def test_a_worker_knows_every_job_whatever_its_mode_limits():
    from benchmarks.running import JOBS, MODES

    for settings in MODES.values():
        assert output(python(PRINT_JOBS, **settings)) == str(list(JOBS))


def test_a_comparison_with_our_own_call_is_not_counted_among_the_peers():
    from benchmarks.case import BESIDE_OURSELVES
    from benchmarks.page import summary_text

    def row(section, ratio):
        return SimpleNamespace(section=section, peer="a peer", ratio=ratio, misses=False)

    text = summary_text([row("Stacks", 2), row("Top pairs", 8), row(BESIDE_OURSELVES, 0.1)])
    assert "Of 2 cases against peers, 0 have a ratio under 1" in text
    assert "the geometric mean is 4.00" in text
