"""A subtitle file as a document whose units are sentences. Only the lines of text in its cues change."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise, starmap

from kformer.documents.subtitles.cues import read_cues
from kformer.documents.subtitles.lines import Line, Tag, group_lines, sort_tags
from kformer.documents.subtitles.sharing import TAG, balanced, is_closing, share
from kformer.formats.document import Edit, Filled, Original, Unit
from kformer.support.languages import Languages, language_of
from kformer.text.markers import CLOSE, OPEN
from kformer.text.sentences import join

_LANGUAGE = re.compile(r"(?im)^Language: *([\w-]+)")  # in a header, as YouTube writes it
_WORDS = re.compile(r"&#?\w+;|([^\W\d_])|(\d)")  # an entity, a letter or a digit


class Sentence(Unit):
    def __init__(self, lines: list[Line], original: Original) -> None:
        going, staying = sort_tags(lines)
        self.lines, self.staying = lines, dict(zip(lines, staying, strict=True))
        text = join(map(Line.marked_up, lines, going))
        super().__init__(
            line=original.number(lines[0].index), source=text, forms=[""], is_message=False
        )
        for tag in TAG.findall(text):
            self.codes.add(tag, tag, CLOSE if is_closing(tag) else OPEN)

    def shared_out(self, translation: str) -> dict[Line, str]:
        """The new words of each line. With too few words, a cue loses its last lines, or repeats the cue before it."""
        cues = [list(lines) for _, lines in groupby(self.lines, key=lambda line: line.cue.first)]
        parts = balanced(
            share(translation, [" ".join(line.words for line in lines) for lines in cues])
        )
        words: dict[Line, str] = {}
        for number, lines in enumerate(cues):
            rows = share(parts[min(number, len(parts) - 1)], [line.words for line in lines])
            rows = balanced(rows) if any(self.staying[line] for line in lines) else rows
            words.update(zip(lines, rows + [""] * (len(lines) - len(rows)), strict=True))
        return words


class Subtitles:
    done, is_resumable = "sentences translated", False

    def __init__(self, source: Original, kind: str) -> None:
        self.original, self.result, self._kind = source, source, kind
        self._cues = list(read_cues(source, kind))
        self._named = _LANGUAGE.search(
            source.text, 0, sum(map(len, source.lines[: self._cues[0].first]))
        )
        self.languages = Languages(self._named and language_of(self._named[1]))
        lines = [
            Line.of(cue, index, text)
            for cue in self._cues
            for index, text in enumerate(cue.lines, cue.first)
        ]
        lines = [line for line in lines if any(map(any, _WORDS.findall(line.words)))]
        self._echoes = _find_echoes(lines)
        groups = group_lines([line for line in lines if line not in self._echoes])
        self.units: Sequence[Sentence] = [
            Sentence(group, source) for group in groups if any(map(_has_letters, group))
        ]

    def plurals(self, language: str | None) -> None:
        return None

    def written(self, translations: Mapping[Sentence, Filled], language: str | None) -> bytes:
        words: dict[Line, str] = {}
        tags: dict[Line, list[Tag]] = {}
        for sentence, ((translation,), *_) in translations.items():
            words |= sentence.shared_out(self._fit_for_cue(sentence, translation))
            tags |= sentence.staying
        shown = ""
        for line in sorted([*words, *self._echoes], key=lambda line: line.index):
            if line not in self._echoes:
                shown = words[line] or shown
            elif self._echoes[line] in words:
                words[line], tags[line] = TAG.sub("", shown), line.tags
        edits = list(starmap(self.original.with_line, _new_lines(words, tags).items()))
        edits += [Edit(*self._named.span(1), language)] if self._named and language else []
        return self.original.edited(edits).encode("utf-8-sig" if self.original.has_bom else "utf-8")

    def _fit_for_cue(self, sentence: Sentence, translation: str) -> str:
        """Return a translation on one line, with nothing that a player would take for markup or times."""
        translation = re.sub(r"[^\S\xa0\u202f]+", " ", translation).strip()
        translation = re.sub("(?<!-)-{2,}>", "->", translation)
        if (
            sentence.lines[-1].trail.strip().startswith(("]", ")", "#", "♪"))
            and sentence.source[-1].isalnum()
        ):
            translation = translation.removesuffix(".")
        if sentence.lines[0].has_dash:  # models that learnt from subtitles add their own
            translation = re.sub(r"^[-–—] ", "", translation)
        if sentence.lines[-1].trail.startswith((".", "…")):
            translation = translation.rstrip(".…") or translation
        if self._kind == "vtt":
            translation = re.sub(r"&(?!#?\w+;)", "&amp;", translation)
            translation = re.sub(
                f"({TAG.pattern})|<", lambda found: found[1] or "&lt;", translation
            )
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


def _has_letters(line: Line) -> bool:
    return any(letter for letter, _ in _WORDS.findall(line.words))
