"""Prints the totals of `spanwise summarize` as CSV, computed by a Dask cluster from a Parquet export.

    spanwise trace ranks/ --format parquet -o tables
    python3 dask_totals.py tables [SCHEDULER]

Without a scheduler's address it starts two workers on this machine. Every worker must see the folder.
It needs `pip install 'dask[dataframe,distributed]'`.
"""

import argparse
import sys
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client, LocalCluster


def totals(tables: Path) -> pd.DataFrame:
    # Each file is one task, which reads only the columns that are used.
    spans = dd.read_parquet(tables.resolve() / "spans")
    unit = "ns" if "duration_ns" in spans.columns else "cycles"
    duration, exclusive = f"duration_{unit}", f"exclusive_{unit}"
    sums = {"count": (duration, "count"), f"inclusive_{unit}": (duration, "sum"), exclusive: (exclusive, "sum")}
    keys = ["name", "domain", "kind"]
    rows = spans[[*keys, duration, exclusive]].groupby(keys).agg(**sums).compute()
    return rows.sort_index().sort_values(exclusive, ascending=False, kind="stable")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("scheduler", nargs="?")
    flags = parser.parse_args()
    loopback = "127.0.0.1"
    cluster = flags.scheduler or LocalCluster(
        n_workers=2, threads_per_worker=1, host=loopback, dashboard_address=f"{loopback}:0"
    )
    with Client(cluster):
        totals(flags.tables).to_csv(sys.stdout)
    if not flags.scheduler:
        cluster.close()


if __name__ == "__main__":
    main()
