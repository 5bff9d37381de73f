import contextlib
import io
import json
import shutil
import signal
import subprocess
from unittest.mock import Mock

import keras
import numpy as np
import pytest

import kformer
from kformer.config import UNKNOWN
from kformer.data.new_tokens import warn_of_bad_fit, with_missing_tokens, with_new_rows
from kformer.training.run import checkpoints
from tests.conftest import made_once
from tests.helpers import COLAB_PYTHON, HELD_OUT, TRAINING, serve, weights_of
from tests.importing.checkpoints import edit_json

TAGGED = [(f"<{source}> – €…", f"{{{target}}} – €…") for source, target in TRAINING[:8]]
# A source that validation has is not trained on. This one has a full-width letter, and so only
# the same tokens.
ALIKE = [(TAGGED[0][0].replace("e", "\uff45", 1), TAGGED[0][1])]
QUICK = {"decoding.extra_length": 4, "decoding.beam_size": 1, "training.replay_share": 0}
# The tiny Marian model needs 150 to 300 steps to learn one pair by heart, and rounding decides how
# many.
BY_HEART = {
    "training": {"learning_rate": 0.02, "valid_steps": 400, "parent_share": 0, "replay_share": 0},
    "model.dropout": 0,
    "decoding": {"beam_size": 1, "protect": False},
}
RUINOUS = {
    "training.parent_share": 0,
    "training.learning_rate": 2.0,
    "training.warmup_steps": 1,
    "training.optimizer": "adam",
}


class ReadyToTrain(Exception):
    """Ends a run whose data and settings are all that a test needs."""


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def shared_run(tmp_path_factory, name, pairs, **options):
    """Return a finished run that tests share, and what it said on standard error."""

    def make(folder):
        with contextlib.redirect_stderr(io.StringIO()) as said:
            returned = kformer.train(pairs, out=folder / "run", **options)
        stored = kformer.load(folder / "run")
        assert returned.tokenizer.pieces == stored.tokenizer.pieces
        np.testing.assert_equal(returned.model.get_weights(), stored.model.get_weights())
        (folder / "said.txt").write_text(
            said.getvalue().replace(str(folder / "run"), "RUN"), encoding="utf-8"
        )

    folder = made_once(tmp_path_factory, f"{name}-on-{keras.backend.backend()}", make)
    return folder / "run", (folder / "said.txt").read_text(encoding="utf-8")


@pytest.fixture
def learnt_by_heart(imported, tmp_path_factory):
    """Gives the shared run in which the imported model of a name has learnt one pair."""

    def run_of(name):
        options = {"valid": ALIKE, "from_model": imported(name), "steps": 400, "settings": BY_HEART}
        return shared_run(tmp_path_factory, f"{name}-by-heart", TAGGED[:1] * 6, **options)

    return run_of


@pytest.mark.slow
def test_a_model_that_training_never_beats_is_kept_with_its_decoding(run, tmp_path, capsys):
    edit_json(
        run / "config.json",
        decoding={"beam_size": 2, "length_penalty": 0.3, "max_source_length": 9},
    )
    before = kformer.load(run).evaluate(HELD_OUT[:20]).bleu
    tuned = kformer.train(
        HELD_OUT,
        valid=HELD_OUT[:20],
        out=tmp_path / "out",
        from_model=run,
        steps=3,
        settings=RUINOUS,
    )
    err = capsys.readouterr().err
    assert (
        f"holds that, with validation BLEU {before:.2f}; the best trained one, step 3, had 0."
        in err
    )
    assert "badly" not in err and before > 10 and tuned.evaluate(HELD_OUT[:20]).bleu == before
    np.testing.assert_array_equal(weights_of(tmp_path / "out"), weights_of(run))
    assert config_of(tmp_path / "out")["decoding"].items() >= config_of(run)["decoding"].items()
    trained = config_of(checkpoints.path_of(tmp_path / "out", 3))["decoding"]
    assert (trained["beam_size"], trained["length_penalty"]) == (2, 0.3) and trained[
        "max_source_length"
    ] > 9


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        pytest.param("tc-big", marks=pytest.mark.release),
        pytest.param("flan-t5", marks=pytest.mark.every_backend),
    ],
)
def test_an_imported_model_learns_to_write_characters_that_it_lacked(
    imported, learnt_by_heart, tmp_path, name
):
    shared, err = learnt_by_heart(name)
    run = shutil.copytree(shared, tmp_path / "run")
    source, target = TAGGED[0]
    assert kformer.load(run).translate(source) == target
    assert "holds step 400, with validation BLEU 100.00; the starting model had " in err
    assert config_of(run)["origin"] == config_of(imported(name))["origin"] | {"fine_tuned": True}
    with pytest.raises(kformer.KformerError, match="already holds a model"):
        kformer.import_model(imported("classic").parent / "checkpoint", run)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [0, 3])
