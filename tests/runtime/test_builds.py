"""The kernels compiled in other ways, and the package installed in other ways."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
KERNEL_TESTS = [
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
    if mode == "no AVX-512" and platform.machine().lower() not in ("x86_64", "amd64"):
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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_from_elsewhere(source, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent) or pytest.skip("needs uv")
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path)
    elif not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    target = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run(uv, "venv", "--python", sys.executable, tmp_path / "env")
    run(uv, "pip", "install", "--python", tmp_path / "env", target)
    command = next(tmp_path.glob("env/*/linalg-pca*"))
    assert "alcohol" in run(command, "demo", cwd=tmp_path)
    python = command.with_stem("python")
    assert "top_eigenpairs" in run(
        python, "-c", "import linalg_pca; help(linalg_pca)", cwd=tmp_path
    )
    assert any(tmp_path.glob("env/**/linalg_pca/py.typed"))
