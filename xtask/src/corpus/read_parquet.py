"""Reads a JSON file of [dataset, SQL] pairs, and prints the rows that DuckDB and Polars answer to each."""

import json
import sys
from pathlib import Path

import duckdb
import polars as pl


def answers(dataset: Path, sql: str) -> dict[str, list[dict[str, object]]]:
    duckdb.read_parquet(f"{dataset}/*/*.parquet", hive_partitioning=True).create_view(dataset.name)
    found = duckdb.sql(sql)
    frames = {dataset.name: pl.scan_parquet(dataset, hive_partitioning=True)}
    return {
        "DuckDB": [dict(zip(found.columns, row)) for row in found.fetchall()],
        "Polars": pl.SQLContext(frames).execute(sql).collect().to_dicts(),
    }


duckdb.sql("SET enable_progress_bar = false")
questions = json.loads(Path(sys.argv[1]).read_text())
json.dump([answers(Path(dataset), sql) for dataset, sql in questions], sys.stdout)
