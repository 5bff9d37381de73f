"""Which lines of a subtitle file are translated together. In doubt, fewer: a wrong join moves words to a wrong time."""

from collections.abc import Iterator

import regex

from kformer.documents.cue_lines import Line
from kformer.text.sentences import split

_LONG_PAUSE = 2.0  # seconds between two cues
_MOST_CHARACTERS, _MOST_WITHOUT_PUNCTUATION = 400, 120

_END = regex.compile(r"(?r)(?P<mark>\p{Sentence_Terminal})[\p{Pe}\p{Pf}\p{Pi}\"' ]*")  # matched from the end
_TITLE = regex.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Sgt|Lt|Capt|Mme|Mlle|Sra?|Hr|Fr|vs)\.$")
_SOUND = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_SPEAKER = regex.compile(r"\p{Lu}[\p{Lu}\d .'-]+:\s")
_VOICE = regex.compile(r"<v[ .]")


def group_lines(lines: list[Line]) -> Iterator[list[Line]]:
    """Runs of lines that hold a sentence, or several if one ends within a line."""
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
            if is_full or starts_anew or own_voice not in (None, voice) or _are_apart(group[-1], line):
                yield group
                group, size, voice = [], 0, None
        group.append(line)
        size, voice = size + len(line.words), own_voice or voice
    if group:
        yield group


def _are_apart(before: Line, after: Line) -> bool:
    if after.cue.start - before.cue.end > _LONG_PAUSE or after.cue.start < before.cue.start:
        return True
    if after.has_dash or _SPEAKER.match(after.words) or _SOUND.fullmatch(before.words) or _SOUND.fullmatch(after.words):
        return True
    if before.trail.strip() or before.words.endswith(("--", "—")):  # an ellipsis, an interruption or a line of a song
        return not (after.words[0].islower() or after.lead.rstrip().endswith(("...", "…")))
    if not (end := _END.match(before.words)) or _TITLE.search(before.words):
        return False
    is_abbreviation = end["mark"] == "." and len(split(f"{before.words.split()[-1]} A")) == 1
    return after.words[0].isupper() or not is_abbreviation
