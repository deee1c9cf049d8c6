"""Life inside other people's programs: threads, processes, signals and caches."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import linalg_pca as lp
from linalg_pca.eigen.check_symmetric import LOWER_ONLY
from linalg_pca.eigen.jacobi.stacks import rotate_stack
from linalg_pca.runtime.parallel import follow_thread_limit, thread_limit

TABLE = np.random.default_rng(0).standard_normal((3000, 200))
SMALL_JOB = "import linalg_pca as lp; print(lp.eigvalsh([[2, 1], [1, 2]]))"


def fingerprint(_=None):
    top = lp.top_eigenpairs(TABLE[:200] + TABLE[:200].T, 3)
    return lp.pca(TABLE).axes.tobytes() + top.eigenvectors.tobytes()


def python(code, cwd=None, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate()[0].strip()
    assert process.returncode == 0
    return text


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(lp.__file__).parent, tmp_path / "linalg_pca", ignore=ignore)


def test_callers_in_many_threads_get_the_same_bits_and_share_one_set_of_helpers():
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fingerprint, range(16))) == {fingerprint()}
    helpers = [t for t in threading.enumerate() if t.name.startswith("linalg_pca")]
    assert len(helpers) == thread_limit() - 1


def test_one_thread_gives_the_same_bits_and_no_setting_changes():
    before, expected = (threadpool_info(), np.geterr(), dict(os.environ)), fingerprint()
    with threadpool_limits(1):
        assert (thread_limit(), fingerprint()) == (1, expected)
    assert (threadpool_info(), np.geterr(), dict(os.environ)) == before


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_a_thread_limit_in_the_environment_is_respected(variable):
    code = "import threading, numpy, linalg_pca as lp; lp.eigh(numpy.ones((9999, 4, 4)))"
    assert output(python(code + "; print(threading.active_count())", **{variable: "1"})) == "1"


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_child_processes_get_the_same_bits(method):
    expected = fingerprint()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(fingerprint).get(timeout=200) == expected


def test_joblibs_workers_do_not_oversubscribe():
    x = TABLE[:300, :6] * [9, 9, 1, 1, 1, 1]
    search = GridSearchCV(lp.PCA(), {"n_components": [1, 2]}, n_jobs=2, error_score="raise")
    assert search.fit(x).best_params_ == {"n_components": 2}
    limits = joblib.Parallel(2)(joblib.delayed(thread_limit)() for _ in range(2))
    assert max(limits) <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_a_kernel_midway_and_leaves_the_threads_usable():
    expected, count = fingerprint(), 300_000
    stack = np.broadcast_to(TABLE[:32, :32], (count, 32, 32))
    values, previous = (
        np.zeros((count, 32)),
        signal.signal(signal.SIGALRM, signal.default_int_handler),
    )
    try:
        follow_thread_limit(np.inf)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            rotate_stack(stack, values, np.empty((count, 0, 32)), LOWER_ONLY)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert 0 < values.any(axis=1).sum() < count
    assert fingerprint() == expected


def test_importing_loads_nothing_heavy_and_small_matrices_skip_the_large_path():
    loaded = "; import sys; print([m for m in {} if m in sys.modules])"
    assert output(python("import linalg_pca" + loaded.format(["numba", "numpy"]))) == "[]"
    unwanted = ["linalg_pca.eigen.jacobi.preconditioned", "sklearn"]
    assert output(
        python(SMALL_JOB + "; lp.pca([[1, 2], [3, 5]])" + loaded.format(unwanted))
    ).endswith("[]")


@pytest.mark.slow
def test_two_first_runs_at_once_leave_a_cache_that_a_changed_helper_outdates(package_copy):
    code = (
        "from linalg_pca.runtime.jit import announcing\n"
        f"with announcing(lambda: print('compiling')): {SMALL_JOB}"
    )
    first_runs = [python(code, package_copy.parent) for _ in range(2)]
    assert [output(run) for run in first_runs] == ["compiling\n[1. 3.]"] * 2
    assert output(python(code, package_copy.parent)) == "[1. 3.]"
    helper = package_copy / "eigen" / "jacobi" / "rotation.py"
    helper.write_text(
        helper.read_text("utf-8").replace("return off * off >", "return 0.0 * off >"), "utf-8"
    )
    assert output(python(code, package_copy.parent)) == "compiling\n[2. 2.]"


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_works(package_copy, tmp_path, has_home):
    # A file where each cache folder would be stops even a superuser from writing.
    for folder in [package_copy, *filter(Path.is_dir, package_copy.rglob("*"))]:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    assert (
        output(python(SMALL_JOB, tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home))) == "[1. 3.]"
    )
    assert any(tmp_path.rglob("*.nbc")) == has_home
