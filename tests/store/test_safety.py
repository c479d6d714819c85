"""A kill, a full disk or a second fit at any moment leaves the old model or the new one."""

import errno
import os
import signal
import subprocess
import sys

import pytest
from samples import measurements, tickets, write_csv

import handful

KILLED_AT = """
import os, signal, sys
import handful
model, left = handful.load(sys.argv[1]), int(sys.argv[3])
def watch(event, arguments):
    global left
    writes = event in ("os.rename", "os.remove") or (event == "open" and "x" in str(arguments[1]))
    if writes and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
model.save(sys.argv[2])
"""


@pytest.fixture(scope="module")
def models():
    return handful.fit(measurements()), handful.fit(tickets(), effort="quick")


@pytest.mark.parametrize("replacing", [True, False])
def test_a_kill_at_each_step(tmp_path, models, replacing):
    old, new = models
    new.save(tmp_path / "new")
    outcomes = []
    for step in range(99):
        target = tmp_path / f"model{step}"
        if replacing:
            old.save(target)
        code = subprocess.run([sys.executable, "-c", KILLED_AT, tmp_path / "new", target, str(step)]).returncode
        outcomes.append(handful.load(target).classes if target.exists() else None)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        new.save(target)
        assert {path.name for path in target.iterdir()} - {".lock"} == {
            path.name for path in (tmp_path / "new").iterdir()
        }
    before = old.classes if replacing else None
    assert (outcomes[0], outcomes[-1]) == (before, new.classes)
    assert all(outcome in (before, new.classes) for outcome in outcomes)


@pytest.mark.parametrize("room", [0, 1])
def test_a_full_disk_leaves_the_old_model(tmp_path, models, monkeypatch, room):
    old, new = models
    old.save(tmp_path / "model")
    before, writes = sorted((tmp_path / "model").iterdir()), iter(range(99))

    def fill_up(_descriptor):
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(handful.HandfulError, match="No space left"):
        new.save(tmp_path / "model")
    assert handful.load(tmp_path / "model").classes == old.classes
    assert sorted((tmp_path / "model").glob("[!.]*")) == before


def test_two_fits_at_once(tmp_path, shapes, empty_cache):
    sources = [shapes, write_csv(tmp_path / "table.csv", measurements()), shapes]
    command = [sys.executable, "-m", "handful", "fit", "--effort", "quick", "-o", tmp_path / "model"]
    fits = [subprocess.Popen([*command, source], stdout=subprocess.DEVNULL) for source in sources]
    assert [fit.wait() for fit in fits] == [0, 0, 0]
    assert handful.load(tmp_path / "model").classes in (["bar", "disc"], ["big", "small"])


def test_only_handfuls_own_files_are_replaced(tmp_path, models):
    old, new = models
    old.save(tmp_path / "model")
    (tmp_path / "model/notes.txt").write_text("mine")
    new.save(tmp_path / "model")
    assert (tmp_path / "model/notes.txt").read_text() == "mine"

    (tmp_path / "keras").mkdir()
    (tmp_path / "keras/model.json").write_text('{"layers": []}')
    (tmp_path / "site.html").write_text("<p>mine")
    for name, message in (("keras", "is not a handful model"), ("site", "is not a handful report")):
        with pytest.raises(handful.HandfulError, match=message):
            new.save(tmp_path / name)
    assert (tmp_path / "site.html").read_text() == "<p>mine"
    assert not (tmp_path / "site").exists()
