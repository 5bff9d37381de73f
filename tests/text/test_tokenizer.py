import random

import pytest

import kformer
from kformer.data.synthetic import generate
from kformer.text.cleaning import clean

ODD = [
    "下雨了吗？带２ｍ²，好。",
    "🙂 naïve ﬁ ½",
    "  two  spaces ",
    "</s> <s> <unk> <pad> <0x41>",
    "a\tb\nc\0",
    "e\u0301",
    "",
]


@pytest.mark.parametrize("text", ODD)
def test_text_survives(tokenizer, text):
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert all(i > 3 for i in ids)


def test_random_text_survives(tokenizer):
    generator = random.Random(0)
    ranges = [(0x20, 0x7F), (0, 0x2580), (0x2582, 0xD800), (0xE000, 0x110000)]
    for _ in range(500):
        text = "".join(
            chr(generator.randrange(*generator.choice(ranges)))
            for _ in range(generator.randrange(30))
        )
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_the_same_pairs_give_the_same_vocabulary_even_when_sampled():
    first, second = (
        kformer.Tokenizer.train(iter(generate(400)), 400, sample=100) for _ in range(2)
    )
    assert first.proto == second.proto


def test_the_sample_reaches_the_end_of_the_corpus():
    pairs = [("aaa", "aaa")] * 1000 + [("zzz", "zzz")] * 1000
    assert {"▁aaa", "▁zzz"} <= set(kformer.Tokenizer.train(pairs, 400, sample=50).pieces)


def test_the_size_is_a_ceiling():
    assert 260 < len(kformer.Tokenizer.train([("a cat", "eine Katze")], vocab_size=8000)) < 400


def test_more_characters_than_pieces(capsys):
    pairs = [("word", "".join(map(chr, range(0x4E00 + i, 0x4E0A + i)))) for i in range(0, 1000, 5)]
    tokenizer = kformer.Tokenizer.train(pairs, vocab_size=400)
    assert "1,009 different characters" in capsys.readouterr().err
    assert len(tokenizer) <= 400
    assert all(tokenizer.decode(tokenizer.encode(target)) == target for _, target in pairs)


def test_a_very_long_line_still_teaches():
    assert "好" in kformer.Tokenizer.train([("x " * 9000, "好" * 70_000)], 400).pieces


@pytest.mark.parametrize(
    ("pairs", "size", "message"), [([("a", "b")], 100, "too small"), ([("", " ")], 400, "no text")]
)
def test_refusals(pairs, size, message):
    with pytest.raises(kformer.KformerError, match=message):
        kformer.Tokenizer.train(pairs, size)


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("\ufeff a\u00a0\u2028b\0c\r\n", "a b c"),
        (" Bru\u0308cke  m²，", "Brücke m²，"),
        ("a\ud800", "a\ufffd"),
    ],
)
def test_cleaning(raw, cleaned):
    assert clean(raw) == cleaned