def test_a_fine_tune_resumes_to_the_same_weights_and_still_knows_its_start(
    imported, tmp_path, tmp_path_factory, capsys, stop
):
    options = {
        "valid": TAGGED[:2],
        "steps": 6,
        "settings": QUICK | RUINOUS | {"model.dropout": 0.1},
    }
    whole, said = shared_run(
        tmp_path_factory, "unbroken-fine-tune", TAGGED, from_model=imported("t5"), **options
    )
    expected = said.splitlines()[-1].replace("RUN", str(tmp_path / "cut"))

    def interrupt(batch, logs):
        if not stop:
            raise MemoryError  # nothing more is saved, as after a kill
        if batch == stop - 1:
            signal.raise_signal(signal.SIGINT)

    parent, callback = (
        shutil.copytree(imported("t5"), tmp_path / "parent"),
        keras.callbacks.LambdaCallback(on_train_batch_begin=interrupt),
    )
    with pytest.raises((KeyboardInterrupt, kformer.KformerError)):
        kformer.train(
            TAGGED, out=tmp_path / "cut", from_model=parent, callbacks=[callback], **options
        )
    shutil.rmtree(parent)
    kformer.train(
        TAGGED, out=tmp_path / "cut", from_model=parent if stop else None, resume=True, **options
    )
    err = capsys.readouterr().err
    assert (
        f"resumed from step {stop}" in err
        and err.splitlines()[-1] == expected
        and "starting model" in expected
    )
    for part in (".", "checkpoints/step-6"):
        np.testing.assert_allclose(
            weights_of(tmp_path / "cut" / part), weights_of(whole / part), atol=1e-4
        )


@pytest.mark.slow
def test_an_extended_run_does_not_lose_its_best_model_to_a_worse_one(
    learnt_by_heart, tmp_path, capsys
):
    shared, _ = learnt_by_heart("tc-big")
    pairs = TAGGED[:1] * 6
    options = {
        "valid": ALIKE,
        "out": shutil.copytree(shared, tmp_path / "run"),
        "settings": BY_HEART,
    }
    ruin = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: ruin.model.embedding.table.assign(ruin.model.embedding.table * 0)
    )
    tuned = kformer.train(
        pairs, resume=True, preset="default", steps=401, callbacks=[ruin], **options
    )
    assert "holds step 400, with validation BLEU 100.00" in capsys.readouterr().err.splitlines()[-1]
    assert tuned.translate(pairs[0][0]) == pairs[0][1]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("t5", {}),
        pytest.param(
            "nllb",
            {"training.freeze_embedding": True, "training.optimizer": "adafactor"},
            marks=[pytest.mark.slow, pytest.mark.every_backend],
        ),
    ],
)
def test_the_result_is_averaged_with_its_parent_and_few_pairs_go_by_perplexity(
    imported, tmp_path, capsys, name, settings
):
    pairs = [(f"{source} {{", target) for source, target in TRAINING[:30]]
    settings = QUICK | settings | {"training.learning_rate": 0.02, "training.parent_share": 0.25}
    kformer.train(pairs, out=tmp_path, from_model=imported(name), steps=8, settings=settings)
    err, is_frozen = capsys.readouterr().err, name == "nllb"
    assert (
        "6 pairs held out" in err and "--memory" in err and "holds step 8 averaged with 25%" in err
    )
    models = (
        kformer.load(folder).model
        for folder in (imported(name), checkpoints.path_of(tmp_path, 8), tmp_path)
    )
    for i, (parent, trained, result) in enumerate(
        zip(*(model.get_weights() for model in models), strict=True)
    ):
        np.testing.assert_allclose(
            result[: len(parent)], 0.25 * parent + 0.75 * trained[: len(parent)], atol=1e-6
        )
        np.testing.assert_array_equal(result[len(parent) :], trained[len(parent) :])
        assert i or (np.array_equal(parent, trained) if is_frozen else len(trained) > len(parent))


