"""gettext catalogues (.po): each translated message is a pair, and one with plural forms is two."""

import gettext
import re
from collections.abc import Iterator
from typing import Any

from kformer.corpus.columns import Columns, matches
from kformer.corpus.lines import CHUNK, MAX_LINE
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.text.cleaning import clean

_MAX_ENTRY_LINES = 10_000  # polib copies a message for each line that it adds


def read_catalogue(lines: Iterator[str], columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    for index, batch in enumerate(_batches(lines, notes)):
        catalogue = _parse(batch, notes)
        if index == 0:
            singular, plural = _plural_forms(catalogue.metadata.get("Plural-Forms", ""))
            is_reversed = _is_reversed(columns, catalogue.metadata.get("Language", ""), batch[0][0], notes)
        for entry in catalogue:
            number = batch[max(entry.linenum, 1) - 1][0]
            if entry.obsolete or entry.fuzzy:
                notes.count(f"skipped, {'obsolete' if entry.obsolete else 'fuzzy'} entry", number)
            elif entry.msgid:  # or it is the header of a second catalogue
                forms = entry.msgstr_plural
                pairs = [(entry.msgid, forms.get(singular, entry.msgstr)), (entry.msgid_plural, forms.get(plural))]
                for source, target in pairs if entry.msgid_plural else pairs[:1]:
                    if not target:
                        notes.count("skipped, untranslated message", number)
                    else:
                        source, target = (target, source) if is_reversed else (source, target)
                        yield number, clean(source), clean(target)


def _batches(lines: Iterator[str], notes: Notes) -> Iterator[list[tuple[int, str]]]:
    """Numbered lines that make up whole entries, a few at a time, since polib holds all that it parses."""
    batch: list[tuple[int, str]] = []
    size, complete = 0, False
    for number, line in enumerate(lines, 1):
        line = clean(line)  # polib would also end a line at U+2028 or a form feed
        if not re.match(r'[^#]|#,|#~ (msg|")', line):  # of comments, only flags and obsolete entries matter
            continue
        keyword = line.removeprefix("#~ ")
        if not keyword.startswith('"'):
            if complete and not keyword.startswith("msgstr") and (size > CHUNK or len(batch) > _MAX_ENTRY_LINES / 10):
                yield batch
                batch, size = [], 0
            complete = keyword.startswith("msgstr")
        if not line.startswith("#") and not (line.endswith('"') and line.count('"') > 1):  # polib would cut it short
            raise notes.error(number, "is not valid gettext; put each message in double quotes")
        batch.append((number, line.replace("#,", "#, ", 1) if line.startswith("#,") else line))
        if (size := size + len(line)) > MAX_LINE + CHUNK or len(batch) > _MAX_ENTRY_LINES:
            raise notes.error(
                number, f"is in an entry beyond {MAX_LINE:,} characters or {_MAX_ENTRY_LINES:,} lines; split it"
            )
    if batch:
        yield batch


def _parse(batch: list[tuple[int, str]], notes: Notes) -> Any:
    import polib

    try:  # the last comment makes polib keep an obsolete last entry, and never take the text for a path
        return polib.pofile("".join(f"{line}\n" for _, line in batch) + "#\n", encoding="utf-8")
    except OSError as error:
        place = int(found[1]) if (found := re.search(r"\(line (\d+)\)", str(error))) else 1
        raise notes.error(batch[:place][-1][0], "is not valid gettext; check the file with msgfmt") from None


def _plural_forms(header: str) -> tuple[int, int]:
    """The forms for one thing and for three, since two may be a dual. Japanese has (0, 0), and Arabic (1, 3)."""
    try:
        form = gettext.c2py(header.partition("plural=")[2].partition(";")[0])
        return form(1), form(3)
    except (ValueError, ArithmeticError, SyntaxError):  # no rule, or a template's placeholder
        return 0, 1


def _is_reversed(columns: Columns | None, language: str, line: int, notes: Notes) -> bool:
    """Whether --columns puts the translations first. Only their language is known, so it may call msgid anything."""
    sides = ["msgid", f"msgstr (language {quoted(language)})" if language else "msgstr"]
    names = ["2", "msgstr", "target", language]
    first, second = (bool(matches(wanted, names)) for wanted in columns or ("1", "2"))
    if not (first or second):
        raise notes.error(line, f"starts a catalogue of {' and '.join(sides)}; give --columns those, or leave it out")
    notes.remark(f"source is {sides[not second]}, target is {sides[second]}")
    return not second
