"""Compiling on first use, and the cache of compiled kernels."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

import linalg_pca as lp
from linalg_pca.runtime import sources
from tests.runtime.programs import SMALL_JOB, output, python, whole_output

#: Says, after the job, whether anything had to be compiled.
COUNTING = """
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    {job}
print("compiled" if compiled.buffer else "loaded")
"""
TINY_JOB = (
    "import numpy as np; from linalg_pca.products.vectors import mirror; "
    "a = np.triu(np.ones((2, 2))); mirror(a); print(a.sum())"
)


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "kernels")
    return shutil.copytree(Path(lp.__file__).parent, tmp_path / "linalg_pca", ignore=ignore)


def test_importing_loads_nothing_heavy_and_small_matrices_skip_the_large_path():
    loaded = "; import sys; print([m for m in {} if m in sys.modules])"
    assert output(python("import linalg_pca" + loaded.format(["numba", "numpy"]))) == "[]"
    unwanted = [import_module("linalg_pca.eigen.jacobi.preconditioned").__name__, "sklearn"]
    job = SMALL_JOB + "; lp.pca([[1, 2], [3, 5]])"
    assert output(python(job + loaded.format(unwanted))).endswith("[]")


@pytest.mark.parametrize(
    "line",
    [
        "from linalg_pca.eigen.reduction import cholesky",
        "from linalg_pca.eigen.reduction import (\n    secular,\n    cholesky,\n)",
        "from linalg_pca.eigen.reduction.cholesky import __doc__",
        "import linalg_pca.eigen.reduction.cholesky as cholesky",
    ],
)
def test_the_key_covers_a_module_however_it_is_imported(line, tmp_path, monkeypatch, request):
    name = f"kernels_{abs(hash(line))}"
    (tmp_path / f"{name}.py").write_text(line + "\n")
    monkeypatch.syspath_prepend(tmp_path)
    import_module(name)
    request.addfinalizer(lambda: sys.modules.pop(name))
    covered = sources.source_digests(name)
    assert {"linalg_pca.eigen.reduction.cholesky", "linalg_pca.products.dense"} <= set(covered)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + b"?" + b[-8:]])
@pytest.mark.slow
def test_a_damaged_file_is_compiled_again(damage, tmp_path):
    def run():
        return output(python(COUNTING.format(job=TINY_JOB), NUMBA_CACHE_DIR=str(tmp_path))).split()

    assert run() == ["4.0", "compiled"]
    (file,) = tmp_path.glob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [["4.0", "compiled"], ["4.0", "loaded"]]


@pytest.mark.slow
def test_kernels_compile_where_numbas_jit_is_disabled(tmp_path):
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    job = TINY_JOB + "; import numba; print(numba.config.DISABLE_JIT)"
    assert output(python(job, **settings)).split() == ["4.0", "1"]


@pytest.mark.slow
def test_the_package_runs_from_a_zip(package_copy, tmp_path):
    archive = shutil.make_archive(tmp_path / "bundle", "zip", tmp_path, "linalg_pca")
    shutil.rmtree(package_copy)
    job = TINY_JOB + "; import linalg_pca; print('bundle.zip' in linalg_pca.__file__)"
    settings = {"PYTHONPATH": archive, "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    assert output(python(job, tmp_path, **settings)).split() == ["4.0", "True"]


@pytest.mark.slow
def test_a_long_wait_is_explained_once_through_logging(tmp_path):
    job = "import logging; logging.basicConfig(); " + SMALL_JOB + "; lp.pca([[1, 2], [3, 5]])"
    first, second = (whole_output(python(job, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2))
    assert [line.startswith("WARNING:linalg_pca:") for line in first].count(True) == 1
    assert second == ["[1. 3.]"]


@pytest.mark.slow
def test_two_first_runs_at_once_leave_a_cache_that_a_changed_step_outdates(package_copy):
    def start():
        return python(COUNTING.format(job=SMALL_JOB), package_copy.parent)

    assert [output(run) for run in [start(), start()]] == ["[1. 3.]\ncompiled"] * 2
    assert output(start()) == "[1. 3.]\nloaded"
    step = package_copy / "eigen" / "jacobi" / "rotation.py"
    broken = step.read_text("utf-8").replace("return off * off >", "return 0.0 * off >")
    step.write_text(broken, "utf-8")
    assert output(start()) == "[2. 2.]\ncompiled"


@pytest.mark.skipif(sys.platform != "linux", reason="knows Linux's cache folder")
@pytest.mark.parametrize("has_home", [True, False])
@pytest.mark.slow
def test_a_read_only_install_works(package_copy, tmp_path, has_home):
    # A file where the cache folder would be stops even a superuser from writing.
    (package_copy / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    assert output(python(TINY_JOB, tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home))) == "4.0"
    assert any(tmp_path.rglob("*.nbc")) == has_home


@pytest.mark.slow
def test_the_command_fills_the_cache(tmp_path):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = "from linalg_pca.cli import main; assert main(['compile']) == 0"
    assert str(tmp_path) in output(python(command, **settings))
    job = "from tests.runtime.programs import fingerprint; fingerprint()"
    assert output(python(COUNTING.format(job=job), **settings)) == "loaded"
