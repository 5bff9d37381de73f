"""Byte tokens always spell whole characters, by Python's own decoder."""

import codecs

import numpy as np
import pytest

import kformer
from kformer.config import END, UNKNOWN
from kformer.decoding.beam_search import Hypotheses, State
from kformer.decoding.rules import ProperText
from tests.helpers import numpy, obsessed_with, random_model, tensor

pytestmark = pytest.mark.every_backend


def as_bytes(tokenizer, ids):
    byte_of = {i: byte for byte, i in enumerate(tokenizer.byte_ids)}
    return bytes(byte_of.get(i, ord("a")) for i in ids if i != END)


def can_be_finished(start, room):
    for more in range(room + 1):
        for filler in (b"\x80", b"\xa0"):
            try:
                return bool(codecs.decode(start + filler * more))
            except UnicodeDecodeError:
                pass
    return False


@pytest.mark.parametrize("room", [0, 1, 2, 3, 9])
def test_exactly_the_bytes_that_can_lead_to_valid_text_are_allowed(tokenizer, room):
    firsts = [b"aa" + bytes([byte]) for byte in range(0xC2, 0xF5)]
    longer = [
        b"a\xe0\xa0",
        b"a\xc3\xa4",
        b"\xe2\x82\xac",
        b"a\xf0\x90",
        b"\xf4\x8f\xbf",
        b"\xc3\xa4\xed",
        b"aaa",
    ]
    starts = [start for start in firsts + longer if can_be_finished(start, room + 1)]
    ids = np.array(
        [[[tokenizer.byte_ids[byte] for byte in start] + [0] * 10 for start in starts]], "int32"
    )
    known = {
        "limit": tensor(np.array([[4 + room]], "int32")),
        "last": tensor(ids[:, :, 2]),
        "live": Hypotheses(tensor(ids), None),
    }
    state = State(**dict.fromkeys(State._fields) | known)
    log_probs = tensor(np.zeros((1, len(starts), len(tokenizer)), "float32"))
    rule = ProperText(tokenizer, len(tokenizer))
    (allowed,) = numpy(rule(log_probs, state, tensor(np.int32(3)))) == 0
    for start, row in zip(starts, allowed, strict=True):
        expected = [can_be_finished(start + bytes([byte]), room) for byte in range(0x80, 0x100)]
        assert row[tokenizer.byte_ids[0x80:]].tolist() == expected, start
        assert row[END] == row[-1] == can_be_finished(start, 0)


def test_no_search_or_sample_has_a_broken_character_or_the_unknown_token(tokenizer):
    texts = ["the baker " * n for n in (1, 2, 3)] * 6
    favourites = [UNKNOWN, *(tokenizer.byte_ids[byte] for byte in (0xFF, 0xF4, 0xED, 0xBF, 0x80))]
    random = kformer.Translator(random_model(vocab_size=len(tokenizer)), tokenizer, extra_length=3)
    results = random.sample(texts, top_k=400, temperature=50)
    results += obsessed_with(favourites, tokenizer, extra_length=3).n_best(texts[:3], 4)[2]
    decoded = [as_bytes(tokenizer, result.ids).decode() for result in results]
    assert not "".join(decoded[:-4]).isascii() and not any(text.isascii() for text in decoded[-4:])
    assert not any(UNKNOWN in result.ids for result in results)
