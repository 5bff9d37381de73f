"""A subtitle file as a document whose units are sentences. Only the text in its cues changes."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from kformer.documents.subtitles.cues import read_cues
from kformer.documents.subtitles.grouping import group_lines
from kformer.documents.subtitles.lines import Line, Tag, by_cue, sort_tags
from kformer.documents.subtitles.sharing import TAG, balanced, is_closing, share
from kformer.formats.document import Edit, Filled, Original, Unit
from kformer.support.languages import Languages, language_of
from kformer.text.markers import CLOSE, OPEN
from kformer.text.sentences import join

_LANGUAGE = re.compile(r"(?im)^Language: *([\w-]+)")  # in a header, as YouTube writes it
_ENTITY_LETTER_OR_DIGIT = re.compile(r"&#?\w+;|([^\W\d_])|(\d)")
_BREAKING_SPACES = re.compile(r"[^\S\xa0\u202f]+")
_ARROW = re.compile("(?<!-)-{2,}>")
_LEADING_DASH = re.compile("^[-–—] ")
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")
_TAG_OR_BARE_BRACKET = re.compile(f"({TAG.pattern})|<")
_NO_PAUSE = 0.05  # seconds between two cues


class Sentence(Unit):
    """The lines, of one cue or of several, that are translated together."""

    def __init__(self, lines: list[Line], original: Original) -> None:
        for_model, staying = sort_tags(lines)
        self.lines = lines
        self.staying = dict(zip(lines, staying, strict=True))  # the tags that the model never sees
        source = join(line.marked_up(tags) for line, tags in zip(lines, for_model, strict=True))
        first_line = original.number(lines[0].index)
        super().__init__(line=first_line, source=source, forms=[""], is_message=False)
        for tag in TAG.findall(source):  # each is markup to keep, and stands for itself
            self.codes.add(tag, tag, CLOSE if is_closing(tag) else OPEN)

    def shared_out(self, translation: str) -> dict[Line, str]:
        """Return the new words of each line: a translation is cut into cues, and those into lines.

        With too few words, a cue loses its last lines, or repeats the cue before it.
        """
        cues = by_cue(self.lines)
        cue_sources = [" ".join(line.words for line in lines) for lines in cues]
        cue_texts = balanced(share(translation, cue_sources))  # each closes the tags it opens
        cue_texts += [cue_texts[-1]] * (len(cues) - len(cue_texts))
        words: dict[Line, str] = {}
        for lines, cue_text in zip(cues, cue_texts, strict=True):
            texts = share(cue_text, [line.words for line in lines])
            if any(self.staying[line] for line in lines):
                texts = balanced(texts)
            texts += [""] * (len(lines) - len(texts))
            words.update(zip(lines, texts, strict=True))
        return words


class Subtitles:
    """An SRT or WebVTT file, as a `Document`. Its `kind` is `srt` or `vtt`."""

    done = "sentences translated"  # follows the count in the summary
    is_resumable = False

    def __init__(self, source: Original, kind: str) -> None:
        self.original = source
        self.result = source
        self._kind = kind
        cues = list(read_cues(source, kind))

        header_size = sum(map(len, source.lines[: cues[0].first]))
        self._language_field = _LANGUAGE.search(source.text, 0, header_size)
        language = language_of(self._language_field[1]) if self._language_field else None
        self.languages = Languages(language)

        lines = [
            Line.of(cue, index, text)
            for cue in cues
            for index, text in enumerate(cue.lines, cue.first)
        ]
        lines = [line for line in lines if _has_letters_or_digits(line)]
        self._echoes = _find_echoes(lines)
        groups = group_lines([line for line in lines if line not in self._echoes])
        self.units: Sequence[Sentence] = [
            Sentence(group, source) for group in groups if any(map(_has_letters, group))
        ]

    def plurals(self, language: str | None) -> None:
        """Return no plural rule, since subtitles have no plural forms."""
        return None

    def written(self, translations: Mapping[Sentence, Filled], language: str | None) -> bytes:
        """Return the file, in UTF-8, with these translations of its sentences."""
        words: dict[Line, str] = {}
        tags: dict[Line, list[Tag]] = {}
        for sentence, filled in translations.items():
            (translation,) = filled.forms
            words |= sentence.shared_out(self._fit_for_cue(sentence, translation))
            tags |= sentence.staying
        for echo, repeated in self._words_of_echoes(words).items():
            words[echo] = repeated
            tags[echo] = echo.tags

        new_lines = _new_lines(words, tags)
        edits = [self.original.with_line(index, text) for index, text in new_lines.items()]
        if self._language_field and language:
            start, stop = self._language_field.span(1)
            edits.append(Edit(start, stop, language))
        codec = "utf-8-sig" if self.original.has_bom else "utf-8"
        return self.original.edited(edits).encode(codec)

    def _words_of_echoes(self, words: dict[Line, str]) -> dict[Line, str]:
        """Return, for each echo of a translated line, the last new words that were shown."""
        repeated = {}
        last_shown = ""
        for line in sorted([*words, *self._echoes], key=lambda line: line.index):
            if line not in self._echoes:
                last_shown = words[line] or last_shown
            elif self._echoes[line] in words:
                repeated[line] = TAG.sub("", last_shown)
        return repeated

    def _fit_for_cue(self, sentence: Sentence, translation: str) -> str:
        """Return a translation on one line, with nothing that a player takes for markup or times.

        It also loses a dash or a full stop that would clash with the signs that stay around it.
        """
        translation = _BREAKING_SPACES.sub(" ", translation).strip()
        translation = _ARROW.sub("->", translation)

        trail = sentence.lines[-1].trail
        is_sound_or_song = trail.strip().startswith(("]", ")", "#", "♪"))
        if is_sound_or_song and sentence.source[-1].isalnum():
            translation = translation.removesuffix(".")
        if sentence.lines[0].has_dash:  # models that learnt from subtitles add their own
            translation = _LEADING_DASH.sub("", translation)
        if trail.startswith((".", "…")):
            translation = translation.rstrip(".…") or translation

        if self._kind == "vtt":
            translation = _BARE_AMPERSAND.sub("&amp;", translation)
            translation = _TAG_OR_BARE_BRACKET.sub(lambda found: found[1] or "&lt;", translation)
        return translation


def _find_echoes(lines: list[Line]) -> dict[Line, Line]:
    """Return each line that only repeats an earlier one, with the line that it repeats.

    In captions that scroll, a cue starts with the last line of the one before. A line that
    ends in punctuation, as in "No!" "No!", is really said twice.
    """
    echoes: dict[Line, Line] = {}
    for before, line in pairwise(lines):
        follows = line.cue is not before.cue and line.cue.start - before.cue.end < _NO_PAUSE
        if follows and line.words == before.words and line.words[-1].isalnum():
            echoes[line] = echoes.get(before, before)
    return echoes


def _new_lines(words: dict[Line, str], tags: dict[Line, list[Tag]]) -> dict[int, str]:
    """Return the new text of each line by its index. That of a line to be removed is empty.

    A blank line would end its cue, so a line with no words left is removed, and its tags join the
    line above.
    """
    texts: dict[int, str] = {}
    above = None
    for line in sorted(words, key=lambda line: line.index):
        texts[line.index] = line.around(words[line], tags[line]) if words[line] else ""
        if words[line] or above is None:
            above = line.index
        else:
            texts[above] += "".join(tag.text for tag in tags[line]) + line.trail.rstrip()
    return texts


def _has_letters(line: Line) -> bool:
    return any(letter for letter, _ in _ENTITY_LETTER_OR_DIGIT.findall(line.words))


def _has_letters_or_digits(line: Line) -> bool:
    return any(letter or digit for letter, digit in _ENTITY_LETTER_OR_DIGIT.findall(line.words))
