"""The kernels compiled in other ways, and the package installed in other ways."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from linalg_pca.runtime.target import IS_X86, LEVELS

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
KERNEL_TESTS = [
    "fit/test_stack.py",
    "fit/test_mean_filling.py",
    "fit/test_incomplete_rows.py",
    "eigen",
    "products",
    "tables/passes",
    "tables/test_streams.py",
    "fit/test_pca.py",
    "fit/test_accuracy.py",
]
MODES = {
    "bounds checks": {"NUMBA_BOUNDSCHECK": "1"},
    "no AVX-512": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
    "no FMA": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}


def run(*command, cwd=ROOT, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize("mode", MODES)
def test_the_kernels_pass_in_another_compile_mode(mode):
    if mode == "no AVX-512" and not IS_X86:
        pytest.skip("needs an x86 processor")
    files = [f"tests/{name}" for name in KERNEL_TESTS]
    assert " passed" in run(sys.executable, "-m", "pytest", "-q", "-n", "2", *files, **MODES[mode])


def test_bounds_checks_catch_a_vector_that_overruns():
    code = """
import numpy as np, pytest
from linalg_pca.products.dense import multiply
with pytest.raises(IndexError):
    multiply(np.empty((2, 64))[:, ::2], np.ones((2, 2)), np.ones((2, 32)), 1.0, 0)
print("caught")
"""
    assert "caught" in run(sys.executable, "-c", code, **MODES["bounds checks"])


@pytest.fixture(scope="module")
def uv():
    return shutil.which("uv", path=Path(sys.executable).parent) or pytest.skip("needs uv")


def environment_with(uv, folder, *packages):
    """Return the Python of a new environment that holds these packages."""
    run(uv, "venv", "--python", sys.executable, folder / "env")
    run(uv, "pip", "install", "--python", folder / "env", *packages)
    return next(folder.glob("env/*/linalg-pca*")).with_stem("python")


@pytest.fixture(scope="module")
def wheel(uv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    all_levels = "1" if IS_X86 else "0"
    run(uv, "build", "--wheel", "--out-dir", folder, LINALG_PCA_ALL_LEVELS=all_levels)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_without_extras_runs_the_command_from_elsewhere(source, uv, wheel, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    python = environment_with(uv, tmp_path, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    command = python.with_stem("linalg-pca")
    settings = {"cwd": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "table.csv").write_text("height,mass\n1,2\n3,7\n4,5\n")
    assert "alcohol" in run(command, "demo", **settings)
    assert "height" in run(command, "fit", "table.csv", "--scores", "scores.parquet", **settings)
    assert "PC1" in run(command, "fit", "scores.parquet", **settings)
    assert "top_eigenpairs" in run(python, "-c", "import linalg_pca; help(linalg_pca)", **settings)
    assert any(tmp_path.glob("env/**/linalg_pca/py.typed"))
    assert not any(tmp_path.glob("env/**/site-packages/pyarrow"))
    assert not any(tmp_path.rglob("cache/*.nbc"))


RUN_THE_DOCS = """
import runpy, sys
from pathlib import Path
root = Path(sys.argv[1])
run_page = runpy.run_path(str(root / "docs" / "draw.py"))["run"]
for page in [root / "README.md", *sorted(root.glob("docs/**/*.md"))]:
    if page.name != "files.md":  # Its example needs a file of penguins.
        list(run_page(page))
runpy.run_path(str(root / "benchmarks" / "first_calls.py"), run_name="__main__")
"""
#: An AVX2 machine with every feature of its level.
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": LEVELS["x86-64-v3"]}


def test_from_a_wheel_no_example_in_the_docs_compiles_anything(uv, wheel, tmp_path):
    python = environment_with(uv, tmp_path, f"{wheel}[plot,testing,dask]", "pandas")
    cache = tmp_path / "cache"
    for machine in [{}, AVX2] if IS_X86 else [{}]:
        settings = {"MPLBACKEND": "agg", "NUMBA_CACHE_DIR": str(cache), **machine}
        run(python, "-c", RUN_THE_DOCS, ROOT, cwd=tmp_path, **settings)
        assert [file.name for file in cache.glob("*.nbc")] == []


def test_a_build_that_cannot_compile_still_gives_a_wheel(uv, tmp_path):
    ignore = shutil.ignore_patterns(".*", "__pycache__", "tests", "docs")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignore)
    (source / "linalg_pca" / "precompile" / "__main__.py").write_text("raise SystemExit(1)")
    run(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=source)
    with ZipFile(next(tmp_path.glob("*.whl"))) as built:
        assert "linalg_pca/runtime/jit.py" in built.namelist()
        assert not any(name.endswith(".nbc") for name in built.namelist())


@pytest.mark.parametrize("end", ["oldest", "newest"])
def test_both_ends_of_numbas_range_work(end, uv, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    allowed = next(line for line in project["dependencies"] if line.startswith("numba"))
    oldest = allowed.partition(",")[0].replace(">=", "==")
    packages = [oldest if end == "oldest" else allowed, "pytest", "hypothesis", "mpmath", "pandas"]
    python = environment_with(uv, tmp_path, "--editable", ROOT, *packages)
    tests = [
        "tests/runtime/test_workers.py",
        "tests/eigen/test_theorems.py",
        "tests/fit/test_pca.py",
    ]
    assert " passed" in run(python, "-m", "pytest", "-q", *tests)
