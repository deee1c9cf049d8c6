"""Jobs that use every part of the runtime, and other processes to run them in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import linalg_pca as lp

ROOT = Path(__file__).parents[2]
TABLE = np.random.default_rng(0).standard_normal((3000, 200))
SMALL_JOB = "import linalg_pca as lp; print(lp.eigvalsh([[2, 1], [1, 2]]))"
#: Long enough to compile on a slow machine. Only a hang reaches it.
PATIENCE = 240


def fingerprint(_=None):
    top = lp.top_eigenpairs(TABLE[:200] + TABLE[:200].T, 3)
    return lp.pca(TABLE).axes.tobytes() + top.eigenvectors.tobytes()


def python(code, cwd=ROOT, executable=sys.executable, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [executable, "-c", code]
    return subprocess.Popen(command, cwd=cwd, env=os.environ | environment, text=True, **pipes)


def output(process):
    """Return what a process printed, without the notice that it was compiling."""
    return "\n".join(line for line in whole_output(process) if "is compiling" not in line)


def whole_output(process):
    try:
        text = process.communicate(timeout=PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == 0, text
    return text.strip().splitlines()


def run(*command, cwd=ROOT, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
    return done.stdout


def uv(*arguments, **settings):
    program = shutil.which("uv", path=Path(sys.executable).parent) or pytest.skip("needs uv")
    return run(program, *arguments, **settings)


def environment_with(folder, *packages):
    """Return the Python of a new environment that holds these packages."""
    uv("venv", "--python", sys.executable, folder / "env")
    uv("pip", "install", "--python", folder / "env", *packages)
    return folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
