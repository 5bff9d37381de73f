"""What a run leaves in its folder, and how it guards it."""

import csv
import json
import shutil

import numpy as np
import pytest

import kformer
from kformer.config import END, START, Settings
from kformer.training.run import checkpoints
from kformer.training.run.checkpoints import RunState, Validation
from kformer.training.run.guards import claim
from kformer.training.run.log import Log
from kformer.training.run.validator import Validator
from tests.helpers import HELD_OUT, TRAINING, numpy, weights_of


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_log_and_its_picture(trained):
    rows = list(csv.DictReader((trained / "log.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == list(range(25, 401, 25))
    assert [row["step"] for row in rows if row["val_bleu"] and row["val_perplexity"]] == [
        "200",
        "400",
    ]
    assert float(rows[-1]["loss"]) < float(rows[0]["loss"]) / 2
    assert float(rows[-1]["learning_rate"]) == pytest.approx(0.01 * (60 / 400) ** 0.5, rel=0.01)
    assert (trained / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"val_bleu" in next((trained / "tensorboard").iterdir()).read_bytes()


def test_a_resumed_log_forgets_later_steps_and_a_cut_line(run):
    with (run / "log.csv").open("a") as file:
        file.write("42")
    Log(run, 50, tensorboard=False).add(60, loss=1.5)
    assert [line.split(",")[0] for line in (run / "log.csv").read_text().splitlines()] == [
        "step",
        "25",
        "50",
        "60",
    ]


def test_the_model_is_the_mean_of_the_kept_checkpoints_if_that_validates_best(run, monkeypatch):
    def validate(_, step, title, samples=True):
        return Validation(step=step, bleu=100 * ("mean" in title), perplexity=1)

    monkeypatch.setattr(Validator, "__call__", validate)
    kformer.train(TRAINING, out=run, resume=True)
    kept = sorted((run / "checkpoints").iterdir())
    assert [path.name for path in kept] == [f"step-{step}" for step in range(300, 401, 25)]
    np.testing.assert_allclose(
        weights_of(run), np.mean([weights_of(path) for path in kept], axis=0), atol=1e-6
    )


def test_an_interruptions_checkpoint_is_not_averaged(run):
    shutil.copytree(run / "checkpoints/step-375", run / "checkpoints/step-381")
    config = Settings().replace({"training.checkpoint_steps": 25, "training.average": 3}).training
    assert [path.name for path in checkpoints.to_average(run, config)] == [
        "step-350",
        "step-375",
        "step-400",
    ]


def test_perplexity_is_per_token_and_unsmoothed(translator):
    pairs, log_probs = [*HELD_OUT[:3], (HELD_OUT[3][0], "Nein")], []
    for source, target in (map(translator.tokenizer.encode, pair) for pair in pairs):
        inputs = {"source": np.array([[*source, END]]), "target": np.array([[START, *target]])}
        logits = numpy(translator.model(inputs))[0]
        log_probs += list(
            logits[np.arange(len(target) + 1), [*target, END]] - np.logaddexp.reduce(logits, axis=1)
        )
    assert Validator(translator, pairs)(0, "").perplexity == pytest.approx(
        np.exp(-np.mean(log_probs)), rel=1e-4
    )


@pytest.mark.parametrize(
    ("scores", "best", "stop"),
    [
        ([(1, 9), (3, 9), (2, 5)], 1, False),
        ([(1, 9), (3, 9), (2, 5), (3, 9)], 1, True),
        ([(0, 9), (0, 8), (0, 7)], 2, False),
    ],
)
def test_patience(scores, best, stop):
    validations = [
        Validation(step=i, bleu=bleu, perplexity=perplexity)
        for i, (bleu, perplexity) in enumerate(scores)
    ]
    state = RunState(
        settings=Settings().replace({"training.patience": 2}),
        fingerprints={},
        validations=validations,
    )
    assert (state.best.step, state.out_of_patience) == (best, stop)


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (TRAINING, {}, "already holds a run; add --resume"),
        (TRAINING[1:], {"resume": True}, "the training data is not"),
        (TRAINING, {"resume": True, "valid": HELD_OUT}, "the validation data is not"),
        (
            TRAINING,
            {"resume": True, "settings": {"model.dropout": 0.3}},
            r"model\.dropout was 0\.0 and is now 0\.3",
        ),
    ],
)
def test_a_refused_run_changes_nothing(run, corpus, options, message):
    before = contents(run)
    with pytest.raises(kformer.KformerError, match=message):
        kformer.train(corpus, out=run, steps=500, **options)
    assert contents(run) == before


def test_a_model_without_checkpoints_is_never_overwritten(run):
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(kformer.KformerError, match="already holds a model"):
        kformer.train(TRAINING, out=run, resume=True)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path, resume=False), pytest.raises(kformer.KformerError, match="Another run"):
        kformer.train(TRAINING, out=tmp_path, resume=True)


@pytest.mark.parametrize(
    "name", ["model.weights.h5", "training.npz", "state.json", "manifest.json"]
)
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-20] + bytes([b[-20] ^ 1]) + b[-19:]]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, name, damage, capsys):
    path = run / "checkpoints/step-400" / name
    path.write_bytes(damage(path.read_bytes()))
    assert checkpoints.find_newest(run, set_aside=True).state.step == 375
    assert "step-400 is damaged" in capsys.readouterr().err
    assert checkpoints.steps(run)[-1] == 375 and (run / "checkpoints/damaged-step-400").is_dir()


def test_with_every_checkpoint_damaged_the_run_does_not_start_over(run):
    for path in run.glob("checkpoints/*/training.npz"):
        path.unlink()
    with pytest.raises(kformer.KformerError, match="Every checkpoint"):
        kformer.train(TRAINING, out=run, resume=True)


def test_a_newer_checkpoint_is_not_taken_for_a_damaged_one(run):
    (run / "checkpoints/step-400/manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(kformer.KformerError, match="upgrade kformer"):
        checkpoints.find_newest(run, set_aside=True)


@pytest.mark.slow
def test_resuming_after_the_model_was_moved_away_makes_a_new_one(run):
    (run / "model.weights.h5").unlink()
    shutil.rmtree(run / "checkpoints/step-400")
    assert kformer.train(TRAINING, out=run, resume=True, steps=375).evaluate(HELD_OUT).bleu > 50
