"""Python runs this at start-up under `spanwise record --with mxnet`. It starts the profiler once MXNet is imported."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

HERE = os.path.dirname(__file__)
MODES = ["symbolic", "imperative", "api", "memory"]  # in the order of their bits
RANK_VARIABLES = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "DMLC_WORKER_ID"]


def start(profiler: Any) -> None:
    # Ranks follow the names of the files. Two hosts can have the same pid.
    rank = next((os.environ[name] for name in RANK_VARIABLES if name in os.environ), "0")
    name = f"profile-{rank}-{os.getpid()}-{os.urandom(2).hex()}.json"
    mask = int(os.environ.get("MXNET_PROFILER_MODE", "15"))
    profiler.set_config(
        filename=os.path.join(os.path.dirname(HERE), name),
        continuous_dump=True,
        dump_period=float(os.environ.get("SPANWISE_DUMP_PERIOD", "1")),
        aggregate_stats=True,  # for programs that print `profiler.dumps()`
        **{"profile_" + mode: bool(mask >> bit & 1) for bit, mode in enumerate(MODES)}
    )
    profiler.set_state("run")
    profiler.set_config = profiler.profiler_set_config = keep_config


def keep_config(*_arguments: object, **_settings: object) -> None:
    """MXNet would delete the file that is named, and carry on there in the middle of its JSON."""
    sys.stderr.write("note: under `spanwise record`, mxnet.profiler.set_config() has no effect\n")


class Watcher:
    """A finder that calls `start` when MXNet has been imported, so that the import is no part of the run."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> "ModuleSpec | None":
        if name != "mxnet":
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_start(module: ModuleType) -> None:
            autostart = os.environ.pop("MXNET_PROFILER_AUTOSTART", "0")
            try:
                load(module)
                start(module.profiler)
            finally:
                os.environ["MXNET_PROFILER_AUTOSTART"] = autostart

        spec.loader.exec_module = load_and_start  # type: ignore[method-assign]
        return spec


def run_hidden_sitecustomize() -> None:
    """This module hides any other of its name."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, Watcher())
run_hidden_sitecustomize()
