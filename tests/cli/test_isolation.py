"""Whole processes that can reach no network and no torch."""

import os
import subprocess
import sys

from samples import read_csv, tickets, write_csv

SEALED = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("CONNECTION", arguments[-1] if event != "socket.getaddrinfo" else arguments[0], flush=True)
        raise OSError("no network")
sys.addaudithook(watch)
class Absent:
    def find_spec(name, *_):
        if name in os.environ["ABSENT"].split():
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
from handful.cli.main import main
main()
"""


def sealed(folder, *arguments, absent="torch transformers onnx", **environment):
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | environment | {"ABSENT": absent}
    command = [sys.executable, "-c", SEALED, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200)


def bare(folder):
    return {"HANDFUL_CACHE": str(folder / "cache"), "HF_HOME": str(folder / "hub"), "HF_HUB_CACHE": str(folder / "hub")}


def test_help_loads_no_numerical_library(tmp_path):
    assert "--encoder" in sealed(tmp_path, "fit", "--help", absent="numpy PIL polars rich").stdout


def test_with_weights_on_disk_no_connection_is_tried(tmp_path, shapes, photo_model):
    result = sealed(tmp_path, "fit", shapes, HANDFUL_CACHE=str(tmp_path / "cache"))
    assert (result.returncode, "dinov2-small" in result.stdout, "CONNECTION" in result.stdout) == (0, True, False)


def test_a_copied_model_predicts_the_same_on_a_bare_machine(tmp_path, text_model):
    text_model.save(tmp_path / "model")
    write_csv(tmp_path / "new.csv", tickets())
    result = sealed(tmp_path, "predict", "model", "new.csv", "-o", "out.csv", **bare(tmp_path))
    assert (result.returncode, result.stdout) == (0, "")
    for ours, theirs in zip(
        read_csv(tmp_path / "out.csv"), text_model.predict(tickets()).iter_rows(named=True), strict=True
    ):
        assert ours["prediction"] == theirs["prediction"]
        assert abs(float(ours["confidence"]) - theirs["confidence"]) < 0.02


def test_missing_weights_are_asked_of_the_hub_alone_and_can_be_copied_by_hand(tmp_path, shapes):
    from huggingface_hub import hf_hub_download

    result = sealed(tmp_path, "fit", shapes, **bare(tmp_path))
    assert set(result.stdout.splitlines()) == {"CONNECTION huggingface.co"}
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    target = tmp_path / result.stderr.split("copy that file to ")[1].split(", or use")[0]
    target.parent.mkdir(parents=True)
    target.symlink_to(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    assert sealed(tmp_path, "fit", shapes, **bare(tmp_path)).returncode == 0


def test_the_quick_demo_needs_no_network(tmp_path):
    result = sealed(tmp_path, "demo", "--effort", "quick", **bare(tmp_path))
    assert (result.returncode, result.stdout.count("Estimate"), "CONNECTION" in result.stdout) == (0, 3, False)
    assert len(read_csv(tmp_path / "handful-demo/answers.csv")) == 10
