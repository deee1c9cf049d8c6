"""The result of a case: its ratios, and the targets that they miss."""

from dataclasses import dataclass

from benchmarks.timing import Timing

#: The titles of the two records that are not rows.
MACHINE = "Machine"
FIRST_CALLS = "First calls"


@dataclass
class Row:
    section: str
    name: str
    target: float
    targets_against: dict[str, float]
    flops: float
    bytes_read: float
    most_bytes: float | None
    is_in_process: bool
    ours: Timing
    peers: list[Timing]

    @classmethod
    def of(cls, case, race, timings):
        return cls(
            case.section,
            case.name,
            case.target,
            case.targets_against,
            race.flops,
            race.bytes_read,
            race.most_bytes,
            race.is_in_process,
            timings[0],
            timings[1:],
        )

    @classmethod
    def from_record(cls, record):
        ours = Timing(**record["ours"])
        peers = [Timing(**peer) for peer in record["peers"]]
        return cls(**record | {"ours": ours, "peers": peers})

    @property
    def peer(self):
        """The fastest that is right, or that might have been if it had not been stopped."""
        candidates = [peer for peer in self.peers if not peer.is_wrong]
        return min(candidates, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self):
        return self.ratio_to(self.peer)

    def ratio_to(self, peer):
        return peer.seconds / self.ours.seconds

    def target_against(self, peer):
        """Return the target ratio against this peer, or 0 if there is none."""
        of_fastest = self.target if peer is self.peer else 0
        return max(of_fastest, self.targets_against.get(peer.caller, 0))

    def misses_against(self, peer):
        return not peer.is_wrong and self.ratio_to(peer) < self.target_against(peer)

    @property
    def misses_memory(self):
        return self.most_bytes is not None and (self.ours.peak_bytes or 0) > self.most_bytes

    @property
    def misses(self):
        return self.misses_memory or any(map(self.misses_against, self.peers))


def rows_in(records):
    return [Row.from_record(record) for record in records.values() if "ours" in record]


def failures_in(records):
    return {title: record["failure"] for title, record in records.items() if "failure" in record}
