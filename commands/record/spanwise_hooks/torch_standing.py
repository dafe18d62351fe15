"""How strong a process's claim is to be a rank of the run.

Launchers and helpers import PyTorch too, and only at the end is it plain which processes did the work. So each puts
its trace into a folder whose name is its place in line, and `torch.rs` takes the first folder.
"""

from __future__ import annotations

import os

from . import RECORDING

# For each ancestor that has imported PyTorch, its RANK and a comma.
LINEAGE = "SPANWISE_TORCH_LINEAGE"
# Among equals that are in no process group, a process comes before its descendants.
IN_GROUP, TRAINS, COMPUTES = 0, 1000, 2000


class Standing:
    def __init__(self) -> None:
        lineage, rank = os.environ.get(LINEAGE, ""), os.environ.get("RANK", "")
        os.environ[LINEAGE] = f"{lineage}{rank},"
        ancestors = lineage.split(",")[:-1]
        self.depth = len(ancestors)
        # A launcher gives its ranks a RANK of their own.
        self.is_helper = ancestors[-1:] == [rank]
        self.place = COMPUTES + self.depth
        # Two hosts can have the same pid.
        self.name = f"process-{os.getpid()}-{os.urandom(2).hex()}.json"

    def join(self, rank: int) -> None:
        self.name = f"rank-{rank}-{os.getpid()}.json"
        self.advance(IN_GROUP)

    def train(self) -> None:
        self.advance(TRAINS + self.depth)

    def advance(self, place: int) -> None:
        if place < self.place:
            self.place = place
            # The folder holds the place even if this process is killed.
            self.trace_path()

    def is_proven(self) -> bool:
        return self.place < COMPUTES

    def draft_path(self) -> str:
        return os.path.join(RECORDING, ".torch", self.name)

    def trace_path(self) -> str:
        folder = os.path.join(RECORDING, ".torch", str(self.place))
        os.makedirs(folder, exist_ok=True)
        return os.path.join(folder, self.name)
