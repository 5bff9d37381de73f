import pytest

import kformer
from kformer.config import Settings
from kformer.data.prepare import scan, split_pairs, tokenise
from tests.helpers import TRAINING

SETTINGS = Settings().replace({"model.vocab_size": 400})


def prepared(pairs, valid=None):
    valid = valid and kformer.read_corpus(valid)
    with scan(kformer.read_corpus(pairs), valid, SETTINGS.data) as scanned:
        data = tokenise(scanned, split_pairs(scanned, SETTINGS.data), {}, SETTINGS, None)
    return data, [
        tuple(map(data.tokenizer.decode, data.training[i])) for i in range(len(data.training))
    ]


def test_held_out_sentences_and_their_repeats_leave_training(capsys):
    data, training = prepared(iter(TRAINING[:200] * 3))
    assert len(set(data.validation)) == len(data.validation) == 10
    assert training == [pair for pair in TRAINING[:200] * 3 if pair not in data.validation]
    assert "10 pairs held out, and 20 more" in capsys.readouterr().err


def test_a_tiny_corpus_is_kept_whole(capsys):
    data, training = prepared(TRAINING[:5])
    assert training == data.validation == TRAINING[:5]
    assert "validation uses training pairs" in capsys.readouterr().err


def test_only_training_pairs_are_filtered():
    pairs = [*TRAINING[:30], ("", "leer"), ("long " * 500, "lang " * 500)]
    data, training = prepared(pairs, valid=[*TRAINING[30:60], *pairs[30:]])
    assert (len(training), len(data.validation)) == (30, 32)


def test_nothing_left_to_train_on():
    with pytest.raises(kformer.KformerError, match="empty side: 2"):
        prepared([("", "leer"), ("empty", "")])


def test_pairs_whose_sources_are_validated_on_leave_training(capsys):
    pairs = list(dict(TRAINING[:60]).items())
    assert (
        prepared(pairs[:50], pairs[50:])[1] == pairs[:50]
        and "left out" not in capsys.readouterr().err
    )
    data, training = prepared(pairs[:50] * 2, valid := [*pairs[47:54], (pairs[0][0], "Anders.")])
    assert training == pairs[1:47] * 2 and data.validation == valid
    assert "in the validation corpus: 8 pairs" in capsys.readouterr().err
    with pytest.raises(kformer.KformerError, match="Every training pair"):
        prepared(pairs, pairs)
