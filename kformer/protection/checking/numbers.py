"""Pairing the numbers of a translation with those of its source."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal

import regex

from kformer.protection.checking.conventions import conventions_of
from kformer.protection.checking.figures import Number
from kformer.protection.checking.reading import Reader
from kformer.support.languages import Languages
from kformer.text.patterns import SPACED_LETTER

_MOST_EXPECTED = 100  # large amounts that are looked for in words, since spelling is slow
_NEAR_AN_END = 3  # words
_THIRDS = (0, 1, 2)
_DIGIT = regex.compile(r"[\d\p{No}]")
_ONE_LETTER = regex.compile(SPACED_LETTER)

Meanings = Callable[[Number], list[Hashable]]


def compare_numbers(
    source: str, translation: str, languages: Languages, may_repeat: bool
) -> tuple[list[str], list[str]]:
    """Return the numbers in digits that only the source has, and those only in the translation.

    With `may_repeat`, it does not matter how often a text has a number.
    """
    if not _DIGIT.search(source + translation):
        return [], []
    lost, new = _unpaired(source, translation, languages, may_repeat, expected=[])
    meanings = [meaning for number in lost + new for meaning in number.surely]
    amounts = [abs(meaning) for meaning in meanings if isinstance(meaning, Decimal)]
    uncommon = dict.fromkeys(amount for amount in amounts if amount not in range(101))
    if uncommon:
        expected = list(itertools.islice(uncommon, _MOST_EXPECTED))
        lost, new = _unpaired(source, translation, languages, may_repeat, expected)
    if not lost:
        new = [number for number in new if not _is_digit_of_name(number)]
    return [number.text for number in lost], [number.text for number in new]


def _is_digit_of_name(number: Number) -> bool:
    """Return whether a translation may bring this number along, as `Pos1` for `Home` does."""
    return number.is_in_name and len(number.text) == 1


def _unpaired(
    source: str, translation: str, languages: Languages, may_repeat: bool, expected: list[Decimal]
) -> tuple[list[Number], list[Number]]:
    """Return each text's numbers in digits that have no partner. No partner serves twice."""
    source_conventions, target_conventions = map(conventions_of, languages)
    any_marks = not (source_conventions.decimal_mark and target_conventions.decimal_mark)
    ours = Reader(source, source_conventions, any_marks, expected).numbers()
    theirs = Reader(translation, target_conventions, any_marks, expected).numbers()
    if may_repeat:
        ours = _without_repeats(ours)
        theirs = _without_repeats(theirs)
    articles = [number for number in theirs if number.may_be_article]
    theirs = [number for number in theirs if not number.may_be_article]

    paired: set[Number] = set()
    # Words come first, so that a word which translates a word excuses no lost digit.
    _pair(_in_words(ours), _in_words(theirs) + articles, paired)
    _pair(_in_digits(ours), _in_digits(theirs), paired)
    _pair_parts(_in_digits(ours), theirs, paired)
    _pair_parts(_in_digits(theirs), ours, paired)
    _pair_spelled(_in_digits(ours), _in_words(theirs), paired)
    _pair(_in_words(ours), _in_digits(theirs), paired)
    _pair_ones(_in_digits(ours), articles, paired)
    lost = [number for number in _in_digits(ours) if number not in paired]
    new = [number for number in _in_digits(theirs) if number not in paired]
    return lost, new


def _pair(ours: list[Number], theirs: list[Number], paired: set[Number]) -> None:
    """Add the numbers that have a partner to `paired`, the surest partners first."""
    rounds = [(_surely, _surely), (_surely, _possibly), (_possibly, _surely)]
    for our_meanings, their_meanings in rounds:
        waiting = _Waiting(theirs, their_meanings, paired)
        for number in ours:
            if number not in paired and waiting.take(our_meanings(number)):
                paired.add(number)


def _pair_parts(wholes: list[Number], others: list[Number], paired: set[Number]) -> None:
    """Pair each date, time or spaced figure whose parts all stand apart in the other text."""
    waiting = _Waiting(others, lambda number: number.surely + number.possibly, paired)
    for whole in wholes:
        if whole in paired or not whole.parts:
            continue
        partners = [waiting.take(part.surely) for part in whole.parts]
        if all(partners):
            paired.add(whole)
        else:
            paired.difference_update(partners)


def _pair_spelled(ours: list[Number], spelled: list[Number], paired: set[Number]) -> None:
    """Pair figures with the words that spell them, but for words that may well mean another thing.

    Italian's `sei` is "six" and "you are", so a word does not count at the far end of the text from
    its figure. Korean's `이` is "two" and "this", so a word of one letter does not count at all.
    """
    spelled = [number for number in spelled if not _ONE_LETTER.fullmatch(number.text)]
    for third in _THIRDS:
        figures = [number for number in ours if _third_of(number) == third]
        near = [number for number in spelled if abs(_third_of(number) - third) <= 1]
        _pair(figures, near, paired)


def _third_of(number: Number) -> int:
    """Return in which third of its text a number stands. All of a short text is its middle."""
    other_words = number.words_before + number.words_after
    if other_words <= _NEAR_AN_END:
        return 1
    return len(_THIRDS) * number.words_before // (other_words + 1)


def _pair_ones(ours: list[Number], articles: list[Number], paired: set[Number]) -> None:
    """Pair each `1` with a word for one that stands in its place, unless there are more such words.

    In many languages that word is also the article, which would excuse a lost 1 in most sentences.
    """
    ones = [number for number in ours if number not in paired and Decimal(1) in number.surely]
    articles = [number for number in articles if number not in paired]
    if len(articles) > len(ones):
        return
    waiting = _Waiting(articles, _places, paired)
    for one in ones:
        if not one.is_in_name and any(waiting.take(_places(one, shift)) for shift in (0, -1, 1)):
            paired.add(one)


def _places(number: Number, shift: int = 0) -> list[Hashable]:
    """Return how far a number is from each end of its text that is near. Further in, words move."""
    distances = {"start": number.words_before, "end": number.words_after}
    return [(end, words + shift) for end, words in distances.items() if words <= _NEAR_AN_END]


class _Waiting:
    """The numbers of one text that have no partner yet, by their meanings."""

    def __init__(self, numbers: Iterable[Number], meanings: Meanings, paired: set[Number]) -> None:
        self._paired = paired
        self._by_meaning = defaultdict[Hashable, deque[Number]](deque)
        for number in numbers:
            for meaning in meanings(number):
                self._by_meaning[meaning].append(number)

    def take(self, meanings: list[Hashable]) -> Number | None:
        """Return the first number with one of these meanings, which now counts as paired."""
        for meaning in meanings:
            queue = self._by_meaning[meaning]
            while queue:
                number = queue.popleft()
                if number not in self._paired:
                    self._paired.add(number)
                    return number
        return None


def _without_repeats(numbers: list[Number]) -> list[Number]:
    return list({number.text: number for number in numbers}.values())


def _surely(number: Number) -> list[Hashable]:
    return number.surely


def _possibly(number: Number) -> list[Hashable]:
    return number.possibly


def _in_words(numbers: list[Number]) -> list[Number]:
    return [number for number in numbers if number.is_in_words]


def _in_digits(numbers: list[Number]) -> list[Number]:
    return [number for number in numbers if not number.is_in_words]
