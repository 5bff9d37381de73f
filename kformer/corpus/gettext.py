"""gettext catalogues (.po): each translated message is a pair, and one with plural forms is two."""

from collections.abc import Iterator
from itertools import chain

from kformer.corpus import po_header
from kformer.corpus.columns import Columns, matches
from kformer.corpus.po_header import GERMANIC, Plurals
from kformer.corpus.po_syntax import has_stray_bytes, read_entries
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.languages import Languages, suits


def read_catalogue(lines: Iterator[str], codec: str, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    entries = read_entries((f"{line}\n" for line in lines), "utf-8" if codec.startswith("utf") else codec, notes)
    if (first := next(entries, None)) is None:
        return
    header = first.forms[0] if first.is_header else ""
    plurals, is_reversed = Plurals.of(header) or GERMANIC, _is_reversed(header, columns, notes)
    for entry in (entry for entry in chain([first], entries) if not entry.is_header):
        if entry.is_obsolete or entry.is_fuzzy:
            notes.count(f"skipped, {'obsolete' if entry.is_obsolete else 'fuzzy'} entry", entry.line)
            continue
        forms, one = dict(enumerate(entry.forms)), 0 if entry.plural is None else plurals.forms[1]
        for source, target in (
            (entry.source, forms.get(one)),
            (entry.plural, forms.get(plurals.forms[3])),
        ):  # 2 is a dual
            if source and target and has_stray_bytes(source + target):
                notes.count("skipped, escapes that are not text in the file's charset", entry.line)
            elif source and target:
                yield (entry.line, target, source) if is_reversed else (entry.line, source, target)
            elif source:
                notes.count("skipped, untranslated message", entry.line)


def _is_reversed(header: str, columns: Columns | None, notes: Notes) -> bool:
    """Whether the translations are the source. Only their language is known, so --columns may call msgid anything."""
    named, (own, language), expected = po_header.field(header, "Language"), po_header.languages(header), notes.expected
    sides = ["msgid", f"msgstr (language {quoted(named)})" if named else "msgstr"]
    if columns:
        first, second = (bool(matches(wanted, ["2", "msgstr", "target", named])) for wanted in columns)
        if not (first or second):
            raise notes.error(1, f"starts a catalogue of {' and '.join(sides)}; give --columns those, or leave it out")
    else:
        second = suits(language, expected.target) or not suits(language, expected.source)
    notes.remark(f"source is {sides[not second]}, target is {sides[second]}")
    is_english = language and not suits(language, "en") and not expected.pair  # as msgid is, by gettext's convention
    languages = Languages(own or ("en" if is_english else None), language)
    notes.languages = languages if second else languages.reversed()
    return not second
