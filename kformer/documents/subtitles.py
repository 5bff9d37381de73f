"""Translating a subtitle file (.srt or .vtt) sentence by sentence. Only the lines of text in its cues change."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, starmap

from kformer.documents.cue_lines import Line, Tag, sort_tags
from kformer.documents.cue_sentences import group_lines
from kformer.documents.cues import read_cues
from kformer.documents.results import Results, give_up, usable
from kformer.documents.sharing import TAG, balanced, share
from kformer.documents.source import Source
from kformer.languages import Languages, language_of
from kformer.text.sentences import join

_WORDS = re.compile(r"&#?\w+;|([^\W\d_])|(\d)")  # an entity, a letter or a digit


class Sentence:
    def __init__(self, lines: list[Line]) -> None:
        going, staying = sort_tags(lines)
        self.lines, self.staying = lines, dict(zip(lines, staying, strict=True))
        self.text = join(map(Line.marked_up, lines, going))

    def shared_out(self, translation: str) -> dict[Line, str]:
        """The new words of each line. With too few words, a cue loses its last lines, or repeats the cue before it."""
        cues = [list(lines) for _, lines in groupby(self.lines, key=lambda line: line.cue.first)]
        parts = balanced(share(translation, [" ".join(line.words for line in lines) for lines in cues]))
        words: dict[Line, str] = {}
        for number, lines in enumerate(cues):
            rows = share(parts[min(number, len(parts) - 1)], [line.words for line in lines])
            rows = balanced(rows) if any(self.staying[line] for line in lines) else rows
            words.update(zip(lines, rows + [""] * (len(lines) - len(rows)), strict=True))
        return words


class Subtitles:
    def __init__(self, source: Source, kind: str) -> None:
        self.source, self._kind = source, kind
        self._cues = list(read_cues(source, kind))
        named = re.search(
            r"(?im)^Language:(.*)", "\n".join(source.lines[: self._cues[0].first])
        )  # as YouTube writes it
        self.languages = Languages(named and language_of(named[1]))
        lines = [Line.of(cue, index, text) for cue in self._cues for index, text in enumerate(cue.lines, cue.first)]
        lines = [line for line in lines if any(map(any, _WORDS.findall(line.words)))]
        self._echoes = _find_echoes(lines)
        groups = group_lines([line for line in lines if line not in self._echoes])
        self._sentences = [Sentence(group) for group in groups if any(_has_letters(line.words) for line in group)]

    def texts(self) -> Iterator[str]:
        """What the model has to translate."""
        return (sentence.text for sentence in self._sentences)

    def translated(self, results: Results) -> tuple[bytes, str]:
        """The new file in UTF-8, and a line that counts its sentences."""
        words: dict[Line, str] = {}
        tags: dict[Line, list[Tag]] = {}
        count = 0
        for sentence in self._sentences:
            if translation := self._translation(sentence, results):
                words |= sentence.shared_out(translation)
                tags |= sentence.staying
                count += 1
        shown = ""
        for line in sorted([*words, *self._echoes], key=lambda line: line.index):
            if line not in self._echoes:
                shown = words[line] or shown
            elif self._echoes[line] in words:
                words[line], tags[line] = TAG.sub("", shown), line.tags
        text = self.source.edited(starmap(self.source.with_line, _new_lines(words, tags).items()))
        summary = f"{count:,} of {len(self._sentences):,} sentences translated, in {len(self._cues):,} cues"
        return text.encode("utf-8-sig" if self.source.has_bom else "utf-8"), summary

    def _translation(self, sentence: Sentence, results: Results) -> str:
        """On one line, and with nothing that a player would take for markup or for the times of a new cue."""
        number, notes = sentence.lines[0].index + 1, self.source.notes
        if (translation := usable(sentence.text, results, number, notes)) is None:
            return ""
        if sorted(TAG.findall(translation)) != sorted(TAG.findall(sentence.text)):
            give_up("the translation does not keep its tags", number, notes)
            return ""
        translation = re.sub("-{2,}>", "->", re.sub(r"[^\S\xa0\u202f]+", " ", translation).strip())
        if sentence.lines[0].has_dash:  # models that learnt from subtitles add their own
            translation = re.sub(r"^[-–—] ", "", translation)
        if sentence.lines[-1].trail.startswith((".", "…")):
            translation = translation.rstrip(".…") or translation
        if self._kind == "vtt":
            translation = re.sub(r"&(?!#?\w+;)", "&amp;", translation)
            translation = re.sub(f"({TAG.pattern})|<", lambda found: found[1] or "&lt;", translation)
        return translation


def _find_echoes(lines: list[Line]) -> dict[Line, Line]:
    """In captions that scroll, a cue starts with the last line of the one before. Gives each such line's original."""
    echoes: dict[Line, Line] = {}
    for before, line in pairwise(lines):
        follows = line.cue is not before.cue and line.cue.start - before.cue.end < 0.05
        if follows and line.words == before.words and line.words[-1].isalnum():
            echoes[line] = echoes.get(before, before)
    return echoes


def _new_lines(words: dict[Line, str], tags: dict[Line, list[Tag]]) -> dict[int, str]:
    """A blank line would end its cue, so a line with no words left is removed and its tags join the line above."""
    lines: dict[int, str] = {}
    for line in sorted(words, key=lambda line: line.index):
        if words[line] or not lines:
            lines[above := line.index] = words[line] and line.around(words[line], tags[line])
        else:
            lines[above] += "".join(tag.text for tag in tags[line]) + line.trail.rstrip()
            lines[line.index] = ""
    return lines


def _has_letters(text: str) -> bool:
    return any(letter for letter, _ in _WORDS.findall(text))
