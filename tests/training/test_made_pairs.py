"""Pairs that a model makes from untranslated text. Mostly, a dictionary stands in for the model."""

import gzip
import json
import re
import shlex
import shutil
import signal
import tracemalloc

import keras
import numpy as np
import pytest

import kformer
from kformer.config import DataConfig
from kformer.data.monolingual import read_text
from kformer.training.made import store
from kformer.training.made.making import Allowance, Maker
from kformer.training.made.requests import REPLAY, Request
from kformer.training.run import checkpoints
from tests.documents.fakes import Fake, Result
from tests.helpers import HELD_OUT, PAIRS, ROOT, TINY, TRAINING, weights_of, write_corpus
from tests.importing.checkpoints import edit_json

REAL = TRAINING[:100]
UNSEEN = TRAINING[100:300]
VALID = HELD_OUT[:10]
FORWARD = dict(PAIRS)
BACKWARD = {target: source for source, target in PAIRS}
UNLIMITED = Allowance(size=float("inf"), seconds=float("inf"))


class ReadyToTrain(Exception):
    """Ends a run whose data and settings are all that a test needs."""


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture
def german(tmp_path):
    return write_lines(tmp_path / "text.txt", [target for _, target in UNSEEN])


@pytest.fixture
def english(tmp_path):
    return write_lines(tmp_path / "more.txt", [source for source, _ in UNSEEN])


@pytest.fixture
def dictionary(monkeypatch):
    """Any model that makes pairs looks its lines up, by default from German into English."""
    fake = Fake(BACKWARD)
    fake.search = fake.sample = fake
    monkeypatch.setattr("kformer.training.made.texts.load", lambda folder: fake)
    return fake


@pytest.fixture
def prepare(monkeypatch, tmp_path):
    """Runs `train` as far as its data, and gives that with the run's state."""

    def stop(start, data, state, devices):
        raise ReadyToTrain(data, state)

    def run(pairs=REAL, **options):
        defaults = {"out": tmp_path / "out", "valid": VALID, "settings": TINY, "steps": 1000}
        with pytest.raises(ReadyToTrain) as stopped:
            kformer.train(pairs, **defaults | options)
        return stopped.value.args

    monkeypatch.setattr("kformer.training.pipeline._set_up", stop)
    return run


def made_pairs(run, kind):
    return sorted(store.read(run, kind).pairs())


def test_target_text_becomes_the_targets_and_source_text_the_sources(
    prepare, dictionary, trained, german, english, tmp_path
):
    dictionary.translate = (FORWARD | BACKWARD).get
    data, _ = prepare(target_text=german, reverse=trained, source_text=english, teacher=trained)
    out = tmp_path / "out"
    assert made_pairs(out, "target-text") == sorted((BACKWARD[de], de) for _, de in UNSEEN)
    assert made_pairs(out, "source-text") == sorted((en, FORWARD[en]) for en, _ in UNSEEN)
    assert (len(data.training), len(data.made["text"]), data.validation) == (100, 400, VALID)


def test_nothing_of_the_validation_set_is_trained_on(
    prepare, dictionary, trained, german, tmp_path, capsys
):
    (source, target), (_, other_target), (other_source, _) = VALID[:3]
    with german.open("a") as file:
        print(
            target,
            other_target.upper(),
            f"„{other_source}“",
            "Ein anderer Satz.",
            sep="\n",
            file=file,
        )
    dictionary.translate = (BACKWARD | {"Ein anderer Satz.": source}).get
    prepare(target_text=german, reverse=trained)
    assert len(made_pairs(tmp_path / "out", "target-text")) == len(UNSEEN)
    assert "dropped, in the validation set: 4" in capsys.readouterr().err


def test_a_validation_sentence_is_found_among_others_on_its_line(tmp_path):
    translations = {
        "Es regnet. Der Hund schläft.": "It rains. A dog sleeps.",
        "Es schneit. Der Hund pennt.": "It snows. The dog is asleep.",
        "Der Hund schläft nie. Er bellt.": "The dog never sleeps. It barks.",
    }
    validation = [("The dog is asleep.", "Der Hund schläft.")]
    path = write_lines(tmp_path / "text.txt", translations)
    with read_text([path], encoding=None) as text:
        maker = Maker(Request("target-text", [path], None), text, DataConfig(), validation)
        kept = [target for _, target in maker.pairs(Fake(translations), UNLIMITED)]
    assert kept == ["Der Hund schläft nie. Er bellt."]


def test_held_out_pairs_are_real_and_are_not_made_again(prepare, dictionary, trained, tmp_path):
    text = write_lines(tmp_path / "text.txt", [target for _, target in REAL + UNSEEN])
    data, _ = prepare(valid=None, target_text=text, reverse=trained)
    made = made_pairs(tmp_path / "out", "target-text")
    assert data.validation and set(data.validation) <= set(REAL)
    assert not {side for pair in data.validation for side in pair} & {*np.ravel(made)}


