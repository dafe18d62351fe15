"""Has PyTorch tell a `Recorder` when work begins, when a step ends, and when the program profiles itself."""

from __future__ import annotations

import atexit
import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import note
from .torch_recorder import Recorder
from .torch_steps import Pacer

# Those of CUDA, of ROCm, and of CUDA under WSL.
GPU_DEVICES = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg"]
LAUNCHERS = {"torchrun", "torch.distributed.run", "torch.distributed.launch"}


def around_import(torch: ModuleType, load: Callable[[ModuleType], None]) -> None:
    load(torch)
    # Without Kineto, a trace has neither processes nor args.
    if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 1) or not torch.autograd.kineto_available():
        note(f"`spanwise record` needs PyTorch 2.1 or later, built with Kineto; this {torch.__version__} is not")
        return
    recorder = Recorder(torch)
    atexit.register(recorder.finish)
    os.register_at_fork(after_in_child=recorder.forked)
    watch_optimizers(torch, recorder)
    watch_process_group(torch, recorder)
    watch_cuda(torch, recorder)
    watch_other_profilers(torch.autograd.profiler, recorder)
    # The profiler would wake a GPU's driver before the program has chosen its devices or forked.
    if not (recorder.standing.is_helper or is_launcher() or may_use_gpu()):
        recorder.begin()


def is_launcher() -> bool:
    words = [os.path.basename(sys.argv[0]), *getattr(sys, "orig_argv", [])[:3]]
    return not LAUNCHERS.isdisjoint(words)


def may_use_gpu() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and any(map(os.path.exists, GPU_DEVICES))


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original function before its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


def watch_optimizers(torch: ModuleType, recorder: Recorder) -> None:
    """PyTorch's own hooks run inside the span of `Optimizer.step`, where the span of a step cannot end."""
    pacer = Pacer()

    # `torch.compile` must not trace these two.
    @torch._disable_dynamo
    def enter() -> None:
        pacer.enter()

    @torch._disable_dynamo
    def leave(optimizer: object, has_stepped: bool) -> None:
        if pacer.leave(optimizer, has_stepped):
            recorder.end_step()

    def step(original: Callable[..., Any], optimizer: object, /, *arguments: Any, **keywords: Any) -> Any:
        has_stepped = False
        enter()
        try:
            loss = original(optimizer, *arguments, **keywords)
            has_stepped = True
            return loss
        finally:
            leave(optimizer, has_stepped)

    def set_up(original: Callable[..., None], optimizer: Any) -> None:
        original(optimizer)
        kind = type(optimizer)
        if not hasattr(kind.step, "is_watched_by_spanwise"):
            wrap(kind, "step", step)
            kind.step.is_watched_by_spanwise = True
        recorder.expect_steps()

    wrap(torch.optim.Optimizer, "_patch_step_function", set_up)


def watch_process_group(torch: ModuleType, recorder: Recorder) -> None:
    """`init_process_group` and `destroy_process_group` both end up here, under whichever name they were imported."""

    def update(original: Callable[..., None], group: Any) -> None:
        if group is None:
            recorder.describe_job()
        else:
            recorder.join(group.rank(), group.size())
        original(group)

    if torch.distributed.is_available():
        wrap(torch.distributed.distributed_c10d, "_update_default_pg", update)


def watch_cuda(torch: ModuleType, recorder: Recorder) -> None:
    """PyTorch looks this function up by its name when a GPU is first used."""

    def initialise(original: Callable[[], None]) -> None:
        original()
        # It calls itself while it is at work.
        if torch.cuda.is_initialized():
            torch.cuda._lazy_init = original
            recorder.begin()

    wrap(torch.cuda, "_lazy_init", initialise)


def watch_other_profilers(profilers: ModuleType, recorder: Recorder) -> None:
    """Only one can run at a time. `torch.profiler.profile` is built on these."""

    def start(original: Callable[..., Any], profiler: Any) -> Any:
        if getattr(profiler, "enabled", True):
            recorder.give_way(profiler)
        return original(profiler)

    def export(original: Callable[..., Any], profiler: Any, path: str, *arguments: Any, **keywords: Any) -> Any:
        result = original(profiler, path, *arguments, **keywords)
        recorder.copy_export(profiler, path)
        return result

    wrap(profilers.profile, "_prepare_trace", start)
    wrap(profilers.profile, "export_chrome_trace", export)
    wrap(profilers.emit_nvtx, "__enter__", start)
    wrap(profilers.emit_itt, "__enter__", start)
