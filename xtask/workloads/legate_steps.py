"""Runs the Legate task `step`, which sleeps 10 ms, 7 times."""

import time

from legate.core import get_legate_runtime, types
from legate.core.task import OutputStore, task


@task
def step(_store: OutputStore) -> None:
    time.sleep(0.01)


runtime = get_legate_runtime()
store = runtime.create_store(types.float64, (8,))
for _ in range(7):
    step(store)
runtime.issue_execution_fence(block=True)
