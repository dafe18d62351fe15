"""Starts MXNet's profiler once MXNet is imported, so that the import is no part of the run."""

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import RECORDING, note

MODES = ["symbolic", "imperative", "api", "memory"]  # in the order of their bits
RANK_VARIABLES = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "DMLC_WORKER_ID"]


def around_import(mxnet: ModuleType, load: "Callable[[ModuleType], None]") -> None:
    autostart = os.environ.pop("MXNET_PROFILER_AUTOSTART", "0")
    try:
        load(mxnet)
        start(mxnet.profiler)
    finally:
        os.environ["MXNET_PROFILER_AUTOSTART"] = autostart


def start(profiler: Any) -> None:
    # Ranks follow the names of the files. Two hosts can have the same pid.
    rank = next((os.environ[name] for name in RANK_VARIABLES if name in os.environ), "0")
    name = f"profile-{rank}-{os.getpid()}-{os.urandom(2).hex()}.json"
    mask = int(os.environ.get("MXNET_PROFILER_MODE", "15"))
    profiler.set_config(
        filename=os.path.join(RECORDING, name),
        continuous_dump=True,
        dump_period=float(os.environ.get("SPANWISE_DUMP_PERIOD", "1")),
        aggregate_stats=True,  # for programs that print `profiler.dumps()`
        **{"profile_" + mode: bool(mask >> bit & 1) for bit, mode in enumerate(MODES)}
    )
    profiler.set_state("run")
    profiler.set_config = profiler.profiler_set_config = keep_config


def keep_config(*_arguments: object, **_settings: object) -> None:
    """MXNet would delete the file that is named, and carry on there in the middle of its JSON."""
    note("under `spanwise record`, mxnet.profiler.set_config() has no effect")
