"""A cue's lines: the words of each and what stays when they are replaced, and which make a sentence together."""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex

from kformer.documents.subtitles.cues import Cue
from kformer.documents.subtitles.sharing import TAG, closing_of, is_closing, word_gaps
from kformer.text.sentences import split

_SIGNS = r"[\s♪♫…]|#(?!\w)|\.{3,}+|&nbsp;|&[lr][lr]m;"
_SPEAKER = r"\p{Lu}[\p{Lu}\d .'-]{1,30}(?: ?\([^()]*\))?:\s"
_LEAD = regex.compile(
    rf"\s*+(?P<dash>[-‐–—](?!\d)|>>|&gt;&gt;)?\s*+(?P<speaker>{_SPEAKER})?(?:{_SIGNS})*+"
)
_TRAIL = regex.compile(rf"(?r)(?:{_SIGNS})*+")  # matched from the end
_LONG_PAUSE = 2.0  # seconds between two cues
_MOST_CHARACTERS, _MOST_WITHOUT_PUNCTUATION = 400, 120

_END = regex.compile(
    r"(?r)(?P<mark>\p{Sentence_Terminal})[\p{Pe}\p{Pf}\p{Pi}\"' ]*"
)  # matched from the end
_TITLE = regex.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Sgt|Lt|Capt|Mme|Mlle|Sra?|Hr|Fr|vs)\.$")
_SOUND = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_VOICE = regex.compile(r"<v[ .]")


class Tag(NamedTuple):
    offset: int  # in the line without its tags
    text: str


@dataclass(frozen=True, eq=False)
class Line:
    cue: Cue
    index: int  # in the file
    tags: list[Tag]
    lead: str
    words: str
    trail: str
    has_dash: bool
    is_new_voice: bool
    is_sound: bool

    @classmethod
    def of(cls, cue: Cue, index: int, text: str) -> "Line":
        tags, removed = [], 0
        for found in TAG.finditer(text):
            tags.append(Tag(found.start() - removed, found[0]))
            removed += len(found[0])
        plain = TAG.sub("", text)
        lead = _LEAD.match(plain)
        rest = plain[lead.end() :]
        end = _TRAIL.match(rest).start()
        start, end = (1, end - 1) if (is_sound := bool(_SOUND.fullmatch(rest[:end]))) else (0, end)
        texts = lead[0] + rest[:start], rest[start:end], rest[end:]
        return cls(
            cue,
            index,
            tags,
            *texts,
            bool(lead["dash"]),
            bool(lead["dash"] or lead["speaker"]),
            is_sound,
        )

    def place(self, tag: Tag) -> int:
        """How many characters of the words come before `tag`."""
        return min(max(tag.offset - len(self.lead), 0), len(self.words))

    def marked_up(self, tags: list[Tag]) -> str:
        """The words with some of the line's tags."""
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


class _Placed(NamedTuple):
    """A tag of a sentence."""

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
    going = set()
    for _, cue_lines in groupby(lines, key=lambda line: line.cue.first):
        for opening, closing in _pairs(list(cue_lines)):
            is_around_lines = opening.place == 0 and closing.place == len(closing.line.words)
            if closing.tag.text != "</v>" and not is_around_lines:
                going |= {opening, closing}

    gone = [
        [tag for index, tag in enumerate(line.tags) if (line, index) in going] for line in lines
    ]
    kept = [
        [tag for index, tag in enumerate(line.tags) if (line, index) not in going] for line in lines
    ]
    if any(
        0 < line.place(tag) < len(line.words)
        for line, tags in zip(lines, kept, strict=True)
        for tag in tags
    ):
        return [[] for _ in lines], [line.tags for line in lines]
    return gone, kept


def _pairs(lines: list[Line]) -> Iterator[tuple[_Placed, _Placed]]:
    """Yield each closing tag of a cue with the nearest tag that it closes."""
    opened: list[tuple[str, _Placed]] = []
    awaited: Counter[str] = Counter()
    for line in lines:
        for index, tag in enumerate(line.tags):
            closing = closing_of(tag.text)
            if not is_closing(tag.text):
                opened.append((closing, _Placed(line, index)))
                awaited[closing] += 1
                continue
            while awaited[closing]:
                its_closing, opening = opened.pop()
                awaited[its_closing] -= 1
                if its_closing == closing:
                    yield opening, _Placed(line, index)
                    break


def _nearest(gaps: list[tuple[int, int]], place: float) -> tuple[int, int]:
    index = bisect.bisect_left(gaps, place, key=lambda gap: gap[0])
    return min(gaps[max(index - 1, 0) : index + 1], key=lambda gap: abs(gap[0] - place))


def _insert(text: str, tags: list[Tag]) -> str:
    ends = [0, *(tag.offset for tag in tags)]
    return (
        "".join(text[start : tag.offset] + tag.text for start, tag in zip(ends, tags, strict=False))
        + text[ends[-1] :]
    )


def group_lines(lines: list[Line]) -> Iterator[list[Line]]:
    """Runs of lines that hold a sentence, or several if one ends within a line. In doubt, they are shorter."""
    is_punctuated = 20 * sum(bool(_END.match(line.words)) for line in lines) >= len(lines)
    most = _MOST_CHARACTERS if is_punctuated else _MOST_WITHOUT_PUNCTUATION
    group: list[Line] = []
    size, voice = 0, None
    for line in lines:
        own_voice = next((tag.text for tag in line.tags if _VOICE.match(tag.text)), None)
        if group:
            is_new_cue = line.cue is not group[-1].cue
            is_full = size + len(line.words) > (most if is_new_cue else 2 * _MOST_CHARACTERS)
            starts_anew = is_new_cue and not is_punctuated and line.words[0].isupper()
            if (
                is_full
                or starts_anew
                or own_voice not in (None, voice)
                or _are_apart(group[-1], line)
            ):
                yield group
                group, size, voice = [], 0, None
        group.append(line)
        size, voice = size + len(line.words), own_voice or voice
    if group:
        yield group


def _are_apart(before: Line, after: Line) -> bool:
    if after.cue.start - before.cue.end > _LONG_PAUSE or after.cue.start < before.cue.start:
        return True
    if after.is_new_voice or before.is_sound or after.is_sound:
        return True
    if before.trail.strip() or before.words.endswith(
        ("--", "—")
    ):  # an ellipsis, an interruption or a line of a song
        return not (after.words[0].islower() or after.lead.rstrip().endswith(("...", "…")))
    if not (end := _END.match(before.words)) or _TITLE.search(before.words):
        return False
    is_abbreviation = end["mark"] == "." and len(split(f"{before.words.split()[-1]} A")) == 1
    return after.words[0].isupper() or not is_abbreviation
