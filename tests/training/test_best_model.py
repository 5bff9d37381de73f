"""A run's folder never gets worse on validation.

The scores are scripted, so that every order of them can be tried.
"""

import hashlib
import json
import random
import shutil
import signal

import keras
import numpy as np
import pytest

import kformer
from kformer.engine import on_keras
from kformer.training.run.checkpoints import Validation
from kformer.training.run.parent import keeps_the_gain
from kformer.training.run.validator import Validator
from tests.helpers import HELD_OUT, TRAINING, weights_of


class Judge:
    """Stands in for validation.

    The same weights always get the same scores, which `script` makes up at first sight.
    """

    def __init__(self, monkeypatch, script):
        self.scores = {}

        def validate(validator, step, title, samples=True):
            bleu, perplexity = self.scores.setdefault(
                self.key(validator._translator.model), script(title)
            )
            return Validation(
                step=step, bleu=bleu, perplexity=perplexity, has_few_pairs=validator._has_few_pairs
            )

        monkeypatch.setattr(Validator, "__call__", validate)

    def key(self, model):
        return hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).digest()

    def bleu_of(self, folder):
        return self.scores[self.key(kformer.load(folder).model)][0]


def by_title(**scores):
    """A script with a BLEU for `start`, for `step_4` and for `step_4_averaged`."""

    def script(title):
        name = "_".join(title.split()[:3]) if title.startswith("step") else "start"
        return scores.get(name, 0), 100 / (1 + scores.get(name, 0)) ** 2

    return script


def tune(parent, out, steps, valid=HELD_OUT[:20], callbacks=(), **training):
    settings = {"training": {"valid_steps": 100, "batch_tokens": 128} | training}
    options = {"from_model": parent, "resume": True, "settings": settings, "callbacks": callbacks}
    return kformer.train(TRAINING[:40], valid=valid, out=out, steps=steps, **options)


@pytest.mark.parametrize("loses_record", [False, True])
def test_one_more_step_does_not_replace_a_better_average(
    trained, tmp_path, monkeypatch, capsys, loses_record
):
    judge = Judge(
        monkeypatch,
        by_title(start=10, step_2=20, step_2_averaged=30, step_3=21, step_3_averaged=15),
    )
    tune(trained, tmp_path, 2)
    assert judge.bleu_of(tmp_path) == 30
    if loses_record:  # as an earlier release left a folder
        (tmp_path / "kformer-best.json").unlink(missing_ok=True)
    returned = tune(trained, tmp_path, 3)
    assert judge.bleu_of(tmp_path) == judge.scores[judge.key(returned.model)][0] == 30
    assert "with validation BLEU 30.00; the starting model had 10.00" in capsys.readouterr().err


@pytest.mark.parametrize(("average", "kept"), [(65.8, 91.0), (88.0, 88.0)])
def test_with_few_pairs_the_average_must_keep_the_gain_too(
    trained, tmp_path, monkeypatch, average, kept
):
    scores = {"the starting model": (53.8, 9.0), "step 2": (91.0, 1.2)}
    judge = Judge(monkeypatch, lambda title: scores.get(title, (average, 1.3)))
    tune(trained, tmp_path, 2, valid=HELD_OUT[:5])
    assert judge.bleu_of(tmp_path) == kept


def test_an_average_that_is_better_is_kept_whatever_its_perplexity():
    start, trained, average = (
        Validation(step=0, bleu=b, perplexity=p) for b, p in [(30, 10), (29, 8), (35, 8.6)]
    )
    assert keeps_the_gain(start, trained, average)


