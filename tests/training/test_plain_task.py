"""Tasks other than translation, the metric that a run goes by, and a tokenizer of one's own."""

import csv
import datetime

import numpy as np
import pytest

import kformer
from kformer.config import DataConfig, Settings
from kformer.data.new_tokens import warn_of_bad_fit
from kformer.training.plain_task import with_room_for_targets
from kformer.training.run.checkpoints import Validation
from kformer.training.settings import UserSettings, resolve
from tests.helpers import HELD_OUT, TINY, TRAINING, serve

DAYS = [datetime.date(1990, 1, 1) + datetime.timedelta(days=37 * i) for i in range(300)]
DATES = [(day.strftime("%d. %B %Y").upper(), day.isoformat()) for day in DAYS]


def test_a_plain_task_has_its_own_defaults_which_the_user_overrides():
    flags = {"data.task": "plain", "decoding.recase": True}
    settings = resolve(UserSettings(None, None, flags), None, None)
    decoding = settings.decoding
    assert (settings.data.vocabulary, settings.training.metric) == ("characters", "cer")
    assert not (decoding.protect or decoding.keep_lines or decoding.split_sentences)
    assert decoding.recase and settings.data.max_ratio is None
    assert resolve(UserSettings(None, None, {}), settings, None) == settings

    parent = Settings(data=DataConfig(task="plain"))
    child = resolve(UserSettings(None, None, {}), None, parent)
    assert child.training.metric == "cer" and child.decoding == parent.decoding


def test_the_length_limit_has_room_for_every_target():
    lengths = np.array([[5, 9], [10, 210]])
    assert with_room_for_targets(Settings(), lengths[:1]).decoding.extra_length == 50
    assert with_room_for_targets(Settings(), lengths).decoding.extra_length >= 200


def test_letters_fit_a_vocabulary_of_characters(tokenizer, capsys):
    characters = kformer.Tokenizer.train(HELD_OUT, characters=True)
    assert characters.has_only_characters and not tokenizer.has_only_characters
    pairs = [[np.array(characters.encode(text)) for text in pair] for pair in HELD_OUT]
    warn_of_bad_fit(characters, len(characters), pairs)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("metric", "best"), [("bleu", 0), ("chrf", 1), ("exact", 2), ("cer", 3), ("perplexity", 4)]
)
def test_the_metric_decides_which_validation_is_best(metric, best):
    usual = {"bleu": 10, "chrf": 10, "exact": 10, "cer": 10, "perplexity": 10}
    gains = [{"bleu": 11}, {"chrf": 11}, {"exact": 11}, {"cer": 9}, {"perplexity": 9}]
    validations = [
        Validation(step=step, metric=metric, **usual | gain) for step, gain in enumerate(gains)
    ]
    assert max(validations, key=lambda validation: validation.rank).step == best


@pytest.mark.slow
def test_a_plain_model_learns_with_no_text_rule(tmp_path, capsys):
    settings = {"data.task": "plain", "model.d_model": 48, "model.d_ff": 96, "model.dropout": 0}
    settings |= {"model.encoder_layers": 1, "model.decoder_layers": 1}
    settings |= {"training.batch_tokens": 512, "training.warmup_steps": 30}
    run = tmp_path / "run"
    translator = kformer.train(DATES[:260], out=run, steps=400, settings=settings)
    said = capsys.readouterr().err
    assert "validation CER" in said and "BLEU" not in said
    assert {len(piece) for piece in translator.tokenizer.pieces[260:]} == {1}
    rows = list(csv.DictReader((run / "log.csv").read_text().splitlines()))
    assert float(rows[-1]["val_cer"]) < 10 and "Validation CER" in (run / "README.md").read_text()

    sources = [source for source, _ in DATES[260:]]
    results = kformer.load(run).search(sources)
    outputs = [result.translation for result in results]
    right = sum(output == target for output, (_, target) in zip(outputs, DATES[260:], strict=True))
    scores = translator.evaluate(DATES[260:])
    assert scores.exact == pytest.approx(100 * right / 40) and scores.exact > 50
    assert str(scores).startswith("exact") and not any(result.faults for result in results)
    assert translator.evaluate(DATES[260:], references=[outputs]).cer == 0
    assert serve(kformer.export(run, tmp_path / "out"), sources)["translation"] == outputs


@pytest.mark.slow
def test_a_run_takes_a_tokenizer_and_keeps_it(tmp_path):
    own = kformer.Tokenizer.train(DATES, 300)
    own.save(tmp_path / "own.model")
    run = {"out": tmp_path / "run", "valid": HELD_OUT[:2], "settings": TINY, "resume": True}
    trained = kformer.train(TRAINING[:50], steps=1, tokenizer=tmp_path / "own.model", **run)
    assert trained.tokenizer.proto == own.proto and trained.model.config.vocab_size == len(own)
    with pytest.raises(kformer.KformerError, match="keeps its tokenizer"):
        kformer.train(TRAINING[:50], steps=2, tokenizer=kformer.Tokenizer.train(DATES, 290), **run)
