"""One compiling process. It reads a job from each line of its input, and replies with a line."""

import logging
import sys

from linalg_pca.precompile import run_job

if __name__ == "__main__":
    logging.getLogger("linalg_pca").setLevel(logging.ERROR)
    for line in sys.stdin:
        print(run_job(line.rstrip("\n")), flush=True)
