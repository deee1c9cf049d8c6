"""One compiling process. Each line of its input names some calls, or a compiled kernel's file."""

import logging
import sys
from pathlib import Path

from linalg_pca.precompile.calls import CALLS
from linalg_pca.runtime.cache import kernel_in
from linalg_pca.runtime.linking import load_kernels

if __name__ == "__main__":
    logging.getLogger("linalg_pca").setLevel(logging.ERROR)
    for line in sys.stdin:
        job = line.rstrip("\n")
        if job in CALLS:
            CALLS[job]()
        else:
            load_kernels([kernel_in(Path(job))])
        print("done", flush=True)
