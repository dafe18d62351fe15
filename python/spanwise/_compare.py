"""The questions about many runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from . import _native
from ._keywords import OPTION_KEYWORDS, Options, Path, checked, flags_of, is_one_path, paths_in
from ._notes import warn_of
from ._results import Comparison, Report
from ._run import Run, Top

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A number such as 0.05, or text such as "5%".
Share = float | str | None
By = Literal["name", "kind", "rank", "stack", "source", "op", "class", "module"]


def diff(
    base: Path | Iterable[Path],
    head: Path | Iterable[Path],
    *,
    fail_above: Share = None,
    fail_inconclusive: bool = False,
    min_share: Share = None,
    by: By = "name",
    per: str | None = None,
    normalize: bool = False,
    paired: bool = False,
    critical_path: bool = False,
    sort_by: Literal["delta", "inclusive", "exclusive"] | None = None,
    source_time_units_per_second: int | None = None,
    top: Top = None,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Compares an old program with a new one, tells a regression from noise, and says why.

    A gate that fails raises nothing: the result's `exit_code` is 1. The other keywords are those of `spanwise.open`.

    Args:
        base, head: The path of a run or of a folder of repeats, or a list with the path of each repeat.
        fail_above: Fail if the run or a row is slower by more than this with confidence, such as 0.05 or "5%".
        fail_inconclusive: Let `exit_code` be 4 if the verdict is inconclusive.
        min_share: Rows with less of the time do not count for the verdict. It is 1% by default.
        by: What a row is.
        per: Divide by the number of spans of this name, for captures of different length.
        normalize: Judge each row against the shift that all rows share, for machines whose speed varies.
        paired: Each run of `head` was recorded right after its counterpart in `base`.
        critical_path: Also compare the critical paths, to see which changes cost wall time.
        sort_by: What orders the rows. It is the size of the change by default.
        source_time_units_per_second: For databases whose times are not nanoseconds.
    """
    flags = flags_of(
        fail_above=fail_above,
        fail_inconclusive=fail_inconclusive,
        min_share=min_share,
        by=by,
        per=per,
        normalize=normalize,
        paired=paired,
        critical_path=critical_path,
        sort_by=sort_by,
        source_time_units_per_second=source_time_units_per_second,
        top=top,
        **checked(options, OPTION_KEYWORDS),
    )
    answer = _native.diff([(_paths(side), not is_one_path(side)) for side in (base, head)], flags, jobs)
    warn_of(answer.warnings())
    return Comparison(answer)


def history(
    points: Iterable[Path],
    *,
    min_share: Share = None,
    min_change: Share = None,
    by: By = "name",
    per: str | None = None,
    normalize: bool = False,
    top: Top = None,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Follows many runs in order, and finds when each name stepped and whether it creeps.

    The other keywords are those of `spanwise.diff`.

    Args:
        points: The oldest first. Each is the path of a run, or of a folder of repeats.
        min_change: Smaller changes are not reported. It is 3% by default.
    """
    flags = flags_of(
        min_share=min_share,
        min_change=min_change,
        by=by,
        per=per,
        normalize=normalize,
        top=top,
        **checked(options, OPTION_KEYWORDS),
    )
    answer = _native.history(_paths(points), flags, jobs)
    warn_of(answer.warnings())
    return Report(answer)


def _paths(given: Path | Iterable[Path]) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not is_one_path(given) else [given]
    if any(isinstance(item, Run) for item in items):
        raise TypeError("give paths and not opened runs, since all runs must be selected alike; they are in the cache")
    return [path for item in items for path in paths_in(item)]
