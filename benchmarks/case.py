"""What a row of the scoreboard is."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
#: Public matrices and tables. Their cases are left out where it is absent.
CORPUS = ROOT.parent / "shared" / "corpus"
QUICK = "LINALG_PCA_QUICK" in os.environ
OURS = "linalg_pca"
TOLERANCE = 1e-9
#: The section whose ratios are to another call of ours, and not to a peer.
BESIDE_OURSELVES = "Gaps, beside our own call on complete input"


@dataclass
class Race:
    """Calls that do the same job, by name, and the error of what any of them returns.

    Ours comes first, and then the peer that is likely to be fastest.
    """

    calls: dict[str, Callable]
    error: Callable
    #: Peers that loop in Python, so that they can be stopped once they have lost.
    stoppable: tuple[str, ...] = ()
    #: For peers that return something else than we do.
    peer_error: Callable | None = None
    #: What the job cannot avoid, for the machine's limit.
    flops: float = 0
    bytes_read: float = 0
    #: A target for the memory that our call takes.
    most_bytes: float | None = None
    #: False if the calls start a process, whose memory is not measured.
    is_in_process: bool = True


@dataclass
class Case:
    section: str
    name: str
    prepare: Callable[[], Race]
    #: The least ratio to the fastest peer that is right.
    target: float = 1
    #: The least ratios to particular peers, whether or not they are the fastest.
    targets_against: dict[str, float] = field(default_factory=dict)
    #: A call is right if its error is at most this.
    tolerance: float = TOLERANCE
    #: A looser one, for peers that work in float32.
    peer_tolerance: float | None = None
    #: Also run on one thread, and without AVX-512.
    in_every_mode: bool = False

    @property
    def title(self):
        return f"{self.section}: {self.name}"


def size(full, quick):
    return min(full, quick) if QUICK else full


def random(seed=0):
    return np.random.default_rng(seed)
