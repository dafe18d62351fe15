"""Runs PyTorch's profiler in one process, over the steps that were asked for."""

from __future__ import annotations

import functools
import json
import mmap
import multiprocessing.util
import os
import shutil
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import RECORDING, note, signals
from .torch_standing import Standing
from .torch_steps import erase_step, step_name


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def harmless(method: Callable[..., None]) -> Callable[..., None]:
    """A failure of the recording is no reason for the program to fail."""

    @functools.wraps(method)
    def guarded(recorder: Recorder, *arguments: Any) -> None:
        try:
            method(recorder, *arguments)
        except Exception as error:  # noqa: BLE001
            recorder.note_once(f"`spanwise record` could not record process {os.getpid()}: {error!r}")

    return guarded


class Recorder:
    """The profiler belongs to the thread that starts it, so only the main thread is recorded."""

    def __init__(self, torch: ModuleType) -> None:
        self.torch = torch
        with open(os.path.join(RECORDING, ".torch", "settings.json")) as file:
            settings = json.load(file)
        self.chosen: list[str] = settings["profile"]
        self.first_step: int = settings["skip_steps"]
        self.step_count: int | None = settings["steps"]
        self.last_words = signals.LastWords(self.finish)
        # The parent's, in a process that was forked while it ran.
        self.inherited: Any = None
        self.reset()

    def reset(self) -> None:
        self.standing = Standing()
        self.profiler: Any = None
        self.may_start = True
        self.step = 0
        self.step_span: Any = None
        # PyTorch's `distributedInfo`.
        self.job: dict[str, Any] = {}
        self.programs_profiler: Any = None
        self.notes: set[str] = set()

    def note_once(self, message: str) -> None:
        if message not in self.notes:
            self.notes.add(message)
            note(message)

    def note_for_all_ranks(self, message: str) -> None:
        if self.job.get("rank", 0) == 0:
            self.note_once(message)

    @harmless
    def forked(self) -> None:
        if self.profiler is not None:
            self.inherited = self.profiler
            # A loader's worker would pile up events that no one reads.
            self.torch.autograd._enable_record_function(False)
            self.last_words.remove()
        self.reset()

    def is_worker(self) -> bool:
        """A process that `multiprocessing` spawns first runs the top of the script again, whatever it is for."""
        is_starting_up = getattr(multiprocessing.current_process(), "_inheriting", False)
        return is_starting_up or self.torch.utils.data.get_worker_info() is not None

    @harmless
    def begin(self) -> None:
        if not self.may_start or self.step < self.first_step or not is_main_thread() or self.is_worker():
            return
        self.may_start = False
        self.drop_inherited()
        if "stacks" in self.chosen:
            # Frames are named from the search path on. Ours would otherwise differ from run to run.
            sys.path.append(os.path.join(RECORDING, ".python"))
        profiler = self.torch.profiler.profile(
            record_shapes="shapes" in self.chosen,
            profile_memory="memory" in self.chosen,
            with_stack="stacks" in self.chosen,
            experimental_config=self.torch.profiler._ExperimentalConfig(enable_cuda_sync_events="sync" in self.chosen),
        )
        profiler.start()
        self.profiler = profiler
        self.last_words.install()
        self.finish_with_process()

    def finish_with_process(self) -> None:
        # A process that `multiprocessing` has forked skips `atexit`.
        multiprocessing.util.Finalize(None, self.finish, exitpriority=0)

    def drop_inherited(self) -> None:
        if self.inherited is not None:
            inherited, self.inherited = self.inherited, None
            inherited.stop()
            self.torch.autograd._enable_record_function(True)

    @harmless
    def expect_steps(self) -> None:
        self.begin()
        if self.profiler is not None and self.step_span is None and is_main_thread():
            self.step_span = self.torch.profiler.record_function(step_name(self.step))
            self.step_span.__enter__()

    def close_step_span(self) -> None:
        if self.step_span is not None:
            span, self.step_span = self.step_span, None
            span.__exit__(None, None, None)

    @harmless
    def end_step(self) -> None:
        if not is_main_thread():
            self.note_once("an optimizer steps outside the main thread, where `spanwise record` records nothing")
            return
        self.close_step_span()
        self.step += 1
        if not self.is_worker():
            self.standing.train()
        if self.profiler is not None and self.step - self.first_step == self.step_count:
            self.finish()
            self.note_for_all_ranks(
                f"recorded steps {self.first_step} to {self.step - 1}, as --steps allows; "
                "the rest of the program runs without the profiler"
            )
        self.expect_steps()

    @harmless
    def join(self, rank: int, size: int) -> None:
        self.job = {"rank": rank, "world_size": size}
        self.standing.join(rank)
        self.begin()

    @harmless
    def describe_job(self) -> None:
        """PyTorch does so only as the profiler starts, which may be before there are process groups."""
        if self.profiler is not None:
            self.job = self.profiler._get_distributed_info() or self.job or job_from_environment()

    def stop(self) -> Any:
        self.close_step_span()
        profiler, self.profiler = self.profiler, None
        profiler.stop()
        return profiler

    @harmless
    def give_way(self, programs_profiler: Any) -> None:
        self.drop_inherited()
        # Either this is our own profiler starting, or our recording is complete.
        is_ours = not self.may_start and self.profiler is None and self.programs_profiler is None
        if is_ours or not is_main_thread():
            return
        self.may_start = False
        if self.profiler is not None:
            self.stop()
            self.last_words.remove()
        if self.programs_profiler is None:
            self.finish_with_process()
        self.programs_profiler = programs_profiler
        self.note_for_all_ranks(
            "the program runs a profiler of its own, so `spanwise record` takes that one's last trace; "
            "--profile, --steps and --skip-steps have no effect"
        )

    @harmless
    def copy_export(self, profiler: Any, path: str) -> None:
        if profiler is self.programs_profiler:
            shutil.copyfile(path, self.standing.trace_path())

    @harmless
    def finish(self) -> None:
        if self.profiler is not None:
            with signals.postponed():
                self.save()
            self.last_words.remove()
        elif self.programs_profiler is not None:
            profiler, self.programs_profiler = self.programs_profiler, None
            # A trace can be exported only once.
            if getattr(profiler, "kineto_results", None) and not os.path.exists(self.standing.trace_path()):
                profiler.export_chrome_trace(self.standing.trace_path())
        elif self.may_start and self.standing.is_proven() and self.step < self.first_step:
            self.note_for_all_ranks(f"--skip-steps is {self.first_step}, but the program ended in step {self.step}")

    def save(self) -> None:
        self.describe_job()
        if self.job:
            self.profiler.add_metadata_json("distributedInfo", json.dumps(self.job, default=int))
        has_open_step = self.step_span is not None
        draft = self.standing.draft_path()
        self.stop().export_chrome_trace(draft)
        with open(draft, "r+b") as file, mmap.mmap(file.fileno(), 0) as trace:
            if has_open_step:
                erase_step(trace, self.step)
            has_operators = trace.find(b'"cpu_op"') >= 0
        if has_operators or self.standing.is_proven():
            os.replace(draft, self.standing.trace_path())


def job_from_environment() -> dict[str, Any]:
    """That of ranks which a launcher has started, and which form no process group."""
    rank, size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    return {"rank": int(rank), "world_size": int(size)} if rank.isdigit() and size.isdigit() else {}