def test_pairs_that_are_unfit_are_dropped_and_counted(tmp_path, capsys):
    results = {
        "Gut.": Result("Good.", truncated=False),
        "Warte 30 s.": Result("Wait s.", truncated=False, faults=("lost number 30",)),
        "Und so weiter.": Result("And so and so and", truncated=True),
        "Nichts.": Result("", truncated=False),
    }
    path = write_lines(tmp_path / "text.txt", [*results, "lang " * 5000])
    with read_text([path], encoding=None) as text:
        maker = Maker(Request("target-text", [path], None), text, DataConfig(), validation=[])
        pairs = list(maker.pairs(lambda lines: [results[line] for line in lines], UNLIMITED))
        maker.report()
    said = capsys.readouterr().err
    assert pairs == [("Good.", "Gut.")]
    assert "made 1 pairs from 5 lines" in said and "dropped, failed the check: 1" in said
    assert "most translations by" in said
    assert sum(map(int, re.findall(r"dropped, .*: (\d+)", said))) == 4


@pytest.mark.parametrize(
    ("allowance", "reason"),
    [(UNLIMITED._replace(size=2000), "too short"), (UNLIMITED._replace(seconds=0), "--minutes")],
)
def test_a_short_run_takes_lines_from_all_over_a_long_text(tmp_path, capsys, allowance, reason):
    lines = [f"Das ist der Satz Nummer {number}." for number in range(1000)]
    path = write_lines(tmp_path / "text.txt", lines)
    with read_text([path], encoding=None) as text:
        maker = Maker(Request("target-text", [path], None), text, DataConfig(), validation=[])
        places = [lines.index(target) for _, target in maker.pairs(Fake(), allowance)]
        maker.report()
    assert 50 < len(places) < 100 and max(places) > 900
    assert re.search(f"not translated, .*{reason}.*: {1000 - len(places)}", capsys.readouterr().err)


def test_memory_does_not_grow_with_the_text(tmp_path):
    def peak(count):
        path = write_lines(tmp_path / "text.txt", (f"Satz {n} " * 8 for n in range(count)))
        tracemalloc.start()
        with read_text([path], encoding=None) as text:
            maker = Maker(Request("target-text", [path], None), text, DataConfig(), validation=[])
            pairs = maker.pairs(lambda lines: [Result(line, False) for line in lines], UNLIMITED)
            assert sum(1 for _ in pairs) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(60_000) < 1.3 * peak(20_000)