@pytest.mark.release
def test_colabs_versions_import_add_tokens_and_export(imported, tmp_path):
    if not COLAB_PYTHON.exists():
        pytest.skip("`make test-release` installs Colab's versions")
    code = f"""
import kformer
kformer.import_model({str(imported("classic").parent / "checkpoint")!r}, "model")
kformer.train({TAGGED}, valid={TAGGED[:1]}, out="run", from_model="model", steps=2,
              settings={QUICK})
kformer.export("run/checkpoints/step-2", "out")
"""
    subprocess.run([COLAB_PYTHON, "-c", code], cwd=tmp_path, check=True)
    tuned, (source, target) = kformer.load(checkpoints.path_of(tmp_path / "run", 2)), TAGGED[0]
    served = serve(tmp_path / "out/1", signature="score", source=[source], target=[target])["score"]
    assert "{" in tuned.tokenizer.pieces and served == pytest.approx(
        tuned.score([source], [target]), abs=1e-3
    )


@pytest.mark.parametrize(
    ("text", "warned"), [("хлеб", True), ("خبز", True), ("לחם", True), ("面包", False)]
)
def test_single_letters_fit_badly_even_if_the_vocabulary_has_them(imported, capsys, text, warned):
    tokenizer = kformer.load(imported("classic")).tokenizer.with_tokens(list(text))
    pair = np.array(tokenizer.encode(HELD_OUT[0][0])), np.array(tokenizer.encode(text, target=True))
    warn_of_bad_fit(tokenizer, len(tokenizer), [pair])
    assert ("the targets fit" in capsys.readouterr().err) == warned


@pytest.mark.parametrize("name", ["classic", "t5"])
def test_new_tokens_spell_the_corpus_and_change_no_other_text(imported, name):
    old = kformer.load(imported(name)).tokenizer
    assert with_missing_tokens(old, TRAINING[:50]) is old
    new = with_missing_tokens(old, [*TAGGED, ("²", "ﬁ²")])
    assert new.pieces[: len(old)] == old.pieces and new.prefix == old.prefix
    assert set(new.pieces[len(old) :]) == set(
        "<>{}–…" + "€" * (name == "t5")
    )  # rare `²` and `ﬁ` are still normalised
    for target, texts in enumerate(zip(*TAGGED, strict=True)):
        assert [
            new.decode(ids) for ids in new.encode_all(list(texts), target=bool(target))
        ] == list(texts)
        plain = [pair[target] for pair in HELD_OUT]
        assert new.encode_all(plain, target=bool(target)) == old.encode_all(
            plain, target=bool(target)
        )
    assert UNKNOWN in new.encode("你")


def test_a_new_token_starts_near_tokens_like_it(imported):
    old = kformer.load(imported("t5")).tokenizer
    new = old.with_tokens(["{", "[", "}", "…", "ő"])
    table = np.random.default_rng(1).normal(size=(len(old), 256)).astype("float32")
    grown = with_new_rows(table, old, new)
    np.testing.assert_array_equal(grown[: len(old)], table)
    assert [old.pieces[i] for i in (grown[len(old) :] @ table.T).argmax(axis=1)] == [
        "(",
        "(",
        ")",
        ".",
        "o",
    ]
    assert np.abs(grown[len(old)] - grown[len(old) + 1]).mean() > 0.3


@pytest.mark.parametrize("parent", ["own", "t5"])
def test_another_script_gets_a_warning_before_training(
    trained, imported, tmp_path, monkeypatch, capsys, parent
):
    monkeypatch.setattr("kformer.training.pipeline.compile_model", Mock(side_effect=ReadyToTrain))
    pairs = [(source, "Пекарь продаёт хлеб на рынке.") for source, _ in TRAINING[:6]]
    model = trained if parent == "own" else imported(parent)
    with pytest.raises(ReadyToTrain):
        kformer.train(
            pairs, valid=pairs[:1], out=tmp_path, from_model=model, steps=1, settings=QUICK
        )
    err = capsys.readouterr().err
    assert "the targets fit this model's vocabulary badly" in err and "the sources fit" not in err
