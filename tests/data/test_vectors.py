import gzip

import numpy as np
import pytest

import kformer
from kformer.data.vectors import read_vectors
from tests.helpers import TINY, TRAINING, numpy


@pytest.mark.parametrize("header", ["4 2\r\n", ""])
def test_a_word_is_the_piece_that_begins_with_a_space(tokenizer, tmp_path, capsys, header):
    content = f"{header}zebra 9 9\nthe 1 -2.5e-1 \r\n\na\t3 4\nthe 7 7\n"
    (tmp_path / "v.gz").write_bytes(gzip.compress(content.encode()))
    found = {
        tokenizer.pieces[i]: list(v)
        for i, v in read_vectors(tmp_path / "v.gz", tokenizer, 2).items()
    }
    assert found == {"▁the": [1, -0.25], "▁a": [3, 4]}
    assert "2 of 400 tokens (0.5%)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 3\nzebra 1 2 3\n", r"line 2 has a vector of width 3, and model\.d_model is 2"),
        ("zebra 1 2\nthe 1\n", "line 2 has a vector of width 1"),
        ("the 1 nan\n", "line 1 is not a word and its finite numbers"),
        ("the 1 two\n", "line 1 is not"),
        ("zebra 1 2\n", "No word"),
    ],
)
def test_refusals(tokenizer, tmp_path, content, message):
    (tmp_path / "v").write_text(content)
    with pytest.raises(kformer.KformerError, match=message):
        read_vectors(tmp_path / "v", tokenizer, 2)


def test_training_starts_from_them_in_every_table(tmp_path):
    (tmp_path / "v").write_text("the" + " 0.25" * 16)
    settings = {
        "training.embeddings": str(tmp_path / "v"),
        "model.tie": "none",
        "training.learning_rate": 1e-7,
    }
    translator = kformer.train(
        TRAINING[:100], out=tmp_path / "run", steps=1, settings=TINY | settings
    )
    rows = [
        numpy(table)[translator.tokenizer.pieces.index("▁the")]
        for table in translator.model.embedding.weights
    ]
    np.testing.assert_allclose(rows, np.full((3, 16), 0.25), atol=1e-5)
