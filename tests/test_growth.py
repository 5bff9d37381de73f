"""The check of growth tells a quadratic cost from a linear one."""

import re

from tests.growth import grows_in_proportion, run_of


def test_a_search_that_starts_again_at_each_character_is_caught():
    assert not grows_in_proportion(
        re.compile("a+b").search, run_of("a"), size=8_000, negligible=0.002
    )


def test_a_single_pass_is_accepted_however_slow():
    assert grows_in_proportion(
        lambda text: [character.upper() for character in text], run_of("a"), 400_000, 0
    )
