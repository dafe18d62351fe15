"""What must work wherever the package is installed, with nothing beside it."""

import importlib.metadata
import inspect
import os
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from conftest import COMMAND, ROOT, command, fixture, json_of

import spanwise

# No proxy of the environment is to be asked for loopback.
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def test_it_needs_neither_rust_nor_the_checkout_nor_other_packages():
    assert shutil.which("cargo") is None
    assert ROOT not in Path(spanwise.__file__).parents
    assert not importlib.metadata.requires("spanwise")
    assert Path(spanwise._native.__file__).name == "_native.abi3.so"


def test_the_command_and_the_package_have_one_version():
    version = importlib.metadata.version("spanwise")
    assert spanwise.__version__ == version
    assert command("--version").stdout == f"spanwise {version}\n"
    assert subprocess.check_output([sys.executable, "-m", "spanwise", "-V"], text=True) == f"spanwise {version}\n"


def test_the_api_is_typed_and_documented():
    folder = Path(spanwise.__file__).parent
    assert (folder / "py.typed").exists()
    assert (folder / "_native.pyi").exists()
    for name in spanwise.__all__:
        item = getattr(spanwise, name)
        members = [getattr(item, member) for member in vars(item) if not member.startswith("_")]
        assert all(inspect.getdoc(part) for part in [item, *members]), name


def test_explain_finds_the_planted_straggler():
    path = fixture("mpi/large_messages/before")
    assert json_of("explain", path)["straggler"] == 1
    assert spanwise.open(path).explain().to_dict()["straggler"] == 1


def test_diff_fails_its_gate_on_the_planted_change():
    runs = [fixture(f"nsight/train_{side}.sqlite.gz") for side in ("before", "after")]
    assert command("diff", *runs, "--fail-above", "5%").returncode == 1
    assert json_of("diff", *runs)["rows"][0]["name"] == "attention"


def assert_serves_viewer(url):
    assets = ROOT / "src/viewer/assets"
    assert fetch(url).read() == (assets / "index.html").read_bytes()
    assert fetch(f"{url}viewer/main.js").read() == (assets / "main.js").read_bytes()
    assert fetch(f"{url}site.bin").status == 200


def test_the_command_serves_the_viewer_until_ctrl_c(steps):
    words = [COMMAND, "serve-static", steps, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert_serves_viewer(server.stdout.readline().strip())
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(timeout=60) == 0
        assert "Traceback" not in server.stderr.read()


def test_a_view_is_served_until_it_is_closed(steps):
    view = spanwise.open(steps).view()
    assert "srcdoc=" in view._repr_html_()
    url = view.url
    assert_serves_viewer(url)
    view.close()
    with pytest.raises(urllib.error.URLError):
        fetch(url)


def test_ctrl_c_ends_the_command_as_it_ends_the_binary():
    os.mkfifo("pipe.json")
    with subprocess.Popen([COMMAND, "info", "pipe.json"], stderr=subprocess.PIPE) as reader, open("pipe.json", "w"):
        reader.send_signal(signal.SIGINT)
        assert (reader.wait(timeout=60), reader.stderr.read()) == (-signal.SIGINT, b"")


def test_a_plugin_can_call_back(steps):
    plugin = Path("spanwise-count").absolute()
    plugin.write_text('#!/bin/sh\nexec "$SPANWISE" query "SELECT count(*) AS n FROM spans" --format csv "$@"\n')
    plugin.chmod(0o755)
    assert command("count", steps, PATH=str(plugin.parent)).stdout == "n\n9\n"
