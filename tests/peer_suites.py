"""Running a peer's own installed tests, with a plugin that swaps our function in."""

import os
import subprocess
import sys
from pathlib import Path


def run_swapped(plugin, arguments, folder, **environment):
    """Return what pytest printed. The plugin marks the tests that must fail, and no other may."""
    options = ["-q", "--tb=short", "-p", plugin, "-p", "no:cacheprovider"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), **environment},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout
