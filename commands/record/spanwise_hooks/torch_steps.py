"""Where the steps of a training end."""

from __future__ import annotations

import json
import mmap
import weakref


class Pacer:
    """Tells which calls of `Optimizer.step` end a step. Of several optimizers that take turns, one sets the pace."""

    def __init__(self) -> None:
        self.open_calls = 0
        self.leader: weakref.ref[object] | None = None
        self.stepped_since_leader: set[int] = set()

    def enter(self) -> None:
        self.open_calls += 1

    def leave(self, optimizer: object, has_stepped: bool) -> bool:
        self.open_calls -= 1
        # One optimizer may wrap another.
        if self.open_calls > 0 or not has_stepped:
            return False
        leader = self.leader() if self.leader else None
        # One that steps twice while the leader rests takes over.
        if leader is None or leader is optimizer or id(optimizer) in self.stepped_since_leader:
            self.leader = weakref.ref(optimizer)
            self.stepped_since_leader.clear()
            return True
        self.stepped_since_leader.add(id(optimizer))
        return False


def step_name(number: int) -> str:
    return f"ProfilerStep#{number}"


def erase_step(trace: mmap.mmap, number: int) -> None:
    """Blanks out the span of a step that never ended, such as the one that opens after the last.

    The profiler cannot take a span back, and the trace is too large to parse here.
    """
    longest_event = 1 << 14
    name = json.dumps(step_name(number)).encode()
    start = len(trace)
    while (found := trace.rfind(name, 0, start)) >= 0:
        start = trace.rfind(b"{", 0, found)
        _, length = json.JSONDecoder().raw_decode(trace[start : start + longest_event].decode("latin-1"))
        # The profiler's own closing events follow, so there is a comma.
        end = trace.find(b",", start + length) + 1
        trace[start:end] = b" " * (end - start)
