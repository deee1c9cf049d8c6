"""Play a recording through the queue of linalg_pca/runtime/queue.py, on any number of cores."""

import heapq
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple


class Job(NamedTuple):
    """The seconds that the caller spent alone before a job, and those of each of its tasks."""

    serial: float
    tasks: list[float]
    wakes_workers: bool = True


class Recording(NamedTuple):
    jobs: list[Job]
    serial_at_end: float

    @property
    def serial(self):
        return sum(job.serial for job in self.jobs) + self.serial_at_end

    @property
    def total(self):
        return self.serial + sum(sum(job.tasks) for job in self.jobs)


@dataclass(frozen=True)
class Costs:
    """What sharing costs, in seconds. These are assumed, and not measured."""

    #: A claim moves one cache line between cores, and only one claim can be made at a time.
    claim: float = 0.1e-6
    #: A worker then fetches the task's arguments, and reports when it has finished.
    hand_over: float = 0.5e-6
    #: The caller makes a system call for each worker that it wakes,
    wake_call: float = 5e-6
    #: which arrives this much later.
    wake_delay: float = 50e-6
    #: A worker sleeps after this long without a task.
    sleep_after: float = 200e-6


CALLER = 0


def play(recording, cores, costs):
    """Return the seconds that the call would take. The workers start asleep."""
    if cores == 1:
        return recording.total
    now = 0.0
    idle_since = dict.fromkeys(range(1, cores), -float("inf"))
    for job in recording.jobs:
        now += job.serial
        arrivals = _arrivals(job, now, idle_since, costs)
        now = _share(job.tasks, arrivals, idle_since, costs)
    return now + recording.serial_at_end


def _arrivals(job, now, idle_since, costs):
    """Return (time, thread) for each thread that comes to a job which is posted now."""
    arrivals = []
    caller_is_free = now
    for worker in idle_since:
        is_asleep = now - idle_since[worker] > costs.sleep_after
        if is_asleep and job.wakes_workers and worker < len(job.tasks):
            caller_is_free += costs.wake_call
            idle_since[worker] = caller_is_free + costs.wake_delay
            is_asleep = False
        if not is_asleep:
            arrivals.append((max(now, idle_since[worker]), worker))
    return [(caller_is_free, CALLER), *arrivals]


def _share(tasks, arrivals, idle_since, costs):
    """Give each task to the thread that is free first, and return when the caller can go on."""
    unclaimed = deque(tasks)
    end, _ = arrivals[0]
    heapq.heapify(arrivals)
    last_claim = 0.0
    while unclaimed:
        is_free, thread = heapq.heappop(arrivals)
        last_claim = max(is_free, last_claim) + costs.claim
        from_front = thread % 2 == 0
        finish = last_claim + (unclaimed.popleft() if from_front else unclaimed.pop())
        if thread != CALLER:
            finish += costs.hand_over
            idle_since[thread] = finish
        end = max(end, finish)
        heapq.heappush(arrivals, (finish, thread))
    return end
