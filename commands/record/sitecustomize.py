"""Python runs this at start-up under `spanwise record`. It hands the import of the profiled library to its hook."""

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Imported now, because its folder is about to leave the search path.
import spanwise_hooks

HERE = os.path.dirname(__file__)
LIBRARIES = ["mxnet", "torch"]


class Watcher:
    """A finder for the library that has a hook. `record` installs only one, and removes it when it ends."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> "ModuleSpec | None":
        if name not in LIBRARIES or not os.path.exists(os.path.join(spanwise_hooks.__path__[0], f"for_{name}.py")):
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_with_hook(module: ModuleType) -> None:
            if module.__name__ == name:
                import_module(f"spanwise_hooks.for_{name}").around_import(module, load)
            else:
                # One loader may serve many modules, as that of a ZIP file does.
                load(module)

        spec.loader.exec_module = load_with_hook  # type: ignore[method-assign]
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
