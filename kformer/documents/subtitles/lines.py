"""A line of a cue: its words, and the signs and tags that stay when the words are replaced."""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex

from kformer.documents.subtitles.cues import Cue
from kformer.documents.subtitles.sharing import TAG, Gap, closing_of, is_closing, word_gaps

_SIGN = r"[\s♪♫…]|#(?!\w)|\.{3,}+|&nbsp;|&[lr][lr]m;"
_DASH = r"[-‐–—](?!\d)|>>|&gt;&gt;"
_SPEAKER = r"\p{Lu}[\p{Lu}\d .'-]{1,30}(?: ?\([^()]*\))?:\s"  # ANNA (softly):
_LEAD = regex.compile(rf"\s*+(?P<dash>{_DASH})?\s*+(?P<speaker>{_SPEAKER})?(?:{_SIGN})*+")
_TRAIL = regex.compile(rf"(?r)(?:{_SIGN})*+")  # matched backwards from the end
_SOUND = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")  # [door slams]


class Tag(NamedTuple):
    """A piece of markup in a line, such as `<i>`."""

    offset: int  # in the line without its tags
    text: str


@dataclass(frozen=True, eq=False)
class Line:
    """A line of a cue. Without its tags, it is `lead + words + trail`."""

    cue: Cue
    index: int  # in the file
    tags: list[Tag]
    lead: str  # such as a dash, a speaker's name or a note of music
    words: str  # what is translated
    trail: str
    has_dash: bool
    is_new_voice: bool  # by a dash or a speaker's name
    is_sound: bool  # whether the words stand in brackets

    @classmethod
    def of(cls, cue: Cue, index: int, text: str) -> "Line":
        """Take the text of a line apart."""
        plain = TAG.sub("", text)
        lead = _LEAD.match(plain)
        start = lead.end()
        end = start + _TRAIL.match(plain[start:]).start()
        is_sound = bool(_SOUND.fullmatch(plain[start:end]))
        if is_sound:  # its brackets stay
            start += 1
            end -= 1
        return cls(
            cue=cue,
            index=index,
            tags=_find_tags(text),
            lead=plain[:start],
            words=plain[start:end],
            trail=plain[end:],
            has_dash=bool(lead["dash"]),
            is_new_voice=bool(lead["dash"] or lead["speaker"]),
            is_sound=is_sound,
        )

    def place(self, tag: Tag) -> int:
        """Return how many characters of the words come before a tag."""
        return min(max(tag.offset - len(self.lead), 0), len(self.words))

    def marked_up(self, tags: list[Tag]) -> str:
        """Return the words with these of the line's tags in them."""
        return _insert(self.words, [Tag(self.place(tag), tag.text) for tag in tags])

    def around(self, words: str, tags: list[Tag]) -> str:
        """Return the line with other words. A tag between words keeps its relative place."""
        gaps = [(0, 0), *word_gaps(words), (len(words), len(words))]
        moved = []
        offset = 0
        for tag in tags:
            place = self.place(tag)
            if place == 0:
                new_place = 0
            elif place == len(self.words):
                new_place = len(words)
            else:
                end, start = _nearest(gaps, place * len(words) / len(self.words))
                leans_back = self.words[place].isspace() or is_closing(tag.text)
                new_place = end if leans_back else start
            offset = max(offset, tag.offset + new_place - place)  # tags keep their order
            moved.append(Tag(offset, tag.text))
        return _insert(self.lead + words + self.trail, moved)


def _find_tags(text: str) -> list[Tag]:
    tags = []
    removed = 0  # characters of the tags so far
    for found in TAG.finditer(text):
        tags.append(Tag(found.start() - removed, found[0]))
        removed += len(found[0])
    return tags


def _insert(text: str, tags: list[Tag]) -> str:
    """Return a text with each tag at its offset."""
    pieces = []
    start = 0
    for tag in tags:
        pieces += [text[start : tag.offset], tag.text]
        start = tag.offset
    pieces.append(text[start:])
    return "".join(pieces)


def _nearest(gaps: list[Gap], place: float) -> Gap:
    """Return the gap between words that begins nearest to a place."""
    index = bisect.bisect_left(gaps, place, key=lambda gap: gap[0])
    neighbours = gaps[max(index - 1, 0) : index + 1]
    return min(neighbours, key=lambda gap: abs(gap[0] - place))


def by_cue(lines: list[Line]) -> list[list[Line]]:
    """Return consecutive lines in one list for each cue."""
    return [list(group) for _, group in groupby(lines, key=lambda line: line.cue.first)]


class _Placed(NamedTuple):
    """A tag of a sentence, known by its line."""

    line: Line
    number: int  # among its line's tags

    @property
    def tag(self) -> Tag:
        return self.line.tags[self.number]

    @property
    def place(self) -> int:
        return self.line.place(self.tag)


def sort_tags(lines: list[Line]) -> tuple[list[list[Tag]], list[list[Tag]]]:
    """Return, for each line of a sentence, the tags that go through the model and those that stay.

    Only a pair that marks some words of a line goes. If a tag stays between words, as a timestamp
    does, all stay, since the two kinds could end up crossed.
    """
    marking = _tags_that_mark_words(lines)
    going = []
    staying = []
    for line in lines:
        placed = [_Placed(line, number) for number in range(len(line.tags))]
        going.append([each.tag for each in placed if each in marking])
        staying.append([each.tag for each in placed if each not in marking])
        if any(0 < line.place(tag) < len(line.words) for tag in staying[-1]):
            return [[] for _ in lines], [line.tags for line in lines]
    return going, staying


def _tags_that_mark_words(lines: list[Line]) -> set[_Placed]:
    """Return the tags of the pairs that neither enclose whole lines nor name a voice."""
    marking = set()
    for cue_lines in by_cue(lines):
        for opening, closing in _pairs(cue_lines):
            is_around_lines = opening.place == 0 and closing.place == len(closing.line.words)
            if closing.tag.text != "</v>" and not is_around_lines:
                marking |= {opening, closing}
    return marking


def _pairs(lines: list[Line]) -> Iterator[tuple[_Placed, _Placed]]:
    """Yield each closing tag of a cue, after the nearest tag that it closes."""
    opened: list[tuple[str, _Placed]] = []  # each after the tag that would close it
    awaited: Counter[str] = Counter()  # how often each closing tag is in `opened`
    for line in lines:
        for number, tag in enumerate(line.tags):
            closing = closing_of(tag.text)
            if not is_closing(tag.text):
                opened.append((closing, _Placed(line, number)))
                awaited[closing] += 1
                continue
            while awaited[closing]:
                its_closing, opening = opened.pop()
                awaited[its_closing] -= 1
                if its_closing == closing:
                    yield opening, _Placed(line, number)
                    break
