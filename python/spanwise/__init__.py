"""Says what holds up a parallel or GPU program, and what a fix would gain.

    import polars, spanwise

    run = spanwise.open("ranks/", within="ProfilerStep*:1")
    run.explain()                               # what bounds the run, and what to do about it
    polars.DataFrame(run.summarize(by="op"))    # any result or table, as a data frame
    spanwise.diff("old.json", "new.json", fail_above=0.05)

Each question gives the same answer as the `spanwise` command, and shares its cache.
"""

from ._compare import diff, history
from ._errors import DataError, Error, UsageError
from ._native import VERSION as _VERSION
from ._notes import DamageWarning, NoteWarning
from ._results import Comparison, Report, Result, Table
from ._run import Run, open
from ._view import View

__version__: str = _VERSION

__all__ = [
    "Comparison",
    "DamageWarning",
    "DataError",
    "Error",
    "NoteWarning",
    "Report",
    "Result",
    "Run",
    "Table",
    "UsageError",
    "View",
    "diff",
    "history",
    "open",
]
