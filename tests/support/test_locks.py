"""Runs that write at once lose nothing, and a killed one spoils nothing."""

import errno
import fcntl
import itertools
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kformer.support import files
from kformer.support.outputs import Output
from tests.helpers import PATIENCE, finish, python, start_python

ADD_KEYS = """
import errno, fcntl, json, os, pathlib, sys, time
from kformer.support.outputs import Output

path, name, has_locks = pathlib.Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
real_flock = fcntl.flock

def flock(descriptor, operation):
    if not has_locks and not os.path.samestat(os.fstat(descriptor), os.stat(os.environ["TMPDIR"])):
        raise OSError(errno.ENOSYS, "no locks")
    real_flock(descriptor, operation)

fcntl.flock = flock
print(flush=True)
sys.stdin.readline()
for number in range(10):
    output = Output(path, overwrite=True)
    keys = json.loads(path.read_text())
    with output.locked():
        if output.has_changed():
            output = Output(path, overwrite=True)
            keys = json.loads(path.read_text())
        time.sleep(0.005)  # in which another run would get ahead
        Output(path.with_name("side"), overwrite=True).write(name.encode())
        output.write(json.dumps([*keys, f"{name}{number}"]).encode())
"""

KILLED_WRITE = """
import itertools, os, signal, sys
from kformer.support.outputs import Output

output = Output(sys.argv[1], overwrite=True)
steps = itertools.count()

def kill_at_step(event, arguments):
    if event.startswith(("open", "os.", "fcntl.", "shutil.")) and next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_at_step)
output.write(b"new" * 100_000)
"""

HOLD_STAGE = """
import pathlib, sys
from kformer.support.files import staging

with staging(pathlib.Path(sys.argv[1])) as stage:
    (stage / "work").write_text("mine")
    print(stage, flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("has_locks", [True, False])
def test_runs_that_finish_together_keep_all_their_keys_and_leave_no_file(
    tmp_path, project, has_locks
):
    (project / "de.json").write_text("[]")
    temporary = {"TMPDIR": str(tmp_path)}
    runs = [
        start_python("-c", ADD_KEYS, project / "de.json", name, has_locks, env=temporary)
        for name in "abc"
    ]
    for run in runs:
        run.stdout.readline()
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(finish, runs))
    keys = json.loads((project / "de.json").read_text())
    assert sorted(keys) == [f"{name}{number}" for name in "abc" for number in range(10)]
    assert names_in(project) == ["de.json", "side"]


def test_of_threads_that_write_at_once_one_wins_and_the_others_results_go_beside_it(project):
    outputs = [Output(project / "a.md", overwrite=False) for _ in range(4)]
    with ThreadPoolExecutor(len(outputs)) as pool:
        writes = [
            pool.submit(output.write, b"%d" % number) for number, output in enumerate(outputs)
        ]
    assert [write.exception() for write in writes].count(None) == 1
    assert sorted(path.read_text() for path in project.iterdir()) == ["0", "1", "2", "3"]


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_a_whole_file_and_the_next_write_tidies_up(project):
    path = project / "de.po"
    outcomes = []
    for step in itertools.count():
        path.write_bytes(b"old")
        (project / "link").unlink(missing_ok=True)
        (project / "link").hardlink_to(path)
        run = start_python("-c", KILLED_WRITE, path, step)
        run.communicate(timeout=PATIENCE)
        outcomes.append([b"old", b"new" * 100_000].index(path.read_bytes()))
        assert (project / "link").read_bytes() == b"old"
        Output(path, overwrite=True).write(b"next")
        assert names_in(project) == ["de.po", "link"]
        if run.returncode != -signal.SIGKILL:
            break
    assert run.returncode == 0
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 5 and outcomes.count(1) > 1


def test_a_hard_link_keeps_the_old_content_and_the_user_is_told(project, capsys):
    (project / "de.po").write_text("old")
    (project / "link").hardlink_to(project / "de.po")
    Output(project / "de.po", overwrite=True).write(b"new")
    assert [(project / name).read_text() for name in ("de.po", "link")] == ["new", "old"]
    assert "hard links" in capsys.readouterr().err


def test_a_live_runs_stage_stays_and_a_killed_runs_goes(project):
    (project / ".partial-mine").mkdir()
    run = start_python("-c", HOLD_STAGE, project)
    try:
        stage = project / run.stdout.readline().decode().strip()
        os.utime(stage, (0, 0))
        Output(project / "a", overwrite=True).write(b"a")
        assert (stage / "work").read_text() == "mine"
    finally:
        run.kill()
        run.communicate(timeout=PATIENCE)
    assert stage.exists()
    Output(project / "a", overwrite=True).write(b"b")
    assert names_in(project) == [".partial-mine", "a"]


@pytest.mark.parametrize("cause", ["another machine", "no locks"])
def test_a_stage_whose_lock_cannot_be_seen_goes_only_when_it_is_old(project, monkeypatch, cause):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "no locks")

    python("-c", HOLD_STAGE.replace("sys.stdin.readline()", "__import__('os')._exit(0)"), project)
    (stage,) = project.iterdir()
    if cause == "no locks":
        monkeypatch.setattr(fcntl, "flock", refuse)
    else:
        monkeypatch.setattr(files.socket, "gethostname", lambda: "another machine")
    Output(project / "a", overwrite=True).write(b"a")
    assert stage.exists()
    os.utime(stage, (0, time.time() - 2 * 24 * 60 * 60))
    Output(project / "a", overwrite=True).write(b"b")
    assert names_in(project) == ["a"]
