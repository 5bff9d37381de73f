"""A tokenizer in a file of its own."""

import io

import pytest
import sentencepiece

from kformer import KformerError, Tokenizer
from tests.helpers import HELD_OUT


def test_a_saved_tokenizer_is_a_sentencepiece_model(tokenizer, tmp_path):
    path = tmp_path / "new folder/tokenizer.model"
    Tokenizer.train(HELD_OUT, 300).save(path)
    tokenizer.save(path)
    text = HELD_OUT[0][1] + " 🙂"
    expected = sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(text)
    assert Tokenizer.load(path).encode(text) == tokenizer.encode(text) == expected
    assert list(path.parent.iterdir()) == [path]


def test_a_vocabulary_of_characters_loses_nothing():
    tokenizer = Tokenizer.train(HELD_OUT, characters=True)
    assert [tokenizer.pieces[i] for i in tokenizer.encode("the ü")] == list("▁the▁ü")
    assert tokenizer.decode(tokenizer.encode("語 x²")) == "語 x²"


def test_saving_destroys_neither_another_file_nor_a_model(tokenizer, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KformerError, match="not a tokenizer"):
        tokenizer.save(tmp_path / "notes.txt")
    tokenizer.save(tmp_path / "tokenizer.model")
    (tmp_path / "model.weights.h5").touch()
    tokenizer.save(tmp_path / "tokenizer.model")
    with pytest.raises(KformerError, match="belongs to the model"):
        Tokenizer.train(HELD_OUT, 300).save(tmp_path / "tokenizer.model")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert Tokenizer.load(tmp_path / "tokenizer.model").proto == tokenizer.proto


def test_a_file_that_no_model_could_use_is_refused(tokenizer, tmp_path):
    foreign = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(source for source, _ in HELD_OUT),
        model_writer=foreign,
        vocab_size=60,
        minloglevel=2,
    )
    cases = {b"": "damaged", tokenizer.proto[:999]: "damaged", foreign.getvalue(): "pad_id=0"}
    for content, message in cases.items():
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(KformerError, match=message):
            Tokenizer.load(tmp_path / "file")
    with pytest.raises(KformerError, match="Cannot read"):
        Tokenizer.load(tmp_path)
