"""Writing a draft into one entry of a catalogue."""

import re
import textwrap
from collections.abc import Iterator

from babel.messages.pofile import escape

from kformer.formats.document import NOTE, Edit, Filled, Original
from kformer.formats.gettext.syntax import Entry

_WIDTH = 76  # characters between the quotes of a line


def entry_edits(entry: Entry, filled: Filled, file: Original) -> Iterator[Edit]:
    """Yield the edits that give an entry its translation, a comment on it, and the flag `fuzzy`."""
    end = file.line_end(entry.line - 1)
    yield _comment(entry, filled, end)
    yield from _fuzzy_flag(entry, end)
    yield _forms(entry, filled, file, end)


def _comment(entry: Entry, filled: Filled, end: str) -> Edit:
    """Return the edit that says where the draft is from, and what it replaced.

    That is a translator's comment, since msgmerge keeps those.
    """
    lost = [f"{NOTE} was {escape(old)}" for old in entry.forms if old and old not in filled.forms]
    lines = end.join(f"# {' '.join(note.splitlines())}" for note in [filled.note, *lost])
    for start, comment in entry.comments:
        if comment.startswith(f"# {NOTE} from "):
            return Edit(start, start + len(comment), lines)
    start = entry.comments[0][0] if entry.comments else entry.fields[0].start
    return Edit(start, start, lines + end)


def _fuzzy_flag(entry: Entry, end: str) -> Iterator[Edit]:
    """Yield the edit that marks an entry as fuzzy, unless it is so already."""
    flag_lines = [(start, comment) for start, comment in entry.comments if comment.startswith("#,")]
    if not flag_lines:  # flags stand before the earlier source, which `#|` gives
        earlier = (start for start, comment in entry.comments if comment.startswith("#|"))
        start = next(earlier, entry.fields[0].start)
        yield Edit(start, start, f"#, fuzzy{end}")
        return
    start, flags = flag_lines[-1]
    if not re.search(r"\bfuzzy\b", flags):
        yield Edit(start, start + len(flags), flags.replace("#,", "#, fuzzy,", 1).rstrip(", "))


def _forms(entry: Entry, filled: Filled, file: Original, end: str) -> Edit:
    """Return the edit for all of an entry's `msgstr`. A form that was there stays as it is."""
    old = entry.fields[-len(entry.forms) :]
    written = []
    for number, form in enumerate(filled.forms):
        if number < len(old) and entry.forms[number] == form:
            written.append(file.text[old[number].start : old[number].stop])
        else:
            keyword = "msgstr" if entry.plural is None else f"msgstr[{number}]"
            strings = _strings(form, wraps="no-wrap" not in entry.flags)
            written.append(f"{keyword} {end.join(strings)}")
    return Edit(old[0].start, old[-1].stop, end.join(written), entry)


def _strings(text: str, wraps: bool) -> list[str]:
    """Return a text as quoted strings, one to a line. Several begin with an empty one.

    Babel's own wrapping takes quadratic time on a long run of punctuation.
    """
    lines = [escape(line)[1:-1] for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    if wraps:
        wrapper = textwrap.TextWrapper(
            _WIDTH, drop_whitespace=False, break_long_words=False, break_on_hyphens=False
        )
        wrapper.replace_whitespace = False
        lines = [part for line in lines for part in wrapper.wrap(line)]
    if len(lines) != 1:
        lines.insert(0, "")
    return [f'"{line}"' for line in lines]
