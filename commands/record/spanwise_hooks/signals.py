"""Keeps a signal from ending the program before its trace is written."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# On SIGINT Python runs its exit handlers anyway.
FATAL = [signal.SIGTERM, signal.SIGHUP]


class LastWords:
    """Calls `save` before a signal that the program does not handle ends it."""

    def __init__(self, save: Callable[[], None]) -> None:
        self.save = save

    def install(self) -> None:
        for number in FATAL:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, self)

    def handles(self, number: int) -> bool:
        return signal.getsignal(number) is self

    def remove(self) -> None:
        for number in FATAL:
            if self.handles(number):
                signal.signal(number, signal.SIG_DFL)

    def __call__(self, number: int, _frame: object) -> None:
        # A framework's handler may call the one that it replaced, and means to go on.
        if self.handles(number):
            self.save()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


@contextmanager
def postponed() -> Iterator[None]:
    arrived: list[int] = []
    # Python cannot put back a handler that was set from C.
    numbers = [number for number in [signal.SIGINT, *FATAL] if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda came, _: arrived.append(came)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for came in arrived:
            signal.raise_signal(came)
