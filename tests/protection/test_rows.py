"""What a row tells about the cuts in it."""

import pytest

from kformer.config import DecodingConfig
from kformer.protection.rows import RowReader

LONG_WORDS = ["qzxj" * 10, "the baker sells " + "qzxj" * 10, "хлеб" * 10, "किताब" * 10, "빵집" * 10]
CUT_ELSEWHERE = ["the baker " * 30, "面包" * 30, "ขนมปัง" * 10, "🙂" * 30]


@pytest.mark.parametrize("text", LONG_WORDS + CUT_ELSEWHERE)
def test_a_cut_inside_a_word_is_flagged_as_truncated(tokenizer, text):
    row = RowReader(tokenizer, DecodingConfig(max_source_length=16, protect=False)).source(text)
    assert len(row.parts) > 1
    assert row.truncated == (text in LONG_WORDS)
