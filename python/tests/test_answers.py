"""Every method gives what the command prints."""

import doctest
import typing
from pathlib import Path

import pytest
from conftest import ROOT, command, fixture, json_of, span, trace

import spanwise

RUNS = [
    "pytorch/gloo",
    "mpi/large_messages/before",
    "legion/two_nodes",
    "jax/psum.xplane.pb.gz",
    "snapshots/v1/rocprof.spw",
    "snapshots/v1/thread_trace.spw",
]
BEFORE, AFTER = (fixture(f"nsight/train_{side}.sqlite.gz") for side in ("before", "after"))


def assert_same(result, *words):
    assert result.to_dict() == json_of(*words)
    assert f"{result}\n" == command(*words).stdout


@pytest.mark.parametrize("name", RUNS)
def test_each_question_equals_its_command(name):
    path = fixture(name)
    run = spanwise.open(path)
    assert_same(run.explain(), "explain", path)
    assert_same(run.critical_path(), "critical-path", path)
    assert_same(run.info(), "info", path)
    for by in typing.get_args(spanwise._run.By):
        if command("summarize", path, "--by", by).returncode == 2:
            with pytest.raises(spanwise.UsageError):
                run.summarize(by)
        else:
            assert_same(run.summarize(by), "summarize", path, "--by", by)
    sql = "SELECT name, count(*), avg(depth) FROM spans GROUP BY name"
    assert run.query(sql).to_dict() == json_of("query", sql, path)
    assert run.table("tracks").to_dict() == json_of("query", "SELECT * FROM tracks", path)


def test_the_hints_list_every_view_and_every_flag_that_selects():
    complaint = command("summarize", "x", "--by", "?").stderr
    assert f"[possible values: {', '.join(typing.get_args(spanwise._run.By))}]" in complaint
    section = command("explain", "--help").stdout.split("Selection:")[1].split("General:")[0]
    flags = {line.split()[0] for line in section.splitlines() if line.startswith("      --")}
    keywords = {"--" + name.rstrip("_").replace("_", "-") for name in spanwise._keywords.SELECTION_KEYWORDS}
    assert flags - keywords == {"--start-trim", "--stop-trim"}


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"within": "load_batch:1"}, "--within load_batch:1"),
        ({"from_": "50ms", "to": 150_000_000}, "--from 50ms --to 150ms"),
        ({"from": -5}, "--from -5ns"),
        ({"rank": 0}, "--rank 0"),
        ({"rank": range(1, 2), "kind": ("op", "range")}, "--rank 1 --kind op,range"),
        ({"match": "^aten", "rename": {"aten::(.*)": "$1"}}, "--match ^aten --rename aten::(.*)=$1"),
        ({"rename": {"(load)_(?<what>b)": r"\g<what>\1x"}}, "--rename (load)_(?<what>b)=${what}${1}x"),
        ({"step": "load_batch", "raw_names": True, "rank": None}, "--step load_batch --raw-names"),
        ({"match": "load", "redact": True}, "--match load --redact"),
    ],
)
def test_keywords_are_the_flags(keywords, flags):
    path = fixture("pytorch/gloo")
    for question in ("summarize", "explain"):
        expected = json_of(question, path, *flags.split())
        assert getattr(spanwise.open(Path(path), **keywords), question)().to_dict() == expected
        assert getattr(spanwise.open([path]), question)(**keywords).to_dict() == expected


def test_a_selection_replaces_only_its_own_keywords(steps):
    def times(run):
        return {row["name"]: row["exclusive_ns"] for row in run.summarize()}

    run = spanwise.open(steps, within="ProfilerStep*:1", match="load")
    assert times(run) == {"load": 30_000}
    assert times(run.select(match="compute")) == {"compute": 70_000}
    assert times(run.select(within=None)) == {"load": 90_000}
    assert times(run) == {"load": 30_000}


def test_a_what_if_predicts_what_was_built_in(steps):
    path = spanwise.open(steps).critical_path(what_if={"load": 0.5, "compute": 0}, top=1)
    assert path.to_dict()["predicted_ns"] == 3 * 15_000
    assert len(path) == 1
    assert_same(path, "critical-path", steps, "--what-if", "load=0.5", "--what-if", "compute=0", "--top", "1")


def test_diff_has_the_gate_of_the_command():
    slower = spanwise.diff(BEFORE, AFTER, fail_above=0.07)
    assert_same(slower, "diff", BEFORE, AFTER, "--fail-above", "7%")
    assert (slower.exit_code, next(iter(slower))["name"]) == (1, "attention")
    assert spanwise.diff(BEFORE, BEFORE, fail_above="5%").exit_code == 0
    with pytest.raises(TypeError, match="exit_code"):
        bool(slower)
    with pytest.raises(spanwise.UsageError, match="would mean 500%"):
        spanwise.diff(BEFORE, AFTER, fail_above=5)
    with pytest.raises(TypeError, match="give paths"):
        spanwise.diff(spanwise.open(BEFORE), AFTER)


def test_lists_are_repeats():
    def runs(name, time):
        return [trace(f"{name}{number}.json", [span("work", 0, time + number)]) for number in range(4)]

    base, head = runs("base", 10_000), runs("head", 20_000)
    result = spanwise.diff(base=base, head=iter(head), paired=True, by="kind", fail_above=0.05)
    assert result.exit_code == 1
    assert_same(result, "diff", "--base", *base, "--head", *head, "--paired", "--by", "kind", "--fail-above", "5%")
    history = spanwise.history(base + head, min_change=0.1)
    assert [(row["name"], row["index"]) for row in history if row["name"] == "work"] == [("work", 4)]
    assert_same(history, "history", *base, *head, "--min-change", "10%")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_of_the_manual_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert outcome.attempted > 0
    assert outcome.failed == 0
