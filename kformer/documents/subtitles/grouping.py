"""Which lines of a subtitle file make a sentence together."""

from collections.abc import Iterator

import regex

from kformer.documents.subtitles.lines import Line
from kformer.text.sentences import split

_LONG_PAUSE = 2.0  # seconds between two cues
_MOST_CHARACTERS = 400
_MOST_WITHOUT_PUNCTUATION = 120
_MOST_WITHIN_CUE = 2 * _MOST_CHARACTERS
_LINES_PER_SENTENCE_END = 20  # with more, a file counts as having no punctuation

# The end of a sentence at the end of a line: `(?r)` matches backwards from there.
_END = regex.compile(r"(?r)(?P<mark>\p{Sentence_Terminal})[\p{Pe}\p{Pf}\p{Pi}\"' ]*")
_TITLE = regex.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Sgt|Lt|Capt|Mme|Mlle|Sra?|Hr|Fr|vs)\.$")
_VOICE = regex.compile(r"<v[ .]")


def group_lines(lines: list[Line]) -> Iterator[list[Line]]:
    """Yield the runs of lines that hold a sentence, or several if one ends within a line.

    In doubt, the runs are shorter.
    """
    sentence_ends = sum(bool(_END.match(line.words)) for line in lines)
    is_punctuated = len(lines) <= _LINES_PER_SENTENCE_END * sentence_ends
    group: list[Line] = []
    size = 0  # of the group, in characters
    voice = None  # of the group
    for line in lines:
        own_voice = _voice_of(line)
        if group and (
            own_voice not in (None, voice)
            or _is_full(group[-1], line, size, is_punctuated)
            or _are_apart(group[-1], line, is_punctuated)
        ):
            yield group
            group = []
            size = 0
            voice = None
        group.append(line)
        size += len(line.words)
        voice = own_voice or voice
    if group:
        yield group


def _voice_of(line: Line) -> str | None:
    """Return the tag that says who speaks a line, such as `<v Anna>`, if it has one."""
    return next((tag.text for tag in line.tags if _VOICE.match(tag.text)), None)


def _is_full(last: Line, line: Line, size: int, is_punctuated: bool) -> bool:
    """Return whether a group of `size` characters, which ends in `last`, has no room for a line."""
    if line.cue is last.cue:
        most = _MOST_WITHIN_CUE
    elif is_punctuated:
        most = _MOST_CHARACTERS
    else:
        most = _MOST_WITHOUT_PUNCTUATION
    return size + len(line.words) > most


def _are_apart(before: Line, after: Line, is_punctuated: bool) -> bool:
    """Return whether the times or the text of two lines show that they are not one sentence."""
    starts_with_capital = after.words[0].isupper()
    if not is_punctuated and starts_with_capital and after.cue is not before.cue:
        return True
    pause = after.cue.start - before.cue.end
    if pause > _LONG_PAUSE or after.cue.start < before.cue.start:
        return True
    if after.is_new_voice or before.is_sound or after.is_sound:
        return True

    # An ellipsis, an interruption or a line of a song.
    if before.trail.strip() or before.words.endswith(("--", "—")):
        goes_on = after.words[0].islower() or after.lead.rstrip().endswith(("...", "…"))
        return not goes_on

    end = _END.match(before.words)
    if not end or _TITLE.search(before.words):
        return False
    is_abbreviation = end["mark"] == "." and _is_abbreviation(before.words.split()[-1])
    return starts_with_capital or not is_abbreviation


def _is_abbreviation(word: str) -> bool:
    """Return whether a word's full stop ends no sentence, even with a capital letter after it."""
    return len(split(f"{word} A")) == 1
