"""A full disk or an interruption at any point of a write loses nothing."""

import errno
import itertools
import os
import resource
import shutil
import signal
from contextlib import contextmanager

import keras
import numpy as np
import pytest

import kformer
from kformer.storage import model_folder
from kformer.storage.description import FILES
from kformer.support import files
from kformer.training.run import checkpoints
from tests.helpers import HELD_OUT, TINY, TRAINING, random_model, weights_of

WRITES = ("replace", "fsync", "mkdir", "rmdir", "truncate", "unlink")


def stored_in(folder):
    return [files.current(folder, name).read_bytes() for name in FILES]


def raw(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@contextmanager
def no_room_beyond(size):
    """The kernel fails each write past `size` bytes of a file, in C too, as on a full disk."""
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@contextmanager
def before_each_write(action):
    """`action` is given the number of each call that changes the file system."""
    count = itertools.count()

    def watched(real):
        return lambda *arguments, **options: (action(next(count)), real(*arguments, **options))[1]

    with pytest.MonkeyPatch.context() as patch:
        for name in WRITES:
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def raising_at(point, error):
    def action(number):
        if number == point:
            raise error

    return action


@pytest.fixture
def old_and_new(tokenizer, tmp_path):
    """Three things: a folder, another model, and that model's own folder.

    The first folder holds a model and a user's file. The other model differs in all three files.
    """
    kformer.save(random_model(vocab_size=len(tokenizer)), tokenizer, tmp_path / "old")
    (tmp_path / "old/notes.txt").write_text("mine")
    other = kformer.Tokenizer.train(HELD_OUT, 350)
    kformer.save(random_model(1, vocab_size=len(other), decoder_layers=1), other, tmp_path / "new")
    return tmp_path / "old", model_folder.read(tmp_path / "new"), tmp_path / "new"


def test_a_save_that_runs_out_of_room_at_any_size_leaves_the_old_model(old_and_new):
    old, new, new_folder = old_and_new
    before = raw(old)
    for size in np.linspace(0, max(map(len, stored_in(new_folder))) - 1, 25):
        with (
            pytest.raises(kformer.KformerError, match=r"^Cannot write to .*free some space"),
            no_room_beyond(size),
        ):
            model_folder.write(new, old)
        assert raw(old) == before


def test_a_save_that_is_killed_at_any_point_leaves_one_whole_model(old_and_new, tmp_path):
    """A copy of the folder before each write is what a kill at that point would leave."""
    old, new, new_folder = old_and_new
    first, snapshots = stored_in(old), []
    with before_each_write(lambda _: snapshots.append(raw(old))):
        model_folder.write(new, old)
    outcomes = []
    for number, snapshot in enumerate(snapshots):
        for name, content in snapshot.items():
            (path := tmp_path / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        outcomes.append([first, stored_in(old)].index(stored_in(killed := tmp_path / str(number))))
        np.testing.assert_array_equal(weights_of(killed), weights_of(new_folder)) if outcomes[
            -1
        ] else None
        model_folder.write(new, killed)
        assert (
            raw(killed).items() >= raw(old).items() and (killed / "notes.txt").read_text() == "mine"
        )
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 3 and outcomes.count(1) > 3


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")], ids=["ctrl-c", "full disk"]
)
def test_a_save_that_fails_at_any_point_leaves_three_files_of_one_model(
    old_and_new, tmp_path, error
):
    old, new, new_folder = old_and_new
    for point in range(9):
        folder = shutil.copytree(old, tmp_path / str(point))
        with (
            pytest.raises((KeyboardInterrupt, kformer.KformerError)),
            before_each_write(raising_at(point, error)),
        ):
            model_folder.write(new, folder)
        assert raw(folder) in (raw(old), raw(new_folder) | {"notes.txt": b"mine"})


@pytest.mark.slow
def test_a_checkpoint_that_fails_at_any_point_keeps_the_last_and_the_run_resumes(tmp_path):
    def train(out, **options):
        settings = TINY | {"training.checkpoint_steps": 2}
        kformer.train(
            TRAINING[:50],
            valid=HELD_OUT[:1],
            out=tmp_path / out,
            steps=6,
            settings=settings,
            **options,
        )

    run, failures = tmp_path / "cut", []

    class Sweep(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if batch != 2:
                return
            last, before = checkpoints.find_newest(run, False), raw(run)
            stored, state = (
                model_folder.read(last.path),
                last.state.model_copy(update={"batches": 3}),
            )
            faults = [
                no_room_beyond(size)
                for size in np.linspace(0, max(map(len, before.values())) - 1, 20)
            ]
            faults += [
                before_each_write(raising_at(point, OSError(errno.ENOSPC, "full")))
                for point in range(2, 17)
            ]
            for fault in faults:
                with (
                    pytest.raises(
                        kformer.KformerError, match=r"^Cannot write to \S*/checkpoints: "
                    ) as failure,
                    fault,
                ):
                    checkpoints.write(run, stored, self.model, state)
                failures.append(failure)
                assert raw(run) == before
            self.full = no_room_beyond(20_000)
            self.full.__enter__()

    sweep = Sweep()
    with pytest.raises(kformer.KformerError, match="what was saved before is intact"):
        try:
            train("cut", callbacks=[sweep])
        finally:
            sweep.full.__exit__(None, None, None)
    assert len(failures) == 35 and checkpoints.steps(run) == [2]
    train("cut", resume=True)
    train("whole")
    np.testing.assert_allclose(weights_of(run), weights_of(tmp_path / "whole"), atol=1e-5)


def test_a_deleted_folders_files_are_emptied_first_but_not_those_linked_elsewhere(tmp_path):
    (folder := tmp_path / "old/inner").mkdir(parents=True)
    for path in (folder / "plain", tmp_path / "backup", tmp_path / "target"):
        path.write_text("content")
    (folder / "hard").hardlink_to(tmp_path / "backup")
    (folder / "soft").symlink_to(tmp_path / "target")
    with (folder / "plain").open() as in_the_trash:
        files.discard(folder.parent)
        assert in_the_trash.read() == ""
    assert raw(tmp_path) == {"backup": b"content", "target": b"content"}


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [("log.csv", "day,weight\n"), ("log.csv", "1,2,3,4,5,6,7\n" * 3), ("curves.png", "mine")],
)
def test_a_users_own_file_is_not_overwritten(tmp_path, name, content, resume):
    (tmp_path / name).write_text(content)
    with pytest.raises(kformer.KformerError, match=f"would overwrite .*{name}"):
        kformer.train(TRAINING[:50], out=tmp_path, steps=1, resume=resume)
    assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize("name", ["x" * 300, "x/" * 3000], ids=["name", "path"])
def test_too_long_a_path_is_named(trained, translator, tmp_path, name):
    for write in (
        lambda out: kformer.train(TRAINING[:50], out=out),
        lambda out: kformer.export(trained, out),
        lambda out: kformer.save(translator.model, translator.tokenizer, out),
    ):
        with pytest.raises(kformer.KformerError, match=r"too long; .*choose a shorter name\.$"):
            write(tmp_path / name)
    with pytest.raises(kformer.KformerError, match="too long"):
        kformer.load(tmp_path / name)


def test_a_deeply_nested_recipe_is_named(tmp_path):
    for text in ("a = " + "[" * 5000 + "]" * 5000, "a." * 3000 + "a = 1"):
        (tmp_path / "recipe.toml").write_text(text)
        with pytest.raises(
            kformer.KformerError, match=r"recipe\.toml is (nested too deeply|not valid TOML)"
        ):
            kformer.train(TRAINING[:50], out=tmp_path / "run", config=tmp_path / "recipe.toml")


def test_control_characters_do_not_reach_the_terminal(here, tmp_path):
    (tmp_path / "recipe.toml").write_text('"\\u001b]0;title\\u0007\\r\\u009b\\u202e" = 1')
    (corpus := tmp_path / "pairs.tsv").write_text("a\tb\n")
    status, _, err = here(
        "train", corpus, "--out", tmp_path / "run", "--config", tmp_path / "recipe.toml"
    )
    assert status == 1 and err.rstrip("\n").isprintable() and r"\x1b]0;title\x07\r\x9b\u202e" in err
