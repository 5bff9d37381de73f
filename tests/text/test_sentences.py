import random

import pytest

from kformer.text.sentences import Cutter, join, split

# Each is written with a bar where a sentence ends.
MARKED = [
    "A dog runs.| A cat sleeps!| Why?| Nobody knows.",
    "Dr. Smith met Mrs. Jones on St. James Ave. Tuesday.",
    "J. R. R. Tolkien wrote it.| The U.S. Army did not, e.g. General Lee.",
    "It costs 3.50 dollars.| See example.com or No. 5.| It's Tom's.| Really.",
    'He said "Stop."| "Why?" John left (quickly.)| “Why?” she asked.',
    "Wait... Maybe not. it goes on",
    "Am 3. Mai kommt z. B. Prof. Müller.| Er ist 45.| Montag, 3. Juni.",
    "1. Open the door.| Это всё.| ¿Qué?",
    "你好。|我很好！|“真的吗？”|是的。",
    "「行こう。」と言った。|そうですか？！|はい",
    "यह घर है।| वह पेड़ है।",
    ".",
]


@pytest.mark.parametrize("marked", MARKED)
def test_splitting(marked):
    assert split(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


@pytest.mark.parametrize("marked", MARKED)
def test_joining_restores_the_spaces_of_each_script(marked):
    assert join(part.strip() for part in marked.split("|")) == marked.replace("|", "")


def test_a_line_ends_a_sentence_unless_the_next_goes_on_with_it():
    text = "\n\nA heading \r\nA dog runs\nin the park.\n\n\nand more\n- one\n2) two\n\n"
    assert split(text) == ["A heading", "A dog runs in the park.", "and more", "- one", "2) two"]


def test_a_blank_has_no_sentence():
    assert split("") == [] and join([]) == ""


def test_cutting_loses_nothing_and_keeps_to_the_limit_and_to_whole_characters(tokenizer):
    generator = random.Random(0)
    for _ in range(200):
        limit = generator.randint(12, 40)
        text = "".join(generator.choices(["the ", "baker", ", ", "🙂", "x"], k=generator.randint(1, 150)))
        parts = Cutter.of(tokenizer.pieces, limit).cut(ids := tokenizer.encode(text))
        assert [i for part in parts for i in part] == ids and all(0 < len(part) <= limit for part in parts)
        assert len(parts) <= 1 + 1.5 * len(ids) / limit and "\ufffd" not in "".join(map(tokenizer.decode, parts))


def test_cutting_prefers_the_end_of_a_clause_and_then_a_space():
    cutter = Cutter.of(["▁a", "b", ","], 12)
    assert list(map(len, cutter.cut([0, 1, 0, 1, 0, 2, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1]))) == [6, 10]
    assert list(map(len, cutter.cut([0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1]))) == [7, 9]
