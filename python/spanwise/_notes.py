"""The notes that the command shows beside an answer, as warnings."""

import os
import sys
import warnings
from collections.abc import Iterable
from types import FrameType

# Its code, its words, and whether it tells of damage.
Note = tuple[str, str, bool]


class NoteWarning(UserWarning):
    """Something that an answer cannot tell, or that it assumed. `code` is the note's stable code."""

    __module__ = "spanwise"
    code: str = ""


class DamageWarning(NoteWarning):
    """An input is damaged, and reading worked around that."""

    __module__ = "spanwise"


def warn_of(notes: Iterable[Note]) -> None:
    for code, words, is_damage in notes:
        warning = DamageWarning(words) if is_damage else NoteWarning(words)
        warning.code = code
        warnings.warn(warning, stacklevel=_levels_to_caller())


def _levels_to_caller() -> int:
    """A warning is to point at the user's own line, however deep in this package it arose."""
    package = os.path.dirname(__file__)
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and os.path.dirname(frame.f_code.co_filename) == package:
        level, frame = level + 1, frame.f_back
    return level
