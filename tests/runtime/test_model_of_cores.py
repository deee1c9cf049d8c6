"""The model behind docs/cores.md, on made-up recordings whose times can be worked out by hand."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cores.model import Costs, Job, Recording, play
from linalg_pca.products.sums import sum_of_parts

FREE = Costs(claim=0, hand_over=0, wake_call=0, wake_delay=0, sleep_after=100)


def one_job(tasks, wakes_workers=True):
    return Recording([Job(0, tasks, wakes_workers)], 0)


@pytest.mark.parametrize("cores", [1, 2, 4, 16, 64])
def test_even_tasks_follow_amdahls_law(cores):
    recording = Recording([Job(3, [1] * 64), Job(2, [2] * 64)], 5)
    assert play(recording, cores, FREE) == 10 + 192 / cores


def test_a_job_ends_with_its_last_task():
    assert play(one_job([1] * 17), 16, FREE) == 2
    assert play(one_job([1, 9, 1]), 64, FREE) == 9


def test_two_threads_take_from_opposite_ends():
    assert play(one_job([1, 1, 1, 3]), 2, FREE) == 3  # From one end it would be 4.


def test_claims_are_made_one_at_a_time():
    assert play(one_job([0] * 100), 64, replace(FREE, claim=1)) == 100


def test_only_workers_pay_for_a_hand_over():
    assert play(one_job([4, 1]), 2, replace(FREE, hand_over=2)) == 4
    assert play(one_job([1, 4]), 2, replace(FREE, hand_over=2)) == 6


def test_the_caller_pays_for_waking_but_waits_for_no_late_worker():
    assert play(one_job([1] * 4), 64, replace(FREE, wake_call=2, wake_delay=50)) == 3 * 2 + 4


def test_a_short_job_is_shared_only_with_workers_that_are_still_awake():
    assert play(one_job([1, 1], wakes_workers=False), 2, FREE) == 2
    for pause, short_job in (99, 1), (101, 2):
        recording = Recording([Job(0, [1, 1]), Job(pause, [1, 1], wakes_workers=False)], 0)
        assert play(recording, 2, FREE) == 1 + pause + short_job


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It needs a thread's CPU clock.")
def test_a_recording_has_the_jobs_worth_sharing_and_leaves_the_results_alone():
    from benchmarks.cores.recorder import record

    sums = []

    def call():
        sums[:] = [sum_of_parts(np.ones((2, rows, 8))) for rows in (4, 5 * 2048)]

    call()
    recording = record(call, repeats=2)
    assert [len(job.tasks) for job in recording.jobs] == [5]
    assert all((total == 2).all() for total in sums)
