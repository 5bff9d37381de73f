"""The grammar of a gettext catalogue, as `msgfmt` reads it. Each entry knows its place, so that it can be edited."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kformer.formats.document import NOTE, Unit, has_stray_bytes
from kformer.formats.lines import MAX_LINE
from kformer.formats.notes import Notes

ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]+)|(.))")
_LETTERS = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_TOKEN = re.compile(
    r'[\s\ufeff]*+(?:"(?P<string>(?:[^"\\]|\\[0-7abfnrtv\\"]|\\x[0-9A-Fa-f])*+)"'
    r"|(?P<keyword>msg(?:ctxt|id_plural|id|str(?:\s*\[\s*\d{1,3}\s*])?)|domain)"
    r"|(?P<obsolete>#~(?!\|))|(?P<comment>#[^\r\n]*)|(?P<other>.))"
)
_KEYWORDS = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d+])+)")


@dataclass
class Field:
    """A keyword with its strings. `start` and `stop` are offsets in the file's text."""

    keyword: str
    line: int
    start: int
    stop: int
    strings: list[str] = field(default_factory=list)  # as written


@dataclass(eq=False, kw_only=True)
class Entry(Unit):
    fields: list[Field]
    comments: list[tuple[int, str]]  # each with its offset

    @property
    def is_header(self) -> bool:
        return not self.source and self.state != "obsolete" and self.key is None

    @property
    def is_message_in_use(self) -> bool:
        """Whether it has a source, and is not obsolete."""
        return bool(self.source) and self.state != "obsolete"


def read_entries(lines: Iterable[str], codec: str, notes: Notes) -> Iterator[Entry]:
    """`lines` have their ends. A numeric escape is a byte in `codec`; one that is no text becomes a lone surrogate."""
    fields: list[Field] = []
    comments: list[tuple[int, str]] = []
    is_obsolete = False
    for kind, text, line, (start, stop), in_obsolete_line in _tokens(lines, notes):
        starts_anew = kind == "comment" or (kind == "keyword" and not text.startswith("msgstr"))
        if fields and starts_anew and fields[-1].keyword.startswith(("msgstr", "domain")):
            yield from _entry(fields, comments, is_obsolete, codec, notes)
            fields, comments = [], []
        if kind == "comment":
            comments.append((start, text))
        elif kind == "keyword":
            fields.append(Field("".join(text.split()), line, start, stop))
            is_obsolete = in_obsolete_line
        elif fields:
            fields[-1].strings.append(text)
            fields[-1].stop = stop
        else:
            raise notes.error(line, "is not valid gettext; check the file with msgfmt")
        if stop - (comments[0][0] if comments else fields[0].start) > MAX_LINE:
            raise notes.error(
                fields[0].line if fields else line,
                f"starts an entry of over {MAX_LINE:,} characters; shorten it",
            )
    yield from _entry(fields, comments, is_obsolete, codec, notes) if fields else ()


def unescaped(strings: Iterable[str], codec: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return _LETTERS.get(escape[3], escape[0])
        byte = (int(escape[1], 8) if escape[1] else int(escape[2][-2:], 16)) & 0xFF
        return chr(byte if byte < 0x80 else 0xDC00 + byte)

    text = "".join(ESCAPE.sub(character, string) for string in strings)
    if not has_stray_bytes(text):
        return text
    try:
        return text.encode(codec, "surrogateescape").decode(codec)
    except UnicodeError:
        return text


def _tokens(
    lines: Iterable[str], notes: Notes
) -> Iterator[tuple[str, str, int, tuple[int, int], bool]]:
    offset = 0
    for number, line in enumerate(lines, 1):
        is_obsolete = False
        for token in _TOKEN.finditer(line.rstrip()):
            kind = token.lastgroup or "other"
            if kind == "other" and is_obsolete:
                break
            if kind == "other":
                raise notes.error(number, "is not valid gettext; check the file with msgfmt")
            if kind == "obsolete":
                is_obsolete = True
            else:
                yield (
                    kind,
                    token[kind],
                    number,
                    (offset + token.start(kind), offset + token.end()),
                    is_obsolete,
                )
        offset += len(line)


def _entry(
    fields: list[Field],
    comments: list[tuple[int, str]],
    is_obsolete: bool,
    codec: str,
    notes: Notes,
) -> Iterator[Entry]:
    if (keywords := " ".join(each.keyword for each in fields)) == "domain":
        return
    numbers = [int(number) for number in re.findall(r"\d+", keywords)]
    is_valid = _KEYWORDS.fullmatch(keywords) and numbers == list(range(len(numbers)))
    if not (is_valid and all(each.strings for each in fields)):
        raise notes.error(
            fields[0].line, "starts an entry that is not valid gettext; check the file with msgfmt"
        )
    texts = {each.keyword: unescaped(each.strings, codec) for each in fields}
    forms = [text for keyword, text in texts.items() if keyword.startswith("msgstr")]
    flags = re.findall(
        r"[^\s,]+", " ".join(text[2:] for _, text in comments if text.startswith(("#,", "#=")))
    )
    line, source, plural = (
        fields["msgctxt" in texts].line,
        texts["msgid"],
        texts.get("msgid_plural"),
    )
    entry = Entry(
        line=line,
        source=source,
        plural=plural,
        forms=forms,
        flags=flags,
        fields=fields,
        comments=comments,
    )
    state: Any = "obsolete" if is_obsolete else "fuzzy" if "fuzzy" in flags else "approved"
    context = texts.get("msgctxt")
    is_own = any(text.startswith(f"# {NOTE}") for _, text in comments)
    yield dataclasses.replace(entry, key=context, context=context, state=state, is_own_draft=is_own)