def test_decoding_settings_given_on_resuming_reach_the_folder_and_its_record(run):
    before = json.loads((run / "kformer-best.json").read_text())
    returned = kformer.train(
        TRAINING, out=run, resume=True, settings={"decoding.max_source_length": 8}
    )
    record = json.loads((run / "kformer-best.json").read_text())
    assert json.loads((run / "config.json").read_text())["decoding"]["max_source_length"] == 8
    assert record["validation"]["bleu"] < before["validation"]["bleu"]
    texts = [source for source, _ in HELD_OUT[:20]]
    assert returned.translate(texts) == kformer.load(run).translate(texts, max_source_length=8)


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_no_mix_of_averages_kills_and_resumptions_makes_the_folder_worse(
    trained, tmp_path, monkeypatch
):
    dice = random.Random(0)
    judge = Judge(monkeypatch, lambda _: (dice.uniform(0, 10) + len(judge.scores) / 4, 5.0))
    history = []

    def look(*_, **__):
        history.append(judge.bleu_of(tmp_path))

    def kill_at(batch):
        def act(number, logs):
            if number == batch:
                raise Killed

        return keras.callbacks.LambdaCallback(on_train_batch_end=act)

    stop = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: signal.raise_signal(signal.SIGINT)
    )
    for steps, ending in [(6, []), (14, [kill_at(1)]), (14, [stop]), (14, []), (15, [])]:
        callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=look), *ending]
        training = {"valid_steps": 2, "checkpoint_steps": 3, "average": dice.choice([1, 2])}
        try:
            tune(
                trained,
                tmp_path,
                steps,
                callbacks=callbacks,
                parent_share=dice.choice([0.3, 0.5]),
                **training,
            )
        except (Killed, KeyboardInterrupt):
            assert ending
        look()
    assert history == sorted(history) and history[-1] > history[0]
    assert (
        json.loads((tmp_path / "kformer-best.json").read_text())["validation"]["bleu"]
        == history[-1]
    )


@pytest.fixture(scope="module")
def tuned(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        Judge(patch, by_title())
        tune(trained, out, 1)
    return out


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:5000] + bytes([b[5000] ^ 1]) + b[5001:],
    ],
)
def test_damage_to_the_parents_weights_is_named_before_any_training(
    trained, tuned, tmp_path, damage
):
    run = shutil.copytree(tuned, tmp_path / "run")
    path = run / "checkpoints/parent.npz"
    path.write_bytes(damage(path.read_bytes()))
    steps = []
    count = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: steps.append(1))
    with pytest.raises(
        kformer.KformerError, match=r"parent\.npz is damaged.*training\.parent_share=0"
    ):
        tune(trained, run, 3, callbacks=[count])
    assert not steps


def test_a_run_can_go_on_without_its_parents_weights(trained, tuned, tmp_path, monkeypatch):
    run = shutil.copytree(tuned, tmp_path / "run")
    (run / "checkpoints/parent.npz").write_bytes(b"PK")
    Judge(monkeypatch, by_title(step_2=50))
    tune(trained, run, 2, parent_share=0)
    np.testing.assert_array_equal(weights_of(run), weights_of(run / "checkpoints/step-2"))


@pytest.mark.every_backend
def test_the_parent_scores_as_it_came_through_the_runs_own_compiled_functions(
    imported, tmp_path, monkeypatch
):
    pairs = [(f"{source} {{", f"{target} {{ ő") for source, target in TRAINING[:12]]
    decoding = {"beam_size": 2, "extra_length": 2, "protect": False}
    parent = kformer.load(imported("t5"))
    expected = Validator(kformer.Translator(parent.model, parent.tokenizer, **decoding), pairs[:3])(
        0, ""
    )

    compilations = []
    real = on_keras.compile_inference
    monkeypatch.setattr(
        on_keras, "compile_inference", lambda f, *x: compilations.append(f.func) or real(f, *x)
    )
    kformer.train(
        pairs,
        valid=pairs[:3],
        out=tmp_path,
        from_model=imported("t5"),
        steps=1,
        settings={"decoding": decoding, "training.replay_share": 0},
    )
    assert len(compilations) == len(set(compilations))
    start = json.loads((tmp_path / "checkpoints/step-0/state.json").read_text())["validations"][0]
    assert (start["bleu"], start["perplexity"]) == pytest.approx(
        (expected.bleu, expected.perplexity), rel=1e-5
    )
    assert len(kformer.load(tmp_path / "checkpoints/step-1").tokenizer) > len(parent.tokenizer)
