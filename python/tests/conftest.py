"""These tests are of the installed package. `cargo xtask python` builds it, installs it and runs them."""

import json
import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(sysconfig.get_path("scripts")) / "spanwise"


def fixture(name):
    return str(ROOT / "fixtures" / name)


def command(*words, **variables):
    # Inherited as it is, the environment would have the COLUMNS that readline sets behind Python's back.
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False, env=os.environ | variables)


def json_of(*words):
    return json.loads(command(*words, "--format", "json").stdout)


def span(name, start, duration, **more):
    return {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": start, "dur": duration, **more}


def trace(name, events):
    Path(name).write_text(json.dumps({"traceEvents": events}))
    return name


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_as_in_a_terminal():
    """A shell starts a background job with SIGINT ignored, and the programs that the tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPANWISE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture
def steps():
    """Three steps of 100 us. Each loads for 30 us, and computes for 70."""
    events = []
    for number in range(3):
        start = number * 100
        events += [
            span(f"ProfilerStep#{number}", start, 100),
            span("load", start, 30, args={"batch": number}),
            span("compute", start + 30, 70),
        ]
    return trace("steps.json", events)
