"""What questions give: rows for data frames, the command's JSON, and a table to look at."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from . import _native

# How many rows of a query or a table are shown.
_ROWS_SHOWN = 20


class Result(ABC):
    """The answer to any question.

    Its rows go to Polars, pandas, DuckDB and pyarrow through Arrow's PyCapsule interface, as in
    `polars.DataFrame(result)`. Iterating gives each row as a dictionary. A notebook shows it as a table.
    """

    __module__ = "spanwise"

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`. Its `rows` are the rows, and its `notes` all notes."""

    @abstractmethod
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """A new stream of the rows, in batches. They keep their own schema, whatever is requested."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @abstractmethod
    def _repr_html_(self) -> str: ...

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.to_dict()["rows"]
        return iter(rows)


class Report(Result):
    """The answer of `explain`, `summarize`, `critical_path`, `info` or `history`. It prints as the command's text."""

    __module__ = "spanwise"

    def __init__(self, answer: _native.Answer) -> None:
        self._answer = answer

    def to_dict(self) -> dict[str, Any]:
        return _parsed(self._answer.json())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._answer.stream()

    def __len__(self) -> int:
        return len(self.to_dict()["rows"])

    def __repr__(self) -> str:
        return self._answer.text().rstrip("\n")

    def _repr_html_(self) -> str:
        return self._answer.html()


class Comparison(Report):
    """The answer of `spanwise.diff`."""

    __module__ = "spanwise"

    @property
    def exit_code(self) -> int:
        """What the command exits with: 1 if the gate fails, 4 if it cannot decide, and otherwise 0."""
        return self._answer.exit_code()

    def __bool__(self) -> bool:
        # `assert spanwise.diff(...)` would otherwise pass whenever there are rows.
        raise TypeError("a comparison is neither true nor false; its gate has passed if `exit_code` is 0")


class QueryResult(Result):
    """The rows of `Run.query`."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def to_dict(self) -> dict[str, Any]:
        return _parsed(self._rows.json())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._rows.stream()

    def __len__(self) -> int:
        return self._rows.count()

    def __repr__(self) -> str:
        return self._rows.text(_ROWS_SHOWN) + _left_out(len(self))

    def _repr_html_(self) -> str:
        return f"{self._rows.html(_ROWS_SHOWN)}<p>{_left_out(len(self))}</p>"


class Table(Result):
    """One of a run's tables. It is read a batch at a time whenever its rows are wanted, and is never held whole."""

    __module__ = "spanwise"

    def __init__(self, run: _native.Run, name: str, columns: list[str] | None) -> None:
        self._run = run
        self._name = name
        self._table = run.table(name, columns)

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        return self._table.columns()

    def _select(self, ending: str = "") -> _native.Rows:
        # The run has checked these names against its own.
        columns = ", ".join(f'"{name}"' for name in self.columns)
        return self._run.query(f"SELECT {columns} FROM {self._name} {ending}")

    def to_dict(self) -> dict[str, Any]:
        """What `spanwise query` prints as JSON for these columns. A data frame takes far less time and memory."""
        return _parsed(self._select().json())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._table.stream()

    def __len__(self) -> int:
        (row,) = QueryResult(self._run.query(f"SELECT count(*) AS count FROM {self._name}"))
        return int(row["count"])

    def __repr__(self) -> str:
        return self._select(f"LIMIT {_ROWS_SHOWN}").text(_ROWS_SHOWN) + _left_out(len(self))

    def _repr_html_(self) -> str:
        return f"{self._select(f'LIMIT {_ROWS_SHOWN}').html(_ROWS_SHOWN)}<p>{_left_out(len(self))}</p>"


def _parsed(text: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(text)
    return document


def _left_out(count: int) -> str:
    return f"These are the first {_ROWS_SHOWN} of {count:,} rows." if count > _ROWS_SHOWN else ""
