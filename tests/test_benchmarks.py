"""The scoreboard's own machinery."""

import pytest

from tests.runtime.programs import output, python

PRINT_JOBS = "from benchmarks.running import JOBS; print(list(JOBS))"


@pytest.mark.slow
def test_a_worker_knows_every_job_whatever_its_mode_limits():
    from benchmarks.running import JOBS, MODES

    for settings in MODES.values():
        assert output(python(PRINT_JOBS, **settings)) == str(list(JOBS))