@pytest.mark.parametrize(
    ("name", "encode", "encoding"),
    [
        ("text.de.gz", lambda text: gzip.compress(text.encode()), None),
        ("text.txt", lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"), None),
        ("text.txt", lambda text: text.encode("utf-8-sig"), None),
        ("text.txt", lambda text: text.encode("cp1252"), "cp1252"),
    ],
)
def test_a_text_is_read_as_a_corpus_is(german, tmp_path, name, encode, encoding):
    (tmp_path / "saved").mkdir()
    saved = tmp_path / "saved" / name
    saved.write_bytes(encode(german.read_text()))
    with read_text([german], None) as clean, read_text([saved], encoding) as text:
        assert list(text.spread()) == list(clean.spread())


@pytest.mark.parametrize("layout", ["aligned", "table", "folder"])
def test_without_a_reverse_model_the_error_has_the_command_that_trains_one(
    here, monkeypatch, german, tmp_path, layout
):
    folder = tmp_path / "my corpus"
    folder.mkdir()
    if layout == "table":
        corpus = [write_lines(folder / "pairs.tsv", map("\t".join, REAL))]
    else:
        corpus = write_corpus(folder, REAL)
    if layout == "folder":
        corpus = [folder, "--languages", "en,de"]
    status, _, err = here("train", *corpus, "--target-text", german, "--out", tmp_path / "out")
    assert status and f"--reverse {tmp_path / 'out-reverse'}" in err

    def stop(start, data, state, devices):
        raise ReadyToTrain(data.validation)

    monkeypatch.setattr("kformer.training.pipeline._set_up", stop)
    (command,) = re.findall("`kformer (.*)`", err)
    with pytest.raises(ReadyToTrain) as stopped:
        here(*shlex.split(command))
    assert {(target, source) for source, target in stopped.value.args[0]} <= set(REAL)


def test_the_wrong_language_or_direction_is_refused_before_any_work(
    dictionary, run, german, english, tmp_path
):
    def refusal(**options):
        with pytest.raises(kformer.KformerError) as error:
            kformer.train(REAL, out=tmp_path / "out", languages="en,de", steps=1, **options)
        assert not dictionary.asked and not (tmp_path / "out").exists()
        return str(error.value)

    french = shutil.copy(german, tmp_path / "text.fr")
    table = write_lines(tmp_path / "pairs.tsv", map("\t".join, UNSEEN))
    empty = write_lines(tmp_path / "empty.txt", [" "])
    assert "named as French" in refusal(target_text=french, reverse=run)
    assert "reads like the corpus's sources" in refusal(target_text=english, reverse=run)
    assert "reads like the corpus's targets" in refusal(source_text=german, teacher=run)
    assert f"{german} reads like" in refusal(source_text=[english, german], teacher=run)
    assert "has columns" in refusal(source_text=shutil.copy(table, tmp_path / "p.txt"), teacher=run)
    assert "not plain text" in refusal(source_text=table, teacher=run)
    assert "no text" in refusal(source_text=empty, teacher=run)
    assert "missing.txt" in refusal(source_text=tmp_path / "missing.txt", teacher=run)
    assert "add --teacher" in refusal(source_text=english)
    assert "add --target-text" in refusal(reverse=run)
    edit_json(run / "config.json", languages=["en", "de"])
    assert "give --reverse a model from the target" in refusal(target_text=german, reverse=run)
    edit_json(run / "config.json", languages=["en", "fr"])
    assert "give --teacher a model from the source" in refusal(source_text=english, teacher=run)


def test_a_model_with_no_languages_is_refused_by_its_first_translations(
    dictionary, trained, german, tmp_path
):
    dictionary.translate = lambda line: line
    with pytest.raises(kformer.KformerError, match="translates the wrong way"):
        kformer.train(REAL, out=tmp_path / "out", target_text=german, reverse=trained, steps=1000)
    assert len(dictionary.asked) < len(UNSEEN) / 2


def test_a_run_that_stopped_before_training_reuses_its_pairs_unless_the_text_changed(
    prepare, dictionary, trained, german
):
    prepare(target_text=german, reverse=trained)
    dictionary.asked.clear()
    prepare(target_text=german, reverse=trained, resume=True)
    assert not dictionary.asked
    with pytest.raises(kformer.KformerError, match="give that text and its model again"):
        prepare(resume=True)
    write_lines(german, [target for _, target in UNSEEN[:50]])
    data, _ = prepare(target_text=german, reverse=trained, resume=True)
    assert len(dictionary.asked) == len(data.made["text"]) == 50


@pytest.mark.slow
def test_a_run_with_a_teacher_resumes_without_it_and_passes_on_its_licence(
    run, english, tmp_path, capsys
):
    (run / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    options = {"valid": VALID, "steps": 8, "settings": TINY | {"training.real_share": 0.5}}
    text = {"source_text": english, "teacher": run}
    kformer.train(REAL, out=tmp_path / "whole", **options, **text)
    assert "the real ones get 50% of the batches" in capsys.readouterr().err

    def interrupt(batch, logs):
        if batch == 2:
            signal.raise_signal(signal.SIGINT)

    cut = tmp_path / "cut"
    callback = keras.callbacks.LambdaCallback(on_train_batch_begin=interrupt)
    with pytest.raises(KeyboardInterrupt):
        kformer.train(REAL, out=cut, callbacks=[callback], **options, **text)
    other = write_lines(tmp_path / "other.txt", [source for source, _ in TRAINING[300:400]])
    with pytest.raises(kformer.KformerError, match="did not begin with this --source-text"):
        kformer.train(REAL, out=cut, resume=True, source_text=other, **options)

    made = made_pairs(cut, "source-text")
    assert (
        made == [(source, kformer.load(run).translate(source)) for source, _ in made[:1]] + made[1:]
    )
    shutil.rmtree(run)
    kformer.train(REAL, out=cut, resume=True, **options)
    ends = [checkpoints.path_of(folder, 8) for folder in (cut, tmp_path / "whole")]
    np.testing.assert_allclose(*map(weights_of, ends), atol=1e-5)
    card = (cut / "README.md").read_text()
    assert "license: cc-by-nc-4.0" in card and f"made by a model: {len(made)}" in card
    assert json.loads((cut / "config.json").read_text())["origin"]["license"] == "cc-by-nc-4.0"


def test_a_student_freezes_only_an_embedding_that_can_spell_the_targets(prepare, imported):
    def chosen(pairs, depth):
        settings = {depth: 1, "training.replay_share": 0}
        _, state = prepare(pairs, from_model=imported("t5"), settings=settings)
        return state.settings.training.freeze_encoder, state.settings.training.freeze_embedding

    assert chosen(REAL, "model.decoder_layers") == (False, True)
    assert chosen(REAL, "model.encoder_layers") == (False, True)
    assert chosen([*REAL, ("the letter", "das Ő")], "model.decoder_layers") == (False, False)


def test_an_imported_model_for_english_replays_by_default(prepare, imported, monkeypatch, tmp_path):
    fake = Fake()
    fake.search = fake
    monkeypatch.setattr("kformer.training.made.texts.translator_of", lambda stored: fake)
    data, state = prepare(from_model=imported("t5"), settings={})
    assert state.settings.training.replay_share and len(data.made["replay"]) > 400

    data, _ = prepare(from_model=imported("t5"), settings={"training.replay_share": 0})
    assert not data.made
    data, _ = prepare(from_model=imported("t5"), settings={}, languages="en,sw")
    assert not data.made
    with pytest.raises(kformer.KformerError, match="replay_share needs a model"):
        prepare(settings={"training.replay_share": 0.1})


def test_replay_holds_none_of_the_prohibitions_that_measure_it():
    (general,) = REPLAY.paths
    replayed = set(general.read_text().splitlines())
    for name in ("valid.txt", "test.txt"):
        assert not replayed & set((ROOT / "train/prohibitions" / name).read_text().splitlines())
