"""The worker threads, inside other people's programs."""

import hashlib
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import linalg_pca as lp
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.stacks import rotate_stack
from linalg_pca.runtime import workers
from linalg_pca.runtime.atomics import words
from linalg_pca.runtime.queue import N_WORKERS
from linalg_pca.runtime.workers import follow_thread_limit, thread_limit
from tests.runtime.programs import PATIENCE, TABLE, fingerprint, output, python

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
PRINT_FINGERPRINT = """
import hashlib
from tests.runtime.programs import fingerprint
print(hashlib.md5(fingerprint()).hexdigest())
"""


@pytest.fixture(scope="module")
def expected():
    with threadpool_limits(1):
        return fingerprint()


@pytest.fixture(params=[1, 16], ids=["1 worker", "16 workers"])
def n_workers(request, monkeypatch):
    monkeypatch.setattr(workers, "thread_limit", lambda: request.param + 1)
    follow_thread_limit(np.inf)
    assert words[N_WORKERS] == request.param
    yield request.param
    monkeypatch.undo()
    follow_thread_limit(np.inf)


def test_any_number_of_workers_gives_the_same_bits(n_workers, expected):
    assert fingerprint() == expected


def test_callers_in_many_threads_get_the_same_bits_and_share_the_workers(n_workers, expected):
    started = workers.pool.started
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fingerprint, range(16))) == {expected}
    assert workers.pool.started == started


def test_a_limit_is_followed_and_no_setting_changes():
    before = (threadpool_info(), np.geterr(), dict(os.environ))
    fingerprint()
    with threadpool_limits(1):
        lp.pca(TABLE)
        assert words[N_WORKERS] == 0 or not threadpool_info()
    assert (threadpool_info(), np.geterr(), dict(os.environ)) == before


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_a_thread_limit_in_the_environment_is_followed(variable):
    code = "from linalg_pca.runtime.workers import thread_limit; print(thread_limit())"
    assert output(python(code, **{variable: "1"})) == "1"


@pytest.mark.parametrize("setting", ["1", "1,4"])
def test_the_environment_is_followed_where_no_blas_can_be_asked(monkeypatch, setting):
    monkeypatch.setattr(workers, "_blas_libraries", list)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert thread_limit() == 1


def test_a_quota_on_the_processor_is_followed(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    assert thread_limit() == 1


@pytest.mark.slow
def test_joblibs_workers_do_not_oversubscribe():
    x = TABLE[:300, :6] * [9, 9, 1, 1, 1, 1]
    search = GridSearchCV(lp.PCA(), {"n_components": [1, 2]}, n_jobs=2, error_score="raise")
    assert search.fit(x).best_params_ == {"n_components": 2}
    limits = joblib.Parallel(2)(joblib.delayed(thread_limit)() for _ in range(2))
    assert max(limits) <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.parametrize("method", ["fork", "spawn"] if hasattr(os, "fork") else ["spawn"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_child_processes_get_the_same_bits(n_workers, method, expected):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(fingerprint).get(timeout=PATIENCE) == expected


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_a_kernel_midway_and_leaves_the_workers_usable(n_workers, expected):
    count = 300_000
    stack = np.broadcast_to(TABLE[:32, :32], (count, 32, 32))
    values = np.zeros((count, 32))
    no_vectors = np.empty((count, 0, 32))
    rotate_stack(stack[:1], values[:1].copy(), no_vectors[:1], LOWER_ONLY)  # Load the kernel.
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            rotate_stack(stack, values, no_vectors, LOWER_ONLY)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert 0 < values.any(axis=1).sum() < count
    assert fingerprint() == expected


@pytest.mark.slow
def test_under_gevent_the_workers_are_still_real_threads(expected):
    pytest.importorskip("gevent")
    code = "from gevent import monkey; monkey.patch_all()" + PRINT_FINGERPRINT
    assert output(python(code)) == hashlib.md5(expected).hexdigest()


def test_where_no_thread_can_be_started_the_caller_works_alone(expected):
    code = """
from linalg_pca.runtime import workers
workers.thread_limit = lambda: 4
workers._start_thread = lambda entry, worker: workers._NOT_STARTED
"""
    assert output(python(code + PRINT_FINGERPRINT)) == hashlib.md5(expected).hexdigest()


def test_a_workers_lock_is_held_whenever_it_could_be_released(n_workers):
    """Releasing an open lock is fatal from Python 3.15."""
    fingerprint()
    time.sleep(0.2)  # A worker that was woken takes its lock again.
    locks = words[workers.LOCK : workers.LOCK + n_workers].tolist()
    assert not any(workers._acquire_lock(lock, 0) for lock in locks)


def test_every_kernel_runs_in_a_small_stack():
    code = """
import threading
import numpy as np
import linalg_pca as lp
from linalg_pca.precompile.calls import CALLS
from tests.runtime.programs import TABLE, fingerprint

def everything():
    for name in "small eigh", "large eigh", "float64 tables", "sparse float64 tables by int32":
        CALLS[name]()
    fingerprint()
    lp.eigh(np.cov(TABLE[:700]))
    print("done")

threading.stack_size(256 * 1024)
everything()
thread = threading.Thread(target=everything)
thread.start()
thread.join()
"""
    assert output(python(code)).split() == ["done", "done"]


@pytest.mark.skipif(sys.platform != "linux", reason="others do not allow so small a stack")
@pytest.mark.slow
def test_our_threads_have_room_whatever_stack_size_the_program_sets(tmp_path):
    np.savetxt(tmp_path / "table.csv", np.tile(TABLE[:, :100], (5, 1)), delimiter=",")
    code = f"""
import threading
import numpy as np
import linalg_pca as lp

threading.stack_size(32768)
x = np.random.default_rng(0).standard_normal((50, 100, 100))
lp.eigh(x + x.mT)
lp.read_table({str(tmp_path / "table.csv")!r})
print(threading.stack_size())
"""
    assert output(python(code, OPENBLAS_NUM_THREADS="2")) == "32768"


FORK_DURING_FIRST_CALL = """
import os, sys, threading, time, warnings
import linalg_pca as lp

warnings.simplefilter("ignore")
job = lambda: lp.eigvalsh([[2, 1], [1, 2]])
thread = threading.Thread(target=job)
thread.start()
while {module!r} not in sys.modules:
    time.sleep(0.001)
if os.fork() == 0:
    print(job(), flush=True)
    os._exit(0)
os.wait()
"""


@needs_fork
def test_a_child_that_is_forked_while_another_thread_imports_does_not_hang():
    assert output(python(FORK_DURING_FIRST_CALL.format(module="numba"))) == "[1. 3.]"


@needs_fork
@pytest.mark.slow
def test_nor_does_one_that_is_forked_while_another_thread_compiles(tmp_path):
    code = FORK_DURING_FIRST_CALL.format(module="numba.cpython.randomimpl")
    assert output(python(code, NUMBA_CACHE_DIR=str(tmp_path))) == "[1. 3.]"
