import pytest

from kformer.data.likeness import Likeness
from kformer.data.synthetic import generate

PAIRS = generate(300)
LIKENESS = Likeness(PAIRS[:200])
SOURCES, TARGETS = map(list, zip(*PAIRS[200:], strict=True))


@pytest.mark.parametrize(
    ("lines", "side"),
    [
        (SOURCES, "source"),
        (TARGETS, "target"),
        (TARGETS[:90] + SOURCES[:10], "target"),
        (TARGETS[:50] + SOURCES[:50], None),
        (SOURCES[:3], None),
        (["你好。"] * 20, None),
        ([], None),
    ],
)
def test_only_text_that_plainly_resembles_a_side_has_one(lines, side):
    assert LIKENESS.side_of(lines) == side


def test_a_script_without_spaces_is_known_by_its_characters():
    likeness = Likeness([("I like tea.", "我喜欢茶。"), ("He likes cats.", "他喜欢猫。")])
    assert likeness.side_of(["我的猫在哪里？"] * 10) == "target"


def test_where_both_sides_share_a_language_no_text_has_a_side():
    likeness = Likeness([(source.replace("e ", " ", 1), source) for source in SOURCES])
    assert likeness.side_of(SOURCES) != "source"
