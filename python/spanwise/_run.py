"""One run, and the questions about it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal

from . import _native
from ._keywords import OPTION_KEYWORDS, SELECTION_KEYWORDS, Options, Path, Selection, checked, flags_of, paths_in
from ._notes import Note, warn_of
from ._results import QueryResult, Report, Result, Table
from ._view import View

if TYPE_CHECKING:
    from typing_extensions import Unpack

Top = int | Literal["all"] | None
Rate = float | str | None
By = Literal[
    "name", "kind", "stack", "rank", "track", "device", "step", "counter", "instruction", "source", "wave", "op",
    "class", "module", "collective", "memory",
]  # fmt: skip


def open(*paths: Path | Iterable[Path], jobs: int | None = None, **options: Unpack[Options]) -> Run:
    """Opens profiles, folders, archives or snapshots as one run.

    The keywords are the command's flags, with _ for -. They hold for every question about the run.

    Args:
        paths: Paths, or lists of them.
        from_, to: The time window, as text with a unit such as "1.5s", or as whole nanoseconds.
        within: The window of a named span. "ProfilerStep*:1" is the second of that name.
        follow_launches: With `within`, take the device work that the span launched, whenever that ran.
        rank: The ranks to keep, such as 0, [0, 2] or "0-3,7".
        kind: The kinds of span to show, such as "kernel" or ["op", "range"].
        match: A regular expression for the names to show.
        raw_names: Keep names as recorded, with their step numbers and ids.
        rename: Regular expressions with their replacements, such as {r"layer\\d+": "layer"}. A replacement may
            refer to a group as \\1 or as ${1}.
        redact: Leave out what is hidden or renamed, host names and folders, for output that is shared.
        call_threshold: Drop Legion's calls that are shorter than this many microseconds.
        step: The name of the span that is one step.
        collective: The names of spans in which ranks meet.
        communication: A regular expression for device work that is communication.
        strict: Fail on damaged input instead of working around it.
        no_cache: Neither read nor write the cache.
        dispatch: Which of several ROCm thread traces to open.
        message_threshold, message_percentage: When Legion's messages count as slow.
        jobs: The most threads to use. There is one for each core by default.

    Raises:
        DataError: An input is missing or cannot be read.
        UsageError: A keyword's value is wrong, or fits nothing in the run.
    """
    given = checked(options, OPTION_KEYWORDS)
    inputs = [path for group in paths for path in paths_in(group)]
    selection = {name: value for name, value in given.items() if name in SELECTION_KEYWORDS}
    return Run(_native.Run(inputs, flags_of(**given), jobs), inputs, selection, set())


class Run:
    """One run of a program, with all its ranks on one clock. `spanwise.open` makes it.

    Every question also takes the keywords that select, which hold for that question alone. `top` keeps the
    first so many rows. Each note is warned of once for a run, and each result has all its notes in `to_dict()`.
    """

    __module__ = "spanwise"

    def __init__(self, run: _native.Run, paths: list[str], selection: dict[str, object], told: set[Note]) -> None:
        self._run = run
        self._paths = paths
        self._selection = selection
        self._told = told
        # A selection rewords the notes of its run, since they may not quote what lies outside it.
        codes = {code for code, _, _ in told.copy()}
        told.update([note for note in run.warnings() if note[0] in codes])
        self._tell(run.warnings())

    def __repr__(self) -> str:
        if self._selection.get("redact"):
            return "<spanwise.Run, redacted>"
        keywords = [f"{name}={value!r}" for name, value in self._selection.items()]
        return f"spanwise.open({', '.join([*map(repr, self._paths), *keywords])})"

    def _tell(self, notes: list[Note]) -> None:
        warn_of(note for note in notes if note not in self._told)
        self._told.update(notes)

    def _report(self, answer: _native.Answer) -> Report:
        self._tell(answer.warnings())
        return Report(answer)

    def _with(self, selection: Selection) -> _native.Run:
        return self.select(**selection)._run if selection else self._run

    def select(self, **selection: Unpack[Selection]) -> Run:
        """The same run with these keywords in place of its own of the same names. `None` removes one.

        Nothing is read again.
        """
        merged = self._selection | checked(selection, SELECTION_KEYWORDS)
        return Run(self._run.reselect(flags_of(**merged)), self._paths, merged, self._told)

    def explain(
        self, *, peak_flops: Rate = None, peak_bandwidth: Rate = None, top: Top = None, **selection: Unpack[Selection]
    ) -> Report:
        """What bounds the run, and what to do about it. Each row is a finding, with what fixing it would gain.

        Args:
            peak_flops, peak_bandwidth: The GPU's peaks, such as "989T" and "3350G", in place of the published ones.
        """
        flags = flags_of(peak_flops=peak_flops, peak_bandwidth=peak_bandwidth, top=top)
        return self._report(self._with(selection).explain(flags))

    def summarize(
        self,
        by: By = "name",
        *,
        sort: Literal["gpu", "exclusive"] | None = None,
        peak_flops: Rate = None,
        peak_bandwidth: Rate = None,
        top: Top = None,
        **selection: Unpack[Selection],
    ) -> Report:
        """Where the time went.

        Args:
            by: What a row is, such as "name", "op", "module", "rank" or "step".
            sort: What orders the rows, in place of the view's own order.
            peak_flops, peak_bandwidth: The GPU's peaks, such as "989T" and "3350G", in place of the published ones.
        """
        flags = flags_of(by=by, sort=sort, peak_flops=peak_flops, peak_bandwidth=peak_bandwidth, top=top)
        return self._report(self._with(selection).summarize(flags))

    def critical_path(
        self,
        *,
        what_if: Mapping[str, float] | None = None,
        to_span: str | None = None,
        top: Top = None,
        **selection: Unpack[Selection],
    ) -> Report:
        """What the run was waiting for. Each row is a name on the path, with what speeding it up would gain.

        Args:
            what_if: Predict the length with each name's own time scaled by its factor, such as {"gemm": 0.5}.
            to_span: End the path with this span, such as "solve:3", to see what held that up.
        """
        return self._report(self._with(selection).critical_path(flags_of(what_if=what_if, to_span=to_span, top=top)))

    def info(self, *, top: Top = None, **selection: Unpack[Selection]) -> Report:
        """What the run holds: its ranks, devices and sizes."""
        return self._report(self._with(selection).info(flags_of(top=top)))

    def query(self, sql: str, **selection: Unpack[Selection]) -> Result:
        """Runs one SELECT statement in SQLite's dialect over the run's `tables`, and holds all its rows."""
        return QueryResult(self._with(selection).query(sql))

    @property
    def tables(self) -> dict[str, list[str]]:
        """The names of the tables, each with the names of its columns."""
        return dict(self._run.tables())

    def table(
        self,
        name: str = "spans",
        *,
        columns: Iterable[str] | None = None,
        args: bool = True,
        **selection: Unpack[Selection],
    ) -> Table:
        """A whole table, such as "spans", "edges" or "counters". It reaches a data frame much faster than a query.

        Args:
            columns: The columns to give, in place of all.
            args: Whether to give the column `args`, which takes most of the time and the memory.
        """
        chosen = self.tables.get(name) if columns is None else [columns] if isinstance(columns, str) else columns
        kept = None if chosen is None else [column for column in chosen if args or column != "args"]
        return Table(self._with(selection), name, kept)

    def view(
        self,
        *,
        height: int = 720,
        embed: bool | None = None,
        peak_flops: Rate = None,
        peak_bandwidth: Rate = None,
        **selection: Unpack[Selection],
    ) -> View:
        """The viewer, with the diagnosis, the timeline and the tables.

        Args:
            height: That of its frame, in pixels.
            embed: Whether its data goes into the notebook, so that it works on any server and in the saved file.
                Otherwise the kernel serves it on loopback. By default, up to 16 MiB of data is embedded.
            peak_flops, peak_bandwidth: The GPU's peaks, such as "989T" and "3350G", in place of the published ones.
        """
        site = self._with(selection).site(flags_of(peak_flops=peak_flops, peak_bandwidth=peak_bandwidth))
        return View(site, height, embed)
