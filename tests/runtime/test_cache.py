"""Compiling on first use, and the cache of compiled kernels."""

import compileall
import json
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

import linalg_pca as lp
from linalg_pca.runtime.cache import TOOLCHAIN, source_digests
from linalg_pca.runtime.target import IS_X86, LEVELS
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
COMPILE_COMMAND = "from linalg_pca.cli import main; print(main(['compile']))"
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's permissions and limits")


def tiny_job(*arguments, **settings):
    """Return whether a new process "compiled" or "loaded" the kernel of a tiny job."""
    total, verdict = output(python(COUNTING.format(job=TINY_JOB), *arguments, **settings)).split()
    assert total == "4.0"
    return verdict


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__", "kernels")
    return shutil.copytree(Path(lp.__file__).parent, tmp_path / "linalg_pca", ignore=ignore)


def test_importing_loads_nothing_heavy_and_small_matrices_skip_the_large_path():
    loaded = "; import sys; print([m for m in {} if m in sys.modules])"
    assert output(python("import linalg_pca" + loaded.format(["numba", "numpy"]))) == "[]"
    unwanted = [import_module("linalg_pca.eigen.preconditioned.solve").__name__, "sklearn"]
    job = SMALL_JOB + "; lp.pca([[1, 2], [3, 5]])"
    assert output(python(job + loaded.format(unwanted))).endswith("[]")


@pytest.mark.parametrize(
    "line",
    [
        "from linalg_pca.products import gram",
        "from linalg_pca.products import (\n    bands,\n    gram,\n)",
        "from linalg_pca.products.gram import __doc__",
        "import linalg_pca.products.gram as gram",
    ],
)
def test_the_key_covers_a_module_however_it_is_imported(line, tmp_path, monkeypatch, request):
    name = f"kernels_{abs(hash(line))}"
    (tmp_path / f"{name}.py").write_text(line + "\n")
    monkeypatch.syspath_prepend(tmp_path)
    import_module(name)
    request.addfinalizer(lambda: sys.modules.pop(name))
    covered = source_digests(name)
    assert {"linalg_pca.products.gram", "linalg_pca.products.dense"} <= set(covered)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + b"?" + b[-8:]])
@pytest.mark.slow
def test_a_damaged_file_is_compiled_again(damage, tmp_path):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert tiny_job(**settings) == "compiled"
    (file,) = tmp_path.glob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [tiny_job(**settings), tiny_job(**settings)] == ["compiled", "loaded"]


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only a superuser can change a file's owner")
    os.chown(path, 12345, -1)


EXPOSURES = {
    "a folder that all may write to": lambda file: file.parent.chmod(0o1777),
    "a folder that a group may write to": lambda file: file.parent.chmod(0o775),
    "another user's folder": lambda file: give_away(file.parent),
    "a file that all may write to": lambda file: file.chmod(0o666),
    "another user's file": give_away,
}


@needs_posix
@pytest.mark.parametrize("exposure", EXPOSURES)
@pytest.mark.slow
def test_a_kernel_that_others_could_have_written_is_not_loaded(exposure, package_copy, tmp_path):
    package_copy.chmod(0o755)
    cache = tmp_path / "cache"
    settings = {"cwd": tmp_path, "NUMBA_CACHE_DIR": str(cache)}
    tiny_job(**settings)
    (file,) = cache.glob("*.nbc")
    EXPOSURES[exposure](file)
    assert [tiny_job(**settings), tiny_job(**settings)] == ["compiled", "loaded"]


@needs_posix
@pytest.mark.slow
def test_a_generous_umask_does_not_spoil_the_cache(tmp_path):
    code = "import os; os.umask(0)" + COUNTING.format(job=TINY_JOB)
    outputs = [output(python(code, NUMBA_CACHE_DIR=str(tmp_path / "cache"))) for _ in range(2)]
    assert outputs == ["4.0\ncompiled", "4.0\nloaded"]


@pytest.mark.slow
def test_bytecode_alone_runs_and_a_changed_module_outdates_its_cache(package_copy, tmp_path):
    imported = package_copy / "runtime" / "simd.py"
    changed = imported.read_text("utf-8") + "CHANGED = True\n"

    def keep_only_bytecode():
        compileall.compile_dir(package_copy, quiet=1, legacy=True)
        for source in package_copy.rglob("*.py"):
            source.unlink()

    keep_only_bytecode()
    assert [tiny_job(tmp_path), tiny_job(tmp_path)] == ["compiled", "loaded"]
    imported.write_text(changed, "utf-8")
    keep_only_bytecode()
    assert tiny_job(tmp_path) == "compiled"


@pytest.mark.skipif(not IS_X86, reason="needs an x86 processor")
@pytest.mark.parametrize("masked", ["", "bmi", "fma", "popcnt"])
@pytest.mark.slow
def test_a_level_is_accepted_only_with_the_features_of_the_levels_below(masked):
    features = LEVELS["x86-64-v4"].replace(f"+{masked},", f"-{masked},")
    code = "from linalg_pca.runtime.target import PORTABLE_TARGETS; print(len(PORTABLE_TARGETS))"
    assert output(python(code, NUMBA_CPU_FEATURES=features)) == ("0" if masked else "1")


@pytest.mark.slow
def test_the_notice_says_how_the_wheels_kernels_differ_from_this_machine(package_copy, tmp_path):
    record = {"toolchain": TOOLCHAIN | {"LLVM": "9"}, "processors": ["pentium"]}
    (package_copy / "kernels").mkdir()
    (package_copy / "kernels" / "build.json").write_text(json.dumps(record))
    notice = whole_output(python(SMALL_JOB, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")))[0]
    assert f"built with LLVM 9, but this process has LLVM {TOOLCHAIN['LLVM']}." in notice
    assert "are for pentium" in notice
    assert "`linalg-pca compile`" in notice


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
    assert output(python(COMPILE_COMMAND, **settings)).endswith(f"{tmp_path}.\n0")
    job = "from tests.runtime.programs import fingerprint; fingerprint()"
    assert output(python(COUNTING.format(job=job), **settings)) == "loaded"


@needs_posix
@pytest.mark.parametrize("room", [0, 1000], ids=["no file fits", "no kernel fits"])
@pytest.mark.slow
def test_the_command_fails_where_it_cannot_save(room, tmp_path):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room})); "
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    *_, error, status = whole_output(python(limit + COMPILE_COMMAND, **settings))
    assert error.startswith("Error: ")
    assert "NUMBA_CACHE_DIR" in error
    assert status == "1"
