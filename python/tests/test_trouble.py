"""Failures, notes, threads and Ctrl-C."""

import multiprocessing
import os
import pickle
import shutil
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import command, fixture, json_of

import spanwise

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def test_exceptions_have_the_words_of_the_command(steps):
    cases = [
        (spanwise.DataError, 3, lambda: spanwise.open("absent.json"), ["info", "absent.json"]),
        (spanwise.UsageError, 2, lambda: spanwise.open(steps, within="x"), ["info", steps, "--within", "x"]),
        (spanwise.UsageError, 2, lambda: spanwise.open(steps).query("SELECT x"), ["query", "SELECT x", steps]),
    ]
    for kind, code, attempt, words in cases:
        with pytest.raises(kind) as caught:
            attempt()
        failure = command(*words)
        assert (failure.returncode, failure.stderr) == (code, f"error: {caught.value}\n")
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_wrong_keywords_are_named(steps):
    run = spanwise.open(steps)
    with pytest.raises(TypeError, match="'witin'"):
        run.summarize(witin="load")
    with pytest.raises(ValueError, match="invalid value 'nam'.*possible values: name, kind"):
        run.summarize("nam")
    with pytest.raises(spanwise.UsageError, match="has no unit"):
        run.summarize(to=1.5)
    with pytest.raises(spanwise.UsageError, match="--rank"):
        run.summarize(rank=[])
    with pytest.raises(spanwise.UsageError, match="at least one input"):
        spanwise.open([])


def test_damage_is_a_warning_at_the_callers_line_and_is_given_once(steps):
    Path("cut.json").write_text(Path(steps).read_text()[:-30])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        summary = spanwise.open("cut.json").summarize(rank=0)
    (warning,) = caught
    assert (warning.category, warning.filename, warning.message.code) == (spanwise.DamageWarning, __file__, "truncated")
    assert command("summarize", "cut.json").stderr == f"warning: {warning.message}\n"
    assert "truncated" in [note["code"] for note in summary.to_dict()["notes"]]
    with pytest.raises(spanwise.DataError, match="without --strict"):
        spanwise.open("cut.json", strict=True)


def test_a_cache_that_cannot_be_written_is_a_warning(steps, monkeypatch):
    monkeypatch.setenv("SPANWISE_CACHE_DIR", os.path.abspath(f"{steps}/cache"))
    with pytest.warns(spanwise.NoteWarning, match="cannot write to the cache"):
        assert len(spanwise.open(steps).summarize()) == 3


def wait_until_alone(threads):
    deadline = time.monotonic() + 60
    while len(os.listdir("/proc/self/task")) > threads:
        assert time.monotonic() < deadline, "the work goes on"
        time.sleep(0.01)


def test_ctrl_c_stops_a_query_while_other_threads_run(steps):
    run = spanwise.open(steps)
    threads = len(os.listdir("/proc/self/task"))
    # The timer is a thread of Python's, so it can only fire if the query has released the GIL.
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run.query(ENDLESS)
    wait_until_alone(threads)
    assert list(run.query("SELECT count(*) AS spans FROM spans")) == [{"spans": 9}]


def test_ctrl_c_stops_reading():
    def feed_without_end():
        with open("endless.json", "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
            pipe.write(b"[")
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pipe.write(b'{"ph": "X", "name": "tick", "pid": 1, "tid": 1, "ts": 0, "dur": 1},' * 100)
                time.sleep(0.001)

    os.mkfifo("endless.json")
    with ThreadPoolExecutor() as pool:
        feeder = pool.submit(feed_without_end)
        with pytest.raises(KeyboardInterrupt):
            spanwise.open("endless.json")
        feeder.result(timeout=60)


def test_threads_may_share_a_run():
    path = fixture("pytorch/gloo")
    run = spanwise.open(path, no_cache=True, jobs=2)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda rank: run.summarize(rank=rank).to_dict(), [0, 1] * 4))
    assert answers == [json_of("summarize", path, "--rank", rank) for rank in "01"] * 4


def count_spans(path):
    return len(spanwise.open(path, no_cache=True).table())


def test_a_forked_process_can_open_runs(steps):
    assert count_spans(steps) == 9
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_spans, [steps]).get(timeout=60) == 9


def test_an_open_snapshot_may_be_overwritten(steps):
    shutil.copy(fixture("snapshots/v1/pytorch.spw"), "run.spw")
    expected = json_of("summarize", "run.spw", "--no-cache")
    run = spanwise.open("run.spw")
    shutil.copy(steps, "run.spw")
    assert run.summarize().to_dict() == expected
