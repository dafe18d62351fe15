"""Rows reach data frames whole, and notebooks as text."""

import subprocess
import sys
import typing
from html.parser import HTMLParser

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import fixture, span, trace
from test_answers import AFTER, BEFORE, RUNS

import spanwise


def without_nulls(value):
    """Arrow has every field in every row, where JSON may leave one out."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def assert_arrives(result):
    rows = without_nulls(result.to_dict()["rows"])
    table = pa.table(result)
    table.validate(full=True)
    assert without_nulls(table.to_pylist()) == rows
    assert without_nulls(pl.DataFrame(result).to_dicts()) == rows
    assert len(pd.DataFrame.from_arrow(result)) == len(pd.DataFrame(result)) == len(result) == len(rows)
    assert len(duckdb.sql("SELECT * FROM result").fetchall()) == len(rows)


@pytest.mark.parametrize("name", RUNS)
def test_every_result_and_table_has_the_rows_of_its_json(name):
    run = spanwise.open(fixture(name))
    for result in (run.explain(), run.critical_path(), run.info()):
        assert_arrives(result)
    for by in typing.get_args(spanwise._run.By):
        if "thread_trace" in name or by not in ("instruction", "wave"):
            assert_arrives(run.summarize(by))
    for table, columns in run.tables.items():
        assert pa.table(run.table(table)).column_names == columns
        assert_arrives(run.table(table))


def test_comparisons_arrive_too():
    assert_arrives(spanwise.diff(BEFORE, AFTER, critical_path=True))
    assert_arrives(spanwise.history([BEFORE] * 3 + [AFTER] * 3))


def test_a_table_has_the_columns_that_were_asked_for(steps):
    run = spanwise.open(steps)
    loads = pl.DataFrame(run.table("spans", columns=["start_ns", "args"], match="load"))
    assert loads.rows() == [(0, '{"batch":0}'), (100_000, '{"batch":1}'), (200_000, '{"batch":2}')]
    assert run.table("spans", args=False).columns == [name for name in run.tables["spans"] if name != "args"]
    with pytest.raises(spanwise.UsageError, match="no such column: time"):
        run.table("spans", columns=["time"])
    with pytest.raises(spanwise.UsageError, match="the tables are spans, "):
        run.table("spans; DROP")


def test_a_result_without_rows_keeps_its_types(steps):
    frame = pl.DataFrame(spanwise.open(steps, match="nothing").summarize())
    assert (frame.height, frame.schema["name"], frame.schema["exclusive_ns"]) == (0, pl.String, pl.Int64)


def test_many_rows_come_in_batches_and_a_column_takes_its_widest_type():
    count = 70_000
    run = spanwise.open(trace("many.json", [span("tick", 2 * number, 1) for number in range(count)]))
    is_last = f"start_ns = {(count - 1) * 2000}"
    query = run.query(f"SELECT start_ns, iif({is_last}, 0.5, 1) AS real, iif({is_last}, 'x', 7) AS text FROM spans")
    for result in (run.table("spans"), query):
        batches = list(pa.RecordBatchReader.from_stream(result))
        assert len(batches) > 1
        assert pa.Table.from_batches(batches)["start_ns"].to_pylist() == list(range(0, count * 2000, 2000))
    assert pl.DataFrame(query).tail(2).select("real", "text").rows() == [(1.0, "7"), (0.5, "x")]
    assert "the first 20 of 70,000 rows" in repr(query)


def test_no_library_of_data_frames_is_needed(steps):
    script = f"""
import spanwise, sys
run = spanwise.open({steps!r})
for result in run.explain(), run.table("spans"):
    result.to_dict(), result._repr_html_(), result.__arrow_c_stream__()
print([name for name in sys.modules if name in ("polars", "pandas", "pyarrow", "duckdb", "numpy", "typing_extensions")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_names_as_text():
    name = "<img src=x onerror=alert(1)> &amp; </table>"
    path = trace("odd.json", [span(name, 0, 10), span("\x1b[31m", 10, 10)])
    run = spanwise.open(path)
    tables = [run.summarize(), run.critical_path(), run.table(), run.query("SELECT name FROM spans")]
    for result in [*tables, spanwise.diff(path, path)]:
        page = Page(result._repr_html_())
        assert "table" in page.tags
        assert "img" not in page.tags
        assert name in page.text
        assert "\x1b" not in page.text + repr(result)
    assert "img" not in Page(run.explain()._repr_html_()).tags
