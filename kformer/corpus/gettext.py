"""gettext catalogues (.po): each translated message is a pair, and one with plural forms is two."""

import gettext
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kformer.corpus.columns import Columns, matches
from kformer.corpus.lines import MAX_LINE
from kformer.corpus.report import Notes, NumberedPair, quoted

_MAX_ENTRY_LINES = 10_000  # polib copies a message for each line that it adds to it
_LINE_ENDS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")  # polib would end a line at these too


def read_catalogue(lines: Iterator[str], columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    parts = ((number, _parse(entry, number, notes)) for number, entry in _entries(lines, notes))
    if (first := next(parts, None)) is None:
        return
    singular, plural = _plural_forms(notes.clean(first[1].metadata.get("Plural-Forms", "")))
    is_reversed = _is_reversed(columns, notes.clean(first[1].metadata.get("Language", "")), notes)
    for number, entry in ((number, entry) for number, part in chain([first], parts) for entry in part):
        if entry.obsolete or entry.fuzzy:
            notes.count(f"skipped, {'obsolete' if entry.obsolete else 'fuzzy'} entry", number)
            continue
        forms = entry.msgstr_plural
        for source, target in (entry.msgid, forms.get(singular, entry.msgstr)), (entry.msgid_plural, forms.get(plural)):
            if source and target:
                source, target = (target, source) if is_reversed else (source, target)
                yield number, source, target
            elif source:
                notes.count("skipped, untranslated message", number)


def _entries(lines: Iterator[str], notes: Notes) -> Iterator[tuple[int, list[str]]]:
    """Each entry's first line number and its lines. Given a whole file, polib would hold all of it in memory."""
    entry: list[str] = []
    first, size, is_complete = 0, 0, False
    for number, written in enumerate(lines, 1):
        line = notes.clean(written)
        if not re.match(r'[^#]|#,|#~ (msg|")', line):  # of comments, only flags and obsolete entries matter
            continue
        if line != written and line.endswith('"'):  # what stands between the quotes stays as written
            line = line.partition('"')[0] + _LINE_ENDS.sub(" ", written[written.find('"') : written.rfind('"') + 1])
        keyword = line.removeprefix("#~ ")
        if is_complete and not keyword.startswith(('"', "msgstr")):
            yield first, entry
            entry, size, is_complete = [], 0, False
        first, size = first if entry else number, size + len(line)
        is_complete = is_complete or keyword.startswith("msgstr")
        entry.append(re.sub("^#,", "#, ", line))  # polib needs the space
        if not re.match(r'#|[^"]*".*"$', line):  # polib would take the last letter for the quote
            raise notes.error(number, "is not valid gettext; put each message in double quotes")
        if size > MAX_LINE or len(entry) > _MAX_ENTRY_LINES:
            raise notes.error(first, f"starts an entry of over {MAX_LINE:,} characters or {_MAX_ENTRY_LINES:,} lines")
    if entry:
        yield first, entry


def _parse(entry: list[str], number: int, notes: Notes) -> Any:
    import polib

    try:  # the last comment makes polib keep an obsolete entry, and never take the text for a path
        return polib.pofile("\n".join([*entry, "#\n"]), encoding="utf-8")
    except OSError:
        raise notes.error(number, "starts an entry that is not valid gettext; check the file with msgfmt") from None


def _plural_forms(header: str) -> tuple[int, int]:
    """The forms for one thing and for three, since two may be a dual. Japanese has (0, 0), and Arabic (1, 3)."""
    try:
        form = gettext.c2py(header.partition("plural=")[2].partition(";")[0])
        return form(1), form(3)
    except (ValueError, ArithmeticError, SyntaxError):  # no rule, or a template's placeholder
        return 0, 1


def _is_reversed(columns: Columns | None, language: str, notes: Notes) -> bool:
    """Whether --columns puts the translations first. Only their language is known, so it may call msgid anything."""
    sides = ["msgid", f"msgstr (language {quoted(language)})" if language else "msgstr"]
    first, second = (bool(matches(wanted, ["2", "msgstr", "target", language])) for wanted in columns or ("1", "2"))
    if not (first or second):
        raise notes.error(1, f"starts a catalogue of {' and '.join(sides)}; give --columns those, or leave it out")
    notes.remark(f"source is {sides[not second]}, target is {sides[second]}")
    return not second
